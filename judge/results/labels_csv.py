"""Read people's labels from a CSV file, and match them with a run's verdicts.

The file is either our own _labels.csv or one that was saved from a spreadsheet.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from judge.core.errors import InputError
from judge.core.labels import Label, LabelEntry, compromise, judges_own, majority, person_of
from judge.core.notices import Notice, Notify, not_read
from judge.core.text import file_name, plural, printable, some_of
from judge.core.verdict import Answer, VerdictKey
from judge.formats.csv_reader import Sheet, read_sheet
from judge.formats.csv_writer import from_cell, to_exact_cell
from judge.formats.decoding import decode
from judge.formats.json_syntax import plain_key
from judge.results.spool import VerdictLog
from judge.results.unsampled import Unsampled

FILE_NAME = "_labels.csv"
FORMAT = 1

COLUMNS = ("agent", "scenario", "trial", "criterion", "verdict", "note", "queue", "hash", "format")
LATER_COLUMNS = ("credit", "question_hash", "reviewer")
"""The columns that are added to a file only when a label needs them."""

_REQUIRED = {"agent", "scenario", "criterion"}
_VERDICT_COLUMNS = ("verdict", "label", "passed", "result", "grade")
_REVIEWER_COLUMNS = ("reviewer", "annotator", "rater", "labeller", "labeler")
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
    """The labels that match a run's verdicts, and what else the file held."""

    labels: list[Label]
    """The one label that decides each verdict. If several people labelled it, the majority's."""
    unmatched: list[Notice]
    """A notice, with its line number, for each row that matches no verdict or several."""
    notices: tuple[Notice, ...] = ()
    """What was passed over or guessed in reading the file."""
    entries: Mapping[VerdictKey, Sequence[LabelEntry]] = field(default_factory=dict)
    """What each person said of each verdict."""
    split: Mapping[VerdictKey, Label] = field(default_factory=dict)
    """The verdicts on which people have no majority, each with the `compromise` between them."""
    unsampled: int = 0
    """How many labels are on work that a sample left out. One of `notices` says so."""

    @property
    def given(self) -> list[Label]:
        """Return every person's own label."""
        return [label for key, own in self.entries.items() for label in labels_in(key, own)]

    def with_entries(
        self, changed: Mapping[VerdictKey, Sequence[LabelEntry]], log: VerdictLog
    ) -> "Matched":
        """Return a copy with these verdicts' entries replaced, and their majorities recomputed."""
        given = {key: labels_in(key, own) for key, own in changed.items()}
        names = {key.submission for key, own in given.items() if len(own) > 1}
        verdicts = {v.key: judges_own(v) for name in names for v in log[name] if v.key in given}
        labels = [label for label in self.labels if label.key not in changed]
        split = {key: label for key, label in self.split.items() if key not in changed}
        for key, own in given.items():
            if len(own) < 2:
                labels += own
            elif label := majority(own, verdicts[key]):
                labels.append(label)
            else:
                split[key] = compromise(own, verdicts[key])
        entries = {key: own for key, own in {**self.entries, **changed}.items() if own}
        return replace(self, labels=labels, entries=entries, split=split)

    def tied_by(self, tie_of: Callable[[Label], str], log: VerdictLog) -> "Matched":
        """Return a copy with each label's `question` set by `tie_of`, and majorities recomputed.

        The question determines whether a label is stale, and so whether it counts.
        """

        def tied(key: VerdictKey, entry: LabelEntry) -> LabelEntry:
            return replace(entry, question=tie_of(label)) if (label := entry.label(key)) else entry

        entries = {key: [tied(key, entry) for entry in own] for key, own in self.entries.items()}
        return self.with_entries(entries, log)


def labels_in(key: VerdictKey, entries: Iterable[LabelEntry]) -> list[Label]:
    """Return the entries on a verdict that hold an answer, as labels."""
    return [label for entry in entries if (label := entry.label(key))]


class LabelRow(NamedTuple):
    """One row of a labels file, with its line number and its cells by column."""

    line: int
    cells: dict[str, str]

    @property
    def person(self) -> str:
        """Return the reviewer's name, normalised for comparison."""
        return person_of(from_cell(self.cells.get("reviewer", "")))


ByPerson = dict[str, list[LabelRow]]
"""The rows on one verdict, by the person who gave them."""


