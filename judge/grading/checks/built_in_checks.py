"""The built-in checks on files. `headings` and `tool_called` have modules of their own."""

import json
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Annotated, NoReturn

from pydantic import BeforeValidator

from judge.core.files import Gap, How
from judge.core.rubric import Check, Strings
from judge.core.text import plural, some_of
from judge.core.verdict import Quote
from judge.grading.checks.as_read import as_running_text, typeset_pattern
from judge.grading.checks.chosen_files import MOST_QUOTES, ChosenFiles, Hit, Passage
from judge.grading.checks.patterns import find_all, literal_pattern, valid_pattern
from judge.grading.checks.scope import find_changes
from judge.rubrics.check_keywords import Count
from judge.rubrics.check_types import CheckResult, register_check

Hows = Annotated[
    tuple[How, ...],
    BeforeValidator(
        lambda value: (value,) if isinstance(value, str) else value,
        json_schema_input_type=How | list[How],
    ),
]


def _require_files(check: Check) -> None:
    if not check.files:
        raise ValueError("a check of type exists needs `files`")


def _validate_patterns(check: Check) -> None:
    for pattern in (check.pattern, *check.patterns):
        valid_pattern(pattern)


def _validate_count(check: Check) -> None:
    if check.min is None and check.max is None:
        raise ValueError("a check of type count needs `min`, `max` or both")
    if check.min is not None and check.max is not None and check.min > check.max:
        raise ValueError("`min` is above `max`, so nothing could pass")
    _validate_patterns(check)


def _refuse_removed_lines(check: Check) -> None:
    if check.in_ == "removed":
        raise ValueError("removed lines are no JSON file. Leave `in` out")


@register_check("exists", reads="paths", conclusive=True, validate=_require_files)
def exists(files: ChosenFiles) -> CheckResult:
    """Test that a file matches `files`."""
    if not files.paths:
        return CheckResult(False, f"No file matches {' or '.join(files.chooser.globs)}.")
    return CheckResult(True, f"Found {some_of(files.paths)}.", _quote_paths(files.paths))


@register_check("contains", conclusive=True)
def contains(files: ChosenFiles, *, text: str, ignore_case: bool = False) -> CheckResult:
    """Test that a file contains `text`."""
    exact = literal_pattern(text)

    def hits_in(passage: Passage) -> Iterator[Hit]:
        if not passage.document:
            return find_all(exact, [passage], ignore_case)
        is_pdf = passage.document == "pdf"
        versions = [passage] if is_pdf else [passage, *as_running_text(passage)]
        return find_all(f"{exact}|{typeset_pattern(text, wrapped=is_pdf)}", versions, ignore_case)

    return _first_of(chain.from_iterable(map(hits_in, files.passages)), files, f'"{text}"')


@register_check("regex", conclusive=True, validate=_validate_patterns)
def matches(files: ChosenFiles, *, pattern: str, ignore_case: bool = False) -> CheckResult:
    """Test that the regular expression `pattern` matches in a file."""
    return _first_of(_matches_of(pattern, files, ignore_case), files, f"a match for /{pattern}/")


@register_check("count", validate=_validate_count)
def count(
    files: ChosenFiles,
    *,
    pattern: str,
    min: Count = None,
    max: Count = None,
    ignore_case: bool = False,
) -> CheckResult:
    """Test that `pattern` has at least `min` matches and at most `max`."""
    hits = _matches_of(pattern, files, ignore_case)
    first = list(islice(hits, MOST_QUOTES))
    found = len(first) + sum(1 for _ in hits)
    bounds = [("at least", min), ("at most", max)]
    wanted = " and ".join(f"{words} {bound}" for words, bound in bounds if bound is not None)
    return CheckResult(
        (min or 0) <= found and (max is None or found <= max),
        f"Found {plural(found, 'match', 'matches')} for /{pattern}/ in {files.where}; "
        f"the check looks for {wanted}.",
        [hit.quote() for hit in first],
    )


@register_check("order", validate=_validate_patterns)
def order(files: ChosenFiles, *, patterns: Strings, ignore_case: bool = False) -> CheckResult:
    """Test that all the `patterns` match, and that their first matches come in this order."""
    hits = []
    for pattern in patterns:
        hit = next(_matches_of(pattern, files, ignore_case), None)
        if hit is None:
            return CheckResult(False, f"Did not find a match for /{pattern}/ in {files.where}.")
        hits.append(hit)
    places = [(files.passages.index(hit.passage), hit.start) for hit in hits]
    in_order = all(before < after for before, after in pairwise(places))
    listed = ", ".join(f"/{pattern}/" for pattern in patterns)
    explanation = f"The first matches for {listed} are {'in' if in_order else 'not in'} that order."
    return CheckResult(in_order, explanation, [hit.quote() for hit in hits[:MOST_QUOTES]])


@register_check("json", reads="whole_files", validate=_refuse_removed_lines)
def valid_json(files: ChosenFiles) -> CheckResult:
    """Test that each file is valid JSON."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    for passage in files.passages:
        if passage.from_json:
            continue
        try:
            json.loads(passage.text, parse_constant=refuse, parse_int=str)
        except (ValueError, RecursionError) as error:
            place = getattr(error, "pos", 0)
            quote = Hit(passage, place, place).quote()
            return CheckResult(False, f"{passage.path} is not valid JSON: {error}.", [quote])
    quotes = [Hit(passage, 0, 1).quote() for passage in files.passages[:MOST_QUOTES]]
    return CheckResult(True, f"Valid JSON: {files.where}.", quotes)


@register_check("changed", reads="changes", conclusive=True)
def changed(files: ChosenFiles, *, how: Hows = ()) -> CheckResult:
    """Test that a file was changed in one of the ways in `how`; by default, in any way."""
    changes, unseen = find_changes(how, files.chooser, files.contents)
    files.unseen += unseen
    if not changes:
        globs = files.chooser.globs
        which = f" that matches {' or '.join(globs)}" if globs else ""
        return CheckResult(False, f"No file{which} was {' or '.join(how) or 'changed'}.")
    listed = some_of([f"{path} was {change}" for path, change in changes])
    return CheckResult(True, f"{listed}.", _quote_paths([path for path, _ in changes]))


def _matches_of(pattern: str, files: ChosenFiles, ignore_case: bool) -> Iterator[Hit]:
    """Find a pattern's matches. Record a gap if a document's line breaks or markers hide any."""

    def count_in(passage: Passage) -> int:
        return sum(1 for _ in find_all(pattern, [passage], ignore_case))

    for passage in files.passages:
        if passage.document and max(map(count_in, as_running_text(passage))) > count_in(passage):
            reason = "a match may run over a line's end, a field, a note or a link"
            files.unseen.append(Gap(file=passage.path, reason=reason))
    return find_all(pattern, files.passages, ignore_case)


def _first_of(hits: Iterator[Hit], files: ChosenFiles, wanted: str) -> CheckResult:
    hit = next(hits, None)
    if hit is None:
        return CheckResult(False, f"Did not find {wanted} in {files.where}.")
    return CheckResult(True, f"Found {wanted} in {hit.passage.path}.", [hit.quote()])


def _quote_paths(paths: list[str]) -> list[Quote]:
    return [Quote(file=path, quote="", verified=True) for path in paths[:MOST_QUOTES]]
