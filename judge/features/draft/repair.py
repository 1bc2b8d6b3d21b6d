"""Turn a model's draft into criteria that pass `lint`, and tell the user of each repair."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from judge.core.notices import guessed
from judge.core.rubric import Check, Criterion, Rubric
from judge.core.text import printable, short_name, some_of
from judge.formats.json_syntax import describe
from judge.grading.replies import one_object
from judge.llm.client import InvalidReplyError
from judge.rubrics.check_types import with_valid_check
from judge.rubrics.criteria import item_keys, read_settings, read_wording
from judge.rubrics.keys import LIST, WEIGHT, Keys
from judge.rubrics.lint import FREE_SHARE_TO_REPORT, is_met_by_absence, near_duplicates

MOST_KEPT = 40

_SEVERAL_THINGS = re.compile(r"; |[a-z]{2}\. [A-Z]|, and |\b(?:and also|as well as)\b")

_ABOUT_FILES = (
    "a an the is are be must should there it its in at as of with and both to named called file "
    "files output outputs work agent response answer submission"
)
_HOLDS = "has have contains contain includes include present appears appear"
_WORDS_FOR = {
    "exists": f"{_HOLDS} exists exist creates created produces produced writes written saved",
    "json": "valid well formed parses parseable json",
    "headings": f"{_HOLDS} heading headings header headers section sections titled headed markdown",
    "contains": f"{_HOLDS} exact exactly literal verbatim text string phrase word words",
    "regex": f"{_HOLDS} text that matches match matching pattern regex regular expression",
}
_NEGATIONS = {"no", "not", "never"}
_OPENING, _CLOSING = "`\"'\u201c\u2018", "`\"'\u201d\u2019"


@dataclass
class DraftedCriteria:
    """The criteria kept from a model's reply, and remarks on what was dropped or changed."""

    criteria: list[Criterion] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def parse_draft(text: str, scenario: Rubric) -> DraftedCriteria:
    """Parse and repair a model's checklist. Raise InvalidReplyError if it is unusable."""
    items = Keys(one_object(text)).take(*LIST)
    if not isinstance(items, list):
        raise InvalidReplyError('it has no list called "checklist"')
    draft = DraftedCriteria()
    for number, item in enumerate(items[:MOST_KEPT], 1):
        try:
            criterion = _criterion(item, scenario, draft.remarks)
        except (ValueError, RecursionError) as error:
            draft.remarks.append(f"Dropped criterion {number}: {_cause(error)}.")
        else:
            _add_unless_repeated(criterion, draft)
    if len(items) > MOST_KEPT:
        draft.remarks.append(f"Dropped all but the first {MOST_KEPT} of {len(items):,} criteria.")
    if not any(c.max_score > 0 and not is_met_by_absence(c) for c in draft.criteria):
        problem = "no criterion says what good work has, with a max_score above 0"
        raise InvalidReplyError(
            printable(" ".join([f"{problem}.", *draft.remarks[:3]])).rstrip(".")
        )
    _limit_free_points(draft)
    several = [_quoted_name(c) for c in draft.criteria if _SEVERAL_THINGS.search(c.description)]
    if several:
        draft.remarks.append(f"May ask for several things, and need splitting: {some_of(several)}.")
    return draft


def _criterion(item: Any, scenario: Rubric, remarks: list[str]) -> Criterion:
    """Parse one drafted criterion like a user's, so that the saved file loads the same way."""
    keys = item_keys(item, None)
    written = None if isinstance(keys.left.get("check"), str) else keys.left.pop("check", None)
    for key in ("rests_on", "needs", "applies_if"):
        # A model must fill in every key, and these values mean that it does not apply.
        if keys.left.get(key) in (None, "", [], "both"):
            keys.left.pop(key, None)
    name, description = read_wording(keys)
    description = description or name
    if not (isinstance(name, str) and isinstance(description, str)):
        raise ValueError("its name or description is not text")
    name, description = (printable(" ".join(words.split())) for words in (name, description))
    unread = [] if keys.find(*WEIGHT) else [guessed("it has no weight, so it weighs 1")]
    fields = read_settings(keys, description, weighted=False, notify=unread.append)
    criterion = Criterion(name=name, description=description, **fields)
    if criterion.max_score == 0:
        raise ValueError(f"{_quoted_name(criterion)} has a weight of 0")
    if criterion.max_score < 0 and is_met_by_absence(criterion):
        # The sign is ambiguous. A penalty for "Does not swear" would punish good work, while a
        # penalty for "Does not test" is probably intended.
        raise ValueError(
            f"{_quoted_name(criterion)} is a penalty with a negation, so its sign is unclear"
        )
    remarks += [f"In {_quoted_name(criterion)}: {remark}." for remark in unread]
    if not written:
        return criterion
    try:
        checked = Criterion.model_validate(dict(criterion) | {"check": _without_blanks(written)})
        checked = with_valid_check(checked)
        problem = why_not_exact(checked, scenario)
    except ValueError as error:
        problem = f"it is not valid ({_cause(error)})"
    if problem:
        remarks.append(
            f"Dropped the check of {_quoted_name(criterion)}, for the judge to decide: {problem}."
        )
    return criterion if problem else checked