class LabelFile:
    """A labels file that has been read and validated.

    A missing file counts as empty unless `must_exist` is set. `data` is read in place of the file.
    """

    def __init__(self, path: Path, *, must_exist: bool = False, data: bytes | None = None) -> None:
        self.path = path
        if data is None:
            data = read_bytes(path) if must_exist or path.exists() else b""
        self._notices: list[Notice] = []
        self.sheet = _read_sheet(path, data, self._notices.append)
        header = self.sheet.header if self.sheet else COLUMNS
        self.verdict_column = next(name for name in _VERDICT_COLUMNS if name in header)
        self.reviewer_column = next((x for x in _REVIEWER_COLUMNS if x in header), "reviewer")
        self._rows: list[LabelRow] = []
        if self.sheet:
            self._rows = _checked_rows(path, self.sheet, self.verdict_column)
            for row in self._rows:
                row.cells["reviewer"] = row.cells.get(self.reviewer_column, "")
            _name_what_is_not_read(self.sheet, self.verdict_column, self._notices.append)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def notices(self) -> tuple[Notice, ...]:
        """What was passed over or guessed in reading the file."""
        return tuple(notice.at(self.path.name) for notice in self._notices)

    def match_log(self, log: VerdictLog) -> Matched:
        """Match the rows with a log's verdicts, parsing only the submissions that they name."""
        named = {_loose(*_names(row.cells)[:2]) for row in self._rows}
        rows, strays = self._match(_keys_in(log, named))
        outside = self._outside(Unsampled.read(log.unsampled), named) if strays else set()
        unmatched = [notice for line, notice in strays.items() if line not in outside]
        notices, unsampled = self.notices, len(strays) - len(unmatched)
        if unsampled:
            labels = plural(unsampled, "label is", "labels are")
            text = f"{labels} on work outside this sample, and kept for when it is judged"
            notices += (not_read(text, self.path.name),)
        matched = Matched(labels=[], unmatched=unmatched, notices=notices, unsampled=unsampled)
        return matched.with_entries({key: entries_in(own) for key, own in rows.items()}, log)

    def match(self, keys: Iterable[VerdictKey]) -> tuple[dict[VerdictKey, ByPerson], list[Notice]]:
        """Return (rows by verdict and person, a notice for each row that matches no one verdict).

        Raise `InputError` if one person's rows disagree on a verdict.
        """
        rows, strays = self._match(keys)
        return rows, list(strays.values())

    def _outside(self, unsampled: Unsampled, named: set[tuple[str, ...]]) -> set[int]:
        """Return the line numbers of the rows that are about work outside the sample.

        That is work which the sample left out, or which it was not drawn from.
        """
        keys = (
            VerdictKey(*name, criterion)
            for name, criteria in unsampled.criteria()
            if _loose(name.agent, name.scenario) in named
            for criterion in criteria
        )
        chosen = [set(_loose(*names)) for names in (unsampled.agents, unsampled.scenarios)]

        def is_passed_over(row: LabelRow) -> bool:
            own = zip(_loose(*_names(row.cells)[:2]), chosen, strict=True)
            return any(names and name not in names for name, names in own)

        return {row.line for row, found in self._candidates(keys) if found or is_passed_over(row)}

    def _match(
        self, keys: Iterable[VerdictKey]
    ) -> tuple[dict[VerdictKey, ByPerson], dict[int, Notice]]:
        """Do what `match` does, but return the notices in a mapping by line number."""
        rows: dict[VerdictKey, ByPerson] = {}
        unmatched = {}
        for row, found in self._candidates(keys):
            if len(found) == 1:
                rows.setdefault(found[0], {}).setdefault(row.person, []).append(row)
            elif row.cells["verdict"]:
                why = (
                    "could be several verdicts; add a trial column"
                    if found
                    else "is not in the run"
                )
                named = " / ".join(_names(row.cells))
                unmatched[row.line] = not_read(f"{named} {why}", f"line {row.line}")
        for by_person in rows.values():
            for own in by_person.values():
                self._check_agreement(own)
        return rows, unmatched

    def answered(self, keys: Iterable[VerdictKey]) -> dict[VerdictKey, set[str]]:
        """Map each of `keys` that a row could be answering, even ambiguously, to the reviewers."""
        people: dict[VerdictKey, set[str]] = {}
        for row, found in self._candidates(keys):
            for key in found if row.cells["verdict"] else ():
                people.setdefault(key, set()).add(row.person)
        return people

    def _check_agreement(self, rows: list[LabelRow]) -> None:
        answered = [row for row in rows if row.cells["verdict"]]
        for row in answered[1:]:
            if entry_in([row]).answer != entry_in(answered[:1]).answer:
                fix = (
                    f"Both are by {from_cell(row.cells['reviewer']).strip()}, so keep one"
                    if row.person
                    else "Keep one, or name each person in a `reviewer` column"
                )
                raise InputError(
                    f"{self.path}: lines {answered[0].line} and {row.line} give "
                    f"{' / '.join(_names(row.cells))} different verdicts. {fix}."
                )

    def _candidates(
        self, keys: Iterable[VerdictKey]
    ) -> Iterator[tuple[LabelRow, list[VerdictKey]]]:
        """Yield each row with the verdicts that it could name.

        Exact names win. Failing that, case and spacing are ignored.
        """
        loosely: dict[tuple[str, ...], list[VerdictKey]] = {
            _loose(*_names(row.cells)): [] for row in self._rows
        }
        for key in keys if loosely else []:
            loosely.get(_loose(key.agent, key.scenario, key.criterion), []).append(key)
        for row in self._rows:
            names, trial = _names(row.cells), _trial(row.cells)
            found = [v for v in loosely[_loose(*names)] if trial in (None, v.trial)]
            exact = [v for v in found if (v.agent, v.scenario, v.criterion) == names]
            yield row, exact or found


