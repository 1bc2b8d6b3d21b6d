"""Decide a criterion without a model. Agents' files are searched and never run."""

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NoReturn

from judge.core.files import Contents, File
from judge.core.globs import matcher
from judge.core.rubric import Check, Criterion
from judge.core.text import plural, some_of
from judge.core.verdict import PARTLY_READ, Decision, Quote
from judge.grading.tool_calls import check_tool_called

TIME_LIMIT_SECONDS = 2.0
MOST_QUOTES = 5

_SEARCHES = ("exists", "contains", "regex", "headings")
_HEADING_OR_CODE = re.compile(
    r"^ {0,3}(?:(?P<code>```|~~~)|#{1,6}[ \t].*|\*\*[^*\n]+\*\*:?[ \t]*$"
    r"|\w.*(?=\n(?:={3,}|-{3,})$))",
    re.MULTILINE,
)


@dataclass(frozen=True)
class _Result:
    holds: bool
    explanation: str
    evidence: tuple[Quote, ...] = ()


@dataclass(frozen=True)
class _Hit:
    file: File
    start: int
    end: int

    def quote(self) -> Quote:
        """The line or lines that it is on, within reason."""
        text = self.file.text
        start = self.end - len(text[self.start : self.end].lstrip("\n"))
        line_end = text.find("\n", max(start, self.end - 1))
        start = max(text.rfind("\n", 0, start) + 1, start - 100)
        end = min(len(text) if line_end < 0 else line_end, self.end + 100, start + 300)
        line = text.count("\n", 0, start) + 1
        return Quote(file=self.file.path, quote=text[start:end], line=line, verified=True)


def run_check(criterion: Criterion, contents: Contents) -> Decision:
    check = criterion.check
    assert check is not None
    try:
        return _decide(check, criterion, contents)
    except TimeoutError:
        error = f"The check's pattern ran past {TIME_LIMIT_SECONDS:g} s. Simplify it."
        return Decision(error=error, error_kind="slow_pattern", decided_by="check")


def _decide(check: Check, criterion: Criterion, contents: Contents) -> Decision:
    globs = check.files or criterion.files

    def chosen(path: str) -> bool:
        return not globs or any(map(matcher(globs), (path, path.removeprefix("outputs/"))))

    files = [f for f in contents.work if chosen(f.path) or (f.saved_as and chosen(f.saved_as))]
    if check.type == "tool_called":
        logs = [file for file in (files if check.files else contents.work) if file.log]
        return check_tool_called(check, logs, contents, TIME_LIMIT_SECONDS)
    files = [file for file in files if globs or file.role == "output"]
    left_out = [x for x in contents.left_out if x.is_listed and not x.file.startswith("inputs/")]
    unshown = [x for x in left_out if chosen(x.file)]
    # Folders that were skipped, and that a glob leads into.
    unseen = [x for x in left_out if x not in unshown and any(g.startswith(x.file) for g in globs)]
    result: _Result | None
    if check.type == "exists":
        result = _exists(
            [f.path for f in files if not f.from_log] + [x.file for x in unshown], globs
        )
    else:
        unseen += [x for x in unshown if globs or x.kind in ("unseen", "withheld")]
        files = [file for file in files if not file.image]
        result = _TESTS[check.type](check, files) if files else None
    # More files can't take back a match, but they can change any other result.
    if unseen and not (result and result.holds and check.type in _SEARCHES):
        names = some_of([f"{item.file} ({item.reason})" for item in unseen], 3)
        return Decision(
            verdict="cannot_assess",
            explanation=f"The check could not read {names}.",
            flags=(PARTLY_READ,),
            decided_by="check",
        )
    if result is None:  # even if negated: missing output earns nothing
        explanation = f"There is no {' or '.join(globs) or 'output'} to check."
        return Decision(verdict="fail", explanation=explanation, decided_by="check")
    return Decision(
        verdict="pass" if result.holds != check.negate else "fail",
        explanation=result.explanation,
        evidence=result.evidence[:MOST_QUOTES],
        decided_by="check",
    )


def _exists(paths: list[str], globs: tuple[str, ...]) -> _Result:
    if not paths:
        return _Result(False, f"No file matches {' or '.join(globs)}.")
    evidence = tuple(Quote(file=path, quote="", verified=True) for path in paths)
    return _Result(True, f"Found {some_of(paths)}.", evidence)


