"""Register types of check, and validate a rubric's checks against them.

A type of check is a function. Its signature says which keywords a rubric may give it. The
built-in types are in `judge.grading.checks`, with the code that runs a check.
"""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from judge.core.errors import InputError, PluginError
from judge.core.rubric import Check, Criterion, Reads, Rubric
from judge.core.verdict import Quote
from judge.formats.json_syntax import plain_key
from judge.plugins import Plugin, Registry
from judge.rubrics.check_keywords import CheckError, Keywords

BUILT_IN_CHECKS = {
    "exists": "judge.grading.checks.built_in_checks",
    "contains": "judge.grading.checks.built_in_checks",
    "regex": "judge.grading.checks.built_in_checks",
    "headings": "judge.grading.checks.headings",
    "count": "judge.grading.checks.built_in_checks",
    "order": "judge.grading.checks.built_in_checks",
    "json": "judge.grading.checks.built_in_checks",
    "tool_called": "judge.grading.checks.tool_calls",
    "changed": "judge.grading.checks.built_in_checks",
}


@dataclass(frozen=True)
class CheckResult:
    """What a check's function found, for when True or False does not say enough.

    >>> import judge
    >>> judge.CheckResult(False, "It uses a banned word.", quotes=["synergy"]).passed
    False
    """

    passed: bool | None
    """Whether the check passed, before any `negate`. None means that the check can't tell."""
    explanation: str = ""
    quotes: Sequence[str | Quote] = ()
    """Passages that support the result. Each is looked up in the files for its path and line."""

    def __post_init__(self) -> None:
        if not isinstance(self.passed, bool | None):
            kind = type(self.passed).__name__
            raise TypeError(f"`passed` must be True, False or None, not {kind}")
        if not isinstance(self.explanation, str):
            raise TypeError(f"`explanation` must be text, not {type(self.explanation).__name__}")
        quotes = (self.quotes,) if isinstance(self.quotes, str | Quote) else tuple(self.quotes)
        if not all(isinstance(quote, str | Quote) for quote in quotes):
            raise TypeError("each of `quotes` must be text or a judge.Quote")
        object.__setattr__(self, "quotes", quotes)


@dataclass(frozen=True, kw_only=True)
class CheckType:
    """A registered check function, with the options that were given to `register_check`."""

    function: Callable[..., bool | CheckResult]
    keywords: Keywords
    reads: Reads
    conclusive: bool
    validate: Callable[[Check], None] | None


@dataclass(frozen=True)
class BoundCheck:
    """A validated check, with its type and the arguments for that type's function."""

    check: Check
    plugin: Plugin[CheckType]
    arguments: Mapping[str, Any]


CHECKS: Registry[CheckType] = Registry("check", BUILT_IN_CHECKS)

Function = TypeVar("Function", bound=Callable[..., bool | CheckResult])


def register_check(
    name: str,
    *,
    reads: Reads = "text",
    conclusive: bool = False,
    validate: Callable[[Check], None] | None = None,
) -> Callable[[Function], Function]:
    """Return a decorator that makes a function a type of check, which rubrics can then name.

    The function gets the text of the chosen files by path, and the check's keywords. It returns
    True, False or a `CheckResult`. judge handles `files`, `in`, `negate` and unread files.

    - `reads`: of a change, "text" gives the added lines, and "whole_files" gives whole files.
    - `conclusive`: more files could never undo a True, so it stands even if some went unread.
    - `validate`: gets the `Check` as its rubric loads, and raises a ValueError to refuse it.

    >>> import judge
    >>> @judge.register_check("few_words")
    ... def few_words(files, *, most: int) -> bool:
    ...     return sum(len(text.split()) for text in files.values()) <= most
    >>> rubric = [{"name": "Is short", "check": {"type": "few_words", "most": 50}}]
    >>> judge.Judge(cache=False).score("It is Paris.", rubric).score
    100.0
    """
    if not isinstance(name, str) or not name.strip():
        raise PluginError('A check needs a name, as in @judge.register_check("word_limit").')
    type_name = plain_key(name)  # normalised in the same way as a rubric's `type`
    is_built_in = type_name in BUILT_IN_CHECKS
    if not is_built_in and reads not in ("text", "whole_files"):
        raise PluginError(f'The check {name} can read "text" or "whole_files", not {reads!r}.')

    def register(function: Function) -> Function:
        check_type = CheckType(
            function=function,
            keywords=Keywords(type_name, function, is_built_in=is_built_in),
            reads=reads,
            conclusive=conclusive,
            validate=validate,
        )
        CHECKS.add(type_name, check_type, function)
        return function

    return register


def bind(check: Check) -> BoundCheck:
    """Look up a check's type and validate its keywords. Raise a `CheckError` if they don't fit."""
    plugin = CHECKS.get(plain_key(check.type))
    if plugin is None:
        raise CheckError(_unknown_type(check.type))
    check_type = plugin.value
    try:
        with plugin.guarded(CheckError):
            arguments, to_store = check_type.keywords.read(check.keywords)
        check = check.as_validated(plugin.name, to_store, check_type.reads)
        if check_type.validate:
            with plugin.guarded(ValueError):
                check_type.validate(check)
    except CheckError:
        raise
    except (PluginError, ValueError) as error:
        raise CheckError(f"check: {error}") from error
    if check.in_ and check.reads in ("changes", "tool_calls"):
        raise CheckError(f"check: `in` does not go with the type {check.type}")
    if check.in_ == "removed" and check.reads == "whole_files":
        raise CheckError("check: removed lines are no whole file. Leave `in` out")
    return BoundCheck(check, plugin, arguments)


def with_valid_check(criterion: Criterion) -> Criterion:
    """Return the criterion with its check validated. Raise a `CheckError` if it is not valid.

    The criterion's `negate` moves into the check, which knows what to do when a file is missing.
    """
    if (check := criterion.check) is None:
        return criterion
    if criterion.negate:
        check = check.model_copy(update={"negate": not check.negate})
    return criterion.model_copy(update={"check": bind(check).check, "negate": False})


def with_valid_checks(rubric: Rubric) -> Rubric:
    """Validate the checks of a rubric built in Python. Raise an InputError if any is invalid."""
    if not any(criterion.check for criterion in rubric.criteria):
        return rubric
    criteria, problems = [], []
    for number, criterion in enumerate(rubric.criteria, 1):
        try:
            criteria.append(with_valid_check(criterion))
        except CheckError as error:
            place = f"the rubric: criterion {number} ({criterion.name!r:.80})"
            problems += [f"{place}: {problem}" for problem in error.problems]
    if problems:
        raise InputError.listing(problems)
    return replace(rubric, criteria=tuple(criteria))


def _unknown_type(name: str) -> str:
    known = CHECKS.names()
    problem = f"check.type: there is no type called {name!r:.60}"
    if near := difflib.get_close_matches(name[:60], known, n=1, cutoff=0.8):
        return f"{problem}. Did you mean {near[0]!r}?"
    return f"{problem}. Install the plug-in that adds it, or use one of: {', '.join(known)}"