def entries_in(rows: ByPerson) -> list[LabelEntry]:
    """Return the entry of each person who gave a verdict an answer or a note."""
    return [entry for entry in map(entry_in, rows.values()) if entry.verdict or entry.note]


def entry_in(rows: Sequence[LabelRow]) -> LabelEntry:
    """Combine one person's rows on a verdict, which agree, into one entry."""
    reviewer = from_cell(rows[0].cells.get("reviewer", "")) if rows else ""
    notes = dict.fromkeys(from_cell(row.cells.get("note", "")) for row in rows)
    note = "\n".join(filter(None, notes))
    if not (answered := [row.cells for row in rows if row.cells["verdict"]]):
        return LabelEntry(note=note, reviewer=reviewer)
    cells = answered[-1]
    answer = _answer(cells)
    return LabelEntry(
        verdict=answer,
        credit=_credit(cells) if answer == "partial" else None,
        note=note,
        queue=cells.get("queue", "").lower(),
        hash=cells.get("hash", "").lower(),
        question=cells.get("question_hash", "").lower(),
        reviewer=reviewer,
    )


def cells_of(key: VerdictKey, entry: LabelEntry) -> dict[str, str]:
    """Return the cells of the row that stores an entry, by column."""
    return {
        **{name: to_exact_cell(str(value)) for name, value in key._asdict().items()},
        "verdict": entry.verdict or "",
        "credit": "" if entry.credit is None else str(entry.credit),
        "note": to_exact_cell(entry.note),
        "queue": entry.queue,
        "hash": entry.hash,
        "question_hash": entry.question,
        "reviewer": to_exact_cell(entry.reviewer),
        "format": str(FORMAT),
    }


def read_bytes(path: Path) -> bytes:
    """Read a labels file's bytes. Raise `InputError` if that fails."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def _keys_in(log: VerdictLog, named: set[tuple[str, ...]]) -> Iterator[VerdictKey]:
    for name in log if named else []:
        if _loose(name.agent, name.scenario) in named:
            yield from (verdict.key for verdict in log[name])


def _is_header(keys: list[str]) -> bool:
    return set(keys) >= _REQUIRED and any(name in keys for name in _VERDICT_COLUMNS)


def _read_sheet(path: Path, data: bytes, notify: Notify) -> Sheet | None:
    try:
        text = decode(data, notify) if data else ""
        if text is None:
            raise ValueError("not a text file. Save it as CSV")
        sheet = read_sheet(text, _is_header, notify)
        if sheet is None and text.strip():
            raise ValueError(
                "no header row names the columns agent, scenario, criterion and verdict"
            )
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None
    return sheet


def _checked_rows(path: Path, sheet: Sheet, column: str) -> list[LabelRow]:
    rows, problems = [], []
    for line, cells in sheet.rows:
        row = dict(zip(sheet.header, cells, strict=True))
        if all(row[name].lower() == name for name in (*_REQUIRED, column)):
            continue  # a repeated header, written before the file got more columns
        rows.append(LabelRow(line, row))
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
    """Give notices for the columns that are ignored and the rows that have no verdict."""
    verdicts = [cells[sheet.header.index(column)] for _, cells in sheet.rows]
    unread = []
    for n, name in enumerate(sheet.header):
        cells = [row[n] for _, row in sheet.rows]
        says_nothing = cells == verdicts or not any(cells) or (not name and n == 0)
        if not (says_nothing or name in (*COLUMNS, *LATER_COLUMNS) or _BOOKKEEPING.fullmatch(name)):
            unread.append(f"{name!r:.40}" if name else f"number {n + 1}")
    if unread:
        notify(
            not_read(
                f"verdicts are read from {column!r}, and these columns are not: {some_of(unread)}"
            )
        )
    # `judge review` writes rows that hold only a note. They have a format, and get no notice.
    columns = [n for n, name in enumerate(sheet.header) if name in (column, "format")]
    if blank := [str(line) for line, cells in sheet.rows if not any(cells[n] for n in columns)]:
        notify(not_read(f"these lines have no verdict, and are passed over: {some_of(blank)}"))


def _answer(row: dict[str, str]) -> Answer | None:
    return _ANSWERS.get(plain_key(row["verdict"].lower()).replace(",", "."))


def _credit(row: dict[str, str]) -> float | None:
    """Return a row's credit if it is between 0 and 1.

    Any other value is left over from another verdict, or is in a column of the user's own.
    """
    try:
        credit = float(row.get("credit", "").replace(",", "."))
    except ValueError:
        return None
    return credit if 0 < credit < 1 else None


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
