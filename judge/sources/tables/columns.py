"""Work out which of a table's columns is the agent, the output, and so on."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from judge.config import Column
from judge.core.submission import Submission
from judge.core.text import some_of
from judge.formats.json_syntax import plain_key

NAMES: dict[Column, tuple[str, ...]] = {
    "agent": ("agent", "model", "system"),
    "scenario": ("scenario", "id", "prompt_id", "task_id", "instance_id"),
    "trial": ("trial",),
    "task": ("task", "prompt", "question", "input"),
    "output": ("output", "response", "completion", "answer"),
    "rubric": ("rubric", "rubrics", "criteria", "checklist"),
    "reference": ("reference", "reference_answer", "ideal", "expected"),
    "transcript": ("transcript",),
}
_SECOND_CHOICES: dict[Column, tuple[str, ...]] = {
    "task": ("instruction", "query", "user_input"),
    "reference": (
        *("expected_output", "expected_answer", "reference_output", "correct_answer"),
        *("gold_answer", "ground_truth"),
    ),
}


def headings_for(column: Column, present: Collection[str]) -> list[str]:
    """Return the headings in `present` that could be this column.

    If none of the column's usual names is present, return the first of its fallback names that is.
    """
    usual = [name for name in NAMES[column] if name in present]
    return usual or [name for name in _SECOND_CHOICES.get(column, ()) if name in present][:1]


def known_names(chosen: Mapping[Column, str]) -> set[str]:
    """Return the recognised column headings, which distinguish a header row from a title."""
    usual = {name for names in NAMES.values() for name in names}
    return usual | {plain_key(name) for name in chosen.values() if name}


def map_columns(
    present: Collection[str], chosen: Mapping[Column, str]
) -> tuple[dict[Column, str], list[str]]:
    """Return (a mapping from each column's role to its heading, a list of problems).

    `present` has the table's normalised headings. `chosen` is --columns, in which an empty name
    turns a column off.
    """
    taken = {plain_key(name) for name in chosen.values()}
    mapping: dict[Column, str] = {}
    problems = []
    for column in NAMES:
        if column not in chosen:
            candidates = headings_for(column, set(present) - taken)
            if len(candidates) > 1:
                problems.append(
                    f"{_quoted(candidates, ' and ')} could each be the {column}. "
                    f"Choose one, as in --columns {column}={candidates[0]}"
                )
            elif candidates:
                mapping[column] = candidates[0]
        elif plain_key(chosen[column]) in present:
            mapping[column] = plain_key(chosen[column])
        elif chosen[column]:
            problems.append(f"no column is called {chosen[column]!r}. {_listed(present)}")
    if not problems and "output" not in mapping:
        problems.append(
            f"no column is called {_quoted(NAMES['output'], ' or ')}. {_listed(present)}. "
            "Name the one to grade with --columns output=NAME"
        )
    return mapping, problems


def _quoted(names: Iterable[str], joiner: str) -> str:
    return joiner.join(map(repr, names))


def _listed(present: Collection[str]) -> str:
    return f"It has: {some_of([f'{name!r:.40}' for name in present], 20) or 'none'}"


class BlankCells:
    """Finds scenarios in which some rows have a task or a reference, and others have none."""

    def __init__(self) -> None:
        self._first: dict[tuple[Column, object], tuple[bool, str]] = {}

    def mismatches(
        self, submission: Submission, place: str, *, has_scenarios: bool
    ) -> Iterator[tuple[Column, str, str]]:
        """Yield (column, blank row's place, filled row's place) for each mismatch.

        A mismatch is a task or reference that only one of this row and its scenario's first row
        has.
        """
        rubric, scenario = submission.rubric, submission.id.scenario
        # Scenarios that are named after the task would differ just because one task is blank.
        same_criteria = hash(tuple(criterion.name for criterion in rubric.criteria))
        cells: list[tuple[Column, object, bool]] = [
            ("reference", scenario, bool(rubric.references)),
            (
                "task",
                scenario if has_scenarios else same_criteria,
                bool(rubric.task or rubric.inputs),
            ),
        ]
        for column, group, filled in cells:
            first_filled, first = self._first.setdefault((column, group), (filled, place))
            if filled != first_filled:
                yield (column, first, place) if filled else (column, place, first)
