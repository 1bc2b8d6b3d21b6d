"""Find the errors that keep a rubric from loading, and the weaknesses of one that loads."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from judge.core.errors import InputError
from judge.core.paths import DOCUMENTS
from judge.core.rubric import Criterion, Rubric
from judge.core.text import file_name, some_of
from judge.evidence.walk import FileRules
from judge.rubrics.checklists import RubricError
from judge.rubrics.scenarios import WORKBOOKS, find_rubrics, load_rubric
from judge.rubrics.wording import (
    condition_of,
    hints_at_looks,
    is_about_actions,
    is_worded_as_absence,
)

ALIKE = 0.8
"""Two criteria that share this much of their words are near-duplicates."""
FREE_SHARE_TO_REPORT = 0.4
"""A warning is due if an irrelevant answer would earn this share of the points."""
MOST_DUPLICATES = 20
MOST_COMPARED = 100
"""A criterion is compared with at most this many others, so that a large rubric lints quickly."""

_Worded = tuple[Criterion, set[str]]

_OTHER_FILES = {"config", "package", "package-lock", "tsconfig", "tile", "scenario", "evals"}
_FILLER = {"a", "an", "the", "is", "are", "of", "to", "in", "it", "its", "that", "has", "have"}
# Criteria are never duplicates if they differ in these: numbers, names, quotes and opposites.
_DECISIVE = re.compile(
    r"""[`'"]([^`'"]{1,60})[`'"]|(\S*[\d_]\S*|\w+\.\w+|(?<=\s)[A-Z]\w+)"""
    r"|\b(no|not|never|without|before|after)\b"
)


@dataclass(frozen=True, kw_only=True)
class Linted:
    """What `lint` found in one rubric's file."""

    path: str
    criteria: int
    total: float
    errors: list[str]
    warnings: list[str]
    suggestions: tuple[str, ...] = ()
    """Optional fields that the rubric's criteria could declare, but don't need."""


def lint(paths: Iterable[Path]) -> list[Linted]:
    """Lint each rubric in these files and folders, once."""
    files = dict.fromkeys(file for path in paths for file in _files(path))
    return [_lint(file) for file in files]


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if not path.is_dir():
        return [path]
    rubrics = list(find_rubrics(path))
    scenarios = {scenario for scenario, _ in rubrics}
    found = [file for _, file in rubrics if file.stem.lower() not in _OTHER_FILES]
    for scenario, file in find_rubrics(path, WORKBOOKS):
        if scenario not in scenarios and file.parent.name not in scenarios:
            found.append(file)  # so that loading it tells the user to save it as CSV
    if found:
        return found
    raise InputError(f"{path} holds no <scenario>.json, .yaml or .csv, and no criteria.json.")


def _lint(path: Path) -> Linted:
    name = file_name(str(path))
    try:
        rubric = load_rubric(path, FileRules())
    except RubricError as error:
        # A problem in another file, such as the task, needs that file's name.
        errors = error.problems if error.source == path else error.lines
        return Linted(path=name, criteria=0, total=0, errors=errors, warnings=[])
    warnings = [*map(str, rubric.notices), *_warnings(rubric)]
    count = len(rubric.criteria)
    return Linted(
        path=name,
        criteria=count,
        total=rubric.total,
        errors=[],
        warnings=warnings,
        suggestions=tuple(_suggestions(rubric)),
    )


def _warnings(rubric: Rubric) -> Iterator[str]:
    criteria, declared = rubric.criteria, rubric.declared_total
    net = sum(criterion.max_score for criterion in criteria)
    if declared is not None and min(abs(declared - rubric.total), abs(declared - net)) > 1e-6:
        yield f"the declared total is {declared:g}, but the weights add up to {rubric.total:g}"
    if bare := [repr(c.name) for c in criteria if not c.description and not c.check]:
        yield f"no description, so the judge has only the name to go on: {some_of(bare)}"
    if weightless := [repr(c.name) for c in criteria if c.max_score == 0 and not c.required]:
        yield f"a weight of 0 costs a call and changes no score: {some_of(weightless)}"
    for first, second in near_duplicates(criteria)[:MOST_DUPLICATES]:
        yield f"{first.name!r} and {second.name!r} are near-duplicates, so one thing counts twice"
    free = [c for c in criteria if c.max_score > 0 and is_met_by_absence(c)]
    share = sum(criterion.max_score for criterion in free) / rubric.total
    if share >= FREE_SHARE_TO_REPORT:
        yield (
            f'an irrelevant answer would earn {share:.0%} of the points from "does not ..." '
            f"criteria: {some_of([repr(c.name) for c in free], 3)}. Consider making them "
            "penalties: say what is wrong, with a negative weight"
        )


def _suggestions(rubric: Rubric) -> Iterator[str]:
    """Suggest fields such as `needs` for criteria whose wording only implies them."""
    judged, task = [c for c in rubric.criteria if not c.check], f"{rubric.context} {rubric.task}"
    hinted = {
        "needs: transcript": [c for c in judged if not c.needs and is_about_actions(c, task)],
        "needs: images": [c for c in judged if not c.needs and _is_about_looks(c, task)],
        "applies_if": [c for c in judged if not c.applies_if and condition_of(c)],
    }
    for setting, criteria in hinted.items():
        if criteria:
            yield f"consider `{setting}` for {some_of([repr(c.name) for c in criteria], 3)}"


def _is_about_looks(criterion: Criterion, task: str) -> bool:
    """Tell whether the criterion is about the appearance of a document such as a PDF or DOCX.

    Markdown and code don't count, since their text shows the formatting.
    """
    text = f"{task} {criterion.name} {criterion.description}".lower()
    return any(f".{ending}" in text and hints_at_looks(criterion, ending) for ending in DOCUMENTS)


def is_met_by_absence(criterion: Criterion) -> bool:
    """Tell whether work that says nothing at all would meet the criterion."""
    if criterion.check:
        return criterion.check.negate
    if criterion.negate:
        return True
    return is_worded_as_absence(criterion.description or criterion.name)


def near_duplicates(criteria: Iterable[Criterion]) -> list[tuple[Criterion, Criterion]]:
    """Return the pairs of criteria that ask for nearly the same thing."""
    alike: dict[object, list[_Worded]] = {}
    for criterion in criteria:
        text = criterion.description or criterion.name
        decisive = frozenset("".join(m).lower().strip(".,;:()") for m in _DECISIVE.findall(text))
        telling = set(re.findall(r"\w+", text.lower())) - _FILLER
        words = {word.removesuffix("s") for word in telling}
        alike.setdefault((decisive, criterion.check, criterion.branches), []).append(
            (criterion, words)
        )
    return [
        (first, second)
        for group in alike.values()
        for (first, ours), (second, theirs) in _likely_pairs(group)
        # If each has a word that the other lacks, they ask the same about different things.
        if ours and (ours <= theirs or theirs <= ours)
        if len(ours & theirs) >= ALIKE * len(ours | theirs)
    ]


def _likely_pairs(group: list[_Worded]) -> list[tuple[_Worded, _Worded]]:
    """Return candidate pairs of near-duplicates: those where one has the other's rarest word."""
    holders = defaultdict(list)
    for number, (_, words) in enumerate(group):
        for word in words:
            holders[word].append(number)
    pairs = {
        (min(number, other), max(number, other))
        for number, (_, words) in enumerate(group)
        for other in min((holders[word] for word in words), key=len, default=[])[:MOST_COMPARED]
        if other != number
    }
    return [(group[first], group[second]) for first, second in sorted(pairs)]
