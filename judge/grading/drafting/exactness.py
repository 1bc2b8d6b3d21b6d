"""Whether a check that a model wrote decides its whole criterion, and asks only what the task does.

A check is never doubted, so a loose one gives a sure, wrong score. To drop a sound one only costs
a call. So the rules are strict, and a check on a criterion that is not in English is dropped.
"""

import re

from judge.core.rubric import Check, Criterion, Rubric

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


def why_not_exact(criterion: Criterion, scenario: Rubric) -> str | None:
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
    task, given = scenario.task, {file.path for file in scenario.inputs}
    for name in files:
        if not is_named(name, task):
            return f"the task does not name {name}"
        if name in given or f"inputs/{name}" in given:
            return f"{name} is an input"
    for heading in check.headings:
        if not re.search(_whole(heading), task, re.IGNORECASE):
            return f"the task does not name the heading {heading!r}"
    if check.headings and not re.search(r"(?i)heading|header|section", task):
        return "the task asks for no headings"
    for text in filter(None, (check.text, check.pattern)):
        if not re.search(f"[{_OPENING}]{re.escape(text)}[.,]?[{_CLOSING}]", task):
            return f"the task does not ask for {text!r} in quotes, so other words may do"
    return None


def _unlike_its_criterion(criterion: Criterion, check: Check, files: tuple[str, ...]) -> str | None:
    rest = criterion.description
    sought = [*files, *check.headings, *filter(None, (check.text, check.pattern))]
    for literal in sorted(sought, key=len, reverse=True):
        rest, found = re.subn(_whole(literal), " ", rest, flags=re.IGNORECASE)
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
    return bool(re.search(_whole(file), task))


def _whole(literal: str) -> str:
    """Not as a piece of a longer word or file name."""
    return rf"(?<![\w.-]){re.escape(literal)}(?![\w-]|\.\w)"
