"""Which of a table's columns is the agent, the output, and so on."""

from collections.abc import Collection, Iterable, Mapping

from judge.config import Column
from judge.core.syntax import plain_key
from judge.core.text import some_of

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


def known_names(chosen: Mapping[Column, str]) -> set[str]:
    """Those by which a header row is told from a title."""
    usual = {name for names in NAMES.values() for name in names}
    return usual | {plain_key(name) for name in chosen.values() if name}


def map_columns(present: Collection[str], chosen: Mapping[Column, str]) -> dict[Column, str]:
    """`present` are plain keys. An empty choice turns a column off. Raises ValueError."""
    taken = {plain_key(name) for name in chosen.values()}
    mapping: dict[Column, str] = {}
    problems = []
    for column, names in NAMES.items():
        if column not in chosen:
            candidates = [name for name in names if name in present and name not in taken]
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
    if problems:
        raise ValueError(*problems)
    return mapping


def _quoted(names: Iterable[str], joiner: str) -> str:
    return joiner.join(map(repr, names))


def _listed(present: Collection[str]) -> str:
    return f"It has: {some_of([f'{name!r:.40}' for name in present], 20) or 'none'}"