def _without_blanks(check: Any) -> Any:
    """Drop a check's empty keys. Models give every key of a schema, even if it doesn't apply."""
    if not isinstance(check, dict):
        return check
    return {key: value for key, value in check.items() if value not in (None, "", [])}


def _add_unless_repeated(criterion: Criterion, draft: DraftedCriteria) -> None:
    for kept in draft.criteria:
        if kept.description == criterion.description or near_duplicates([kept, criterion]):
            draft.remarks.append(
                f"Dropped {_quoted_name(criterion)}: it repeats {_quoted_name(kept)}."
            )
            return
    names, name, count = {kept.name for kept in draft.criteria}, criterion.name, 1
    while name in names:
        count += 1
        name = f"{criterion.name} ({count})"
    draft.criteria.append(criterion.model_copy(update={"name": name}))


def _limit_free_points(draft: DraftedCriteria) -> None:
    """Lower the weights of "does not ..." criteria if an empty answer would earn too much."""
    earning = [criterion for criterion in draft.criteria if criterion.max_score > 0]
    free = [criterion for criterion in earning if is_met_by_absence(criterion)]
    points, total = (sum(c.max_score for c in some) for some in (free, earning))
    if points < FREE_SHARE_TO_REPORT * total - 1e-9:
        return
    scale = (total - points) / points / 3
    draft.criteria = [
        c.model_copy(update={"max_score": float(f"{c.max_score * scale:.2g}")}) if c in free else c
        for c in draft.criteria
    ]
    draft.remarks.append(
        f"Lowered the weights of {some_of(list(map(_quoted_name, free)))}, by which an irrelevant "
        f"answer would have earned {points / total:.0%} of the points."
    )


def _quoted_name(criterion: Criterion) -> str:
    return repr(short_name(criterion.name))


def _cause(error: Exception) -> str:
    cause = describe(error)[0] if isinstance(error, ValidationError) else str(error)
    return cause.partition(". ")[0].rstrip(".")[:200]  # the rest is advice for a rubric's author


def why_not_exact(criterion: Criterion, scenario: Rubric) -> str | None:
    """Return why a drafted check can't replace the judge for its criterion, or None if it can."""
    check = criterion.check
    assert check is not None
    if check.type not in _WORDS_FOR or check.in_:
        return "a draft keeps only checks of a file's name, valid JSON, a heading or exact text"
    files = check.files or criterion.files
    if check.type == "json" and not files:
        return "it names no file"
    return _beyond_the_task(check, files, scenario) or _unlike_its_criterion(
        criterion, check, files
    )


def _beyond_the_task(check: Check, files: tuple[str, ...], scenario: Rubric) -> str | None:
    """Return what the check demands that the task does not, if anything."""
    task, given = scenario.task, {file.path for file in scenario.inputs}
    for name in files:
        if not is_named(name, task):
            return f"the task does not name {name}"
        if name in given or f"inputs/{name}" in given:
            return f"{name} is an input"
    for heading in check.headings:
        if not re.search(_whole_word_pattern(heading), task, re.IGNORECASE):
            return f"the task does not name the heading {heading!r}"
    if check.headings and not re.search(r"(?i)heading|header|section", task):
        return "the task asks for no headings"
    for text in filter(None, (check.text, check.pattern)):
        if not re.search(f"[{_OPENING}]{re.escape(text)}[.,]?[{_CLOSING}]", task):
            return f"the task does not ask for {text!r} in quotes, so other words may do"
    return None


def _unlike_its_criterion(criterion: Criterion, check: Check, files: tuple[str, ...]) -> str | None:
    """Return how the check differs from what its criterion says, if it does."""
    rest = criterion.description
    sought = [*files, *check.headings, *filter(None, (check.text, check.pattern))]
    for literal in sorted(sought, key=len, reverse=True):
        rest, found = re.subn(_whole_word_pattern(literal), " ", rest, flags=re.IGNORECASE)
        if not found:
            return f"the criterion does not mention {literal!r}"
    words = set(re.findall(r"\w+", rest.lower()))
    if words - _NEGATIONS - {"does", "do", *_ABOUT_FILES.split(), *_WORDS_FOR[check.type].split()}:
        return "the criterion asks for more than it tests"
    if bool(words & _NEGATIONS) != check.negate:
        return "it tests the opposite of the criterion"
    if len(files) > 1 and check.type != "json":
        return "any one of its files would pass it"
    return None


def is_named(file: str, task: str) -> bool:
    """Return whether the task mentions the file by name."""
    return bool(re.search(_whole_word_pattern(file), task))


def _whole_word_pattern(literal: str) -> str:
    """Return a pattern that matches the text, but not inside a longer word or file name."""
    return rf"(?<![\w.-]){re.escape(literal)}(?![\w-]|\.\w)"
