"""People's verdicts in CSV: our own _labels.csv, or one saved from a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from judge.atomic import write_text
from judge.core.errors import InputError
from judge.core.labels import Label
from judge.core.separated import Sheet, read_sheet
from judge.core.syntax import plain_key
from judge.core.text import Notify, decode, file_name, printable, some_of
from judge.core.verdict import Answer, VerdictKey
from judge.store.cells import from_cell, to_cell
from judge.store.spool import VerdictLog

FILE_NAME = "_labels.csv"
FORMAT = 1

_COLUMNS = ["agent", "scenario", "trial", "criterion", "verdict", "note", "queue", "hash", "format"]
_REQUIRED = {"agent", "scenario", "criterion"}
_VERDICT_COLUMNS = ("verdict", "label", "passed", "result", "grade")
_BOOKKEEPING = re.compile(
    r"(\w+_)?(id|by|at)|index|unnamed.*|#|date|time(stamp)?|notes|comments?|description"
    r"|reviewer|annotator|rater|labell?er|author|grader"
)
_SPELLINGS: dict[Answer, tuple[str, ...]] = {
    "pass": ("pass", "passed", "yes", "y", "true", "1", "1.0", "1.00", "met"),
    "fail": ("fail", "failed", "no", "n", "false", "0", "0.0", "0.00", "not_met", "unmet"),
    "partial": ("partial", "partly", "0.5", "0.50"),
    "not_applicable": ("not_applicable", "n/a", "na"),
    "cannot_assess": ("cannot_assess",),
}
_ANSWERS = {spelling: answer for answer, words in _SPELLINGS.items() for spelling in words}


@dataclass(frozen=True, kw_only=True)
class Matched:
    labels: list[Label]
    unmatched: list[str]
    """Rows that name no verdict of the run, each with its line."""
    remarks: tuple[str, ...] = ()
    """What was passed over or guessed in reading the file."""


class LabelFile:
    def __init__(self, path: Path, *, must_exist: bool = False) -> None:
        self.path = path
        self._remarks: list[str] = []
        self._rows = _read_rows(path, self._remarks.append) if must_exist or path.exists() else []

    def __len__(self) -> int:
        return len(self._rows)

    def match_log(self, log: VerdictLog) -> Matched:
        """Only the submissions that some row names are read."""
        named = {_loose(*_names(row)[:2]) for _, row in self._rows}
        return self.match(_keys_in(log, named))

    def match(self, keys: Iterable[VerdictKey]) -> Matched:
        labels: dict[object, tuple[int, Label]] = {}
        unmatched = []
        for line, row, found in self._candidates(keys):
            if (answer := _answer(row)) is None:
                continue
            names = _names(row)
            if len(found) != 1:
                why = (
                    "could be several verdicts; add a trial column"
                    if found
                    else "is not in the run"
                )
                unmatched.append(f"line {line}: {' / '.join(names)} {why}")
                continue
            label = Label(
                **found[0]._asdict(),
                verdict=answer,
                note=from_cell(row.get("note", "")),
                queue=row.get("queue", "").lower(),
                hash=row.get("hash", "").lower(),
            )
            first_line, first = labels.get(label.key, (line, label))
            if first.verdict != label.verdict:
                raise InputError(
                    f"{self.path}: lines {first_line} and {line} give {' / '.join(names)} "
                    "different verdicts. Keep one."
                )
            labels[label.key] = (line, label)
        return Matched(
            labels=[label for _, label in labels.values()],
            unmatched=unmatched,
            remarks=tuple(f"{self.path.name}: {remark}." for remark in self._remarks),
        )

    def save(self, key: VerdictKey, label: Label | None, log: VerdictLog) -> None:
        """Set or remove one label. Other rows, and columns that people added, are kept."""
        rows, replaced = [], {}
        for _, row, found in self._candidates(_keys_in(log, {_loose(*key[:2])})):
            if found == [key]:
                replaced = row
            else:
                rows.append(row)
        if label is not None:
            cells = {**vars(label), "format": FORMAT}
            rows.append(replaced | {name: to_cell(str(cells[name])) for name in _COLUMNS})
        columns = dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)])
        text = io.StringIO()
        writer = csv.DictWriter(text, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.path, text.getvalue())
        self._rows = list(enumerate(rows, 2))

    def _candidates(
        self, keys: Iterable[VerdictKey]
    ) -> Iterator[tuple[int, dict[str, str], list[VerdictKey]]]:
        """Each row with the verdicts that it names exactly or, failing that, in any case."""
        loosely: dict[tuple[str, ...], list[VerdictKey]] = {
            _loose(*_names(row)): [] for _, row in self._rows
        }
        for key in keys:
            loosely.get(_loose(key.agent, key.scenario, key.criterion), []).append(key)
        for line, row in self._rows:
            names = _names(row)
            found = [v for v in loosely[_loose(*names)] if _trial(row) in (None, v.trial)]
            yield (
                line,
                row,
                [v for v in found if (v.agent, v.scenario, v.criterion) == names] or found,
            )


def _keys_in(log: VerdictLog, named: set[tuple[str, ...]]) -> Iterator[VerdictKey]:
    for name in log if named else []:
        if _loose(name.agent, name.scenario) in named:
            yield from (verdict.key for verdict in log[name])


def _is_header(keys: list[str]) -> bool:
    return set(keys) >= _REQUIRED and any(name in keys for name in _VERDICT_COLUMNS)


def _read_rows(path: Path, notify: Notify) -> list[tuple[int, dict[str, str]]]:
    try:
        text = decode(path.read_bytes(), notify)
        if text is None:
            raise ValueError("not a text file. Save it as CSV")
        sheet = read_sheet(text, _is_header, notify)
        if sheet is None and text.strip():
            raise ValueError(
                "no header row names the columns agent, scenario, criterion and verdict"
            )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None
    if sheet is None:
        return []
    rows = [(line, dict(zip(sheet.header, cells, strict=True))) for line, cells in sheet.rows]
    column = next(name for name in _VERDICT_COLUMNS if name in sheet.header)
    _name_what_is_not_read(sheet, column, notify)
    problems = []
    for line, row in rows:
        row["verdict"] = row[column]
        if row.get("format", "").isdecimal() and float(row["format"]) > FORMAT:
            raise InputError(f"{path} was written by a newer judge. Upgrade to read it.")
        if row["verdict"] and _answer(row) is None:
            problems.append(
                f"{path}: line {line}: {row['verdict']!r:.40} is not a verdict. "
                "Use pass, partial, fail or n/a (or yes/no, 1/0)."
            )
        if row["verdict"] and row.get("trial") and _trial(row) is None:
            problems.append(f"{path}: line {line}: the trial {row['trial']!r:.40} is not a number.")
    if problems:
        raise InputError.listing(problems[:20])
    return rows


def _name_what_is_not_read(sheet: Sheet, column: str, notify: Notify) -> None:
    verdicts = [cells[sheet.header.index(column)] for _, cells in sheet.rows]
    unread = []
    for n, name in enumerate(sheet.header):
        cells = [row[n] for _, row in sheet.rows]
        says_nothing = cells == verdicts or not any(cells) or (not name and n == 0)
        if not (says_nothing or name in _COLUMNS or _BOOKKEEPING.fullmatch(name)):
            unread.append(f"{name!r:.40}" if name else f"number {n + 1}")
    if unread:
        notify(f"verdicts are read from {column!r}, and these columns are not: {some_of(unread)}")
    if blank := [str(row[0]) for row, said in zip(sheet.rows, verdicts, strict=True) if not said]:
        notify(f"these lines have no verdict, and are passed over: {some_of(blank)}")


def _answer(row: dict[str, str]) -> Answer | None:
    return _ANSWERS.get(plain_key(row["verdict"].lower()).replace(",", "."))


def _trial(row: dict[str, str]) -> int | None:
    number = row.get("trial", "").lower().removeprefix("trial-").replace(",", ".")
    try:
        return int(float(number)) if float(number).is_integer() else None
    except ValueError:
        return None


def _names(row: dict[str, str]) -> tuple[str, str, str]:
    agent, scenario, criterion = (
        from_cell(row.get(n, "")) for n in ("agent", "scenario", "criterion")
    )
    return agent, scenario, criterion


def _loose(*names: str) -> tuple[str, ...]:
    return tuple(map(_loose_name, names))


@lru_cache(maxsize=8192)
def _loose_name(name: str) -> str:
    return " ".join(printable(file_name(name)).casefold().split())