def _hits(pattern: str, check: Check, files: list[File]) -> Iterator[_Hit]:
    import regex  # unlike re, it can be given a time limit

    compiled = regex.compile(pattern, regex.MULTILINE | regex.IGNORECASE * check.ignore_case)
    deadline = time.process_time() + TIME_LIMIT_SECONDS
    for file in files:
        left = max(0.001, deadline - time.process_time())
        yield from (_Hit(file, *m.span()) for m in compiled.finditer(file.text, timeout=left))


def _where(files: list[File]) -> str:
    return some_of([file.path for file in files], 3)


def _search(check: Check, files: list[File]) -> _Result:
    literal = check.type == "contains"
    wanted = f'"{check.text}"' if literal else f"a match for /{check.pattern}/"
    hit = next(_hits(re.escape(check.text) if literal else check.pattern, check, files), None)
    if hit is None:
        return _Result(False, f"Did not find {wanted} in {_where(files)}.")
    return _Result(True, f"Found {wanted} in {hit.file.path}.", (hit.quote(),))


def _count(check: Check, files: list[File]) -> _Result:
    hits = _hits(check.pattern, check, files)
    first = list(islice(hits, MOST_QUOTES))
    count = len(first) + sum(1 for _ in hits)
    bounds = [("at least", check.min), ("at most", check.max)]
    wanted = " and ".join(f"{words} {bound}" for words, bound in bounds if bound is not None)
    return _Result(
        (check.min or 0) <= count and (check.max is None or count <= check.max),
        f"Found {plural(count, 'match', 'matches')} for /{check.pattern}/ in {_where(files)}; "
        f"the check looks for {wanted}.",
        tuple(hit.quote() for hit in first),
    )


def _order(check: Check, files: list[File]) -> _Result:
    hits = []
    for pattern in check.patterns:
        if (hit := next(_hits(pattern, check, files), None)) is None:
            return _Result(False, f"Did not find a match for /{pattern}/ in {_where(files)}.")
        hits.append(hit)
    places = [(files.index(hit.file), hit.start) for hit in hits]
    holds = all(before < after for before, after in pairwise(places))
    listed = ", ".join(f"/{pattern}/" for pattern in check.patterns)
    explanation = f"The first matches for {listed} are {'in' if holds else 'not in'} that order."
    return _Result(holds, explanation, tuple(hit.quote() for hit in hits))


def _headings(check: Check, files: list[File]) -> _Result:
    headings = []
    for file in files:
        in_code = False
        for match in _HEADING_OR_CODE.finditer(file.text):
            in_code ^= bool(match["code"])
            if not (in_code or match["code"]):
                headings.append((match[0], _Hit(file, *match.span())))
    found = {}
    for wanted in check.headings:
        words = re.compile(rf"(?i)(?<!\w){re.escape(wanted.lstrip('# '))}(?!\w)")
        found[wanted] = next((hit for text, hit in headings if words.search(text)), None)
    evidence = tuple(hit.quote() for hit in found.values() if hit)
    if missing := [wanted for wanted, hit in found.items() if hit is None]:
        return _Result(False, f"No heading for {', '.join(missing)} in {_where(files)}.", evidence)
    return _Result(True, f"Found a heading for {', '.join(found)}.", evidence)


def _json(check: Check, files: list[File]) -> _Result:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    for file in (file for file in files if not file.from_json):
        try:
            json.loads(file.text, parse_constant=refuse, parse_int=str)
        except (ValueError, RecursionError) as error:
            place = getattr(error, "pos", 0)
            quote = _Hit(file, place, place).quote()
            return _Result(False, f"{file.path} is not valid JSON: {error}.", (quote,))
    evidence = tuple(_Hit(file, 0, 1).quote() for file in files[:MOST_QUOTES])
    return _Result(True, f"Valid JSON: {_where(files)}.", evidence)


_TESTS: dict[str, Callable[[Check, list[File]], _Result]] = {
    "contains": _search,
    "regex": _search,
    "count": _count,
    "order": _order,
    "headings": _headings,
    "json": _json,
}
