"""Remember each label that has been read, so as to notice when one goes stale or vanishes.

The record, called the book, is a file beside _labels.csv. People and spreadsheets own the CSV
file, so reading labels never changes it. For each label the book holds a *tie*: the hash of the
question that the label answered.
"""

import csv
import io
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from judge.atomic import write_bytes, write_text
from judge.core.errors import InputError, StorageError
from judge.core.labels import Label, LabelEntry, labels_within, person_of
from judge.core.text import plural, short_name, some_of
from judge.core.verdict import Answer, Verdict, VerdictKey
from judge.formats.json_syntax import json_lines
from judge.results.folder import DEFAULT_FOLDER, ResultsFolder
from judge.results.labels_csv import COLUMNS, FILE_NAME, LATER_COLUMNS, LabelFile, Matched, cells_of
from judge.results.spool import VerdictLog

SEEN_FILE = "_labels.seen.jsonl"
LOST_FILE = "_labels.lost.csv"
FORMAT = 1

Upgrade = Callable[[str, Verdict], str]
"""Takes the `hash` that a label is tied to and the current verdict, and returns the new tie."""


class _Seen(BaseModel, defer_build=True):
    """A line of the book: a label as its row had it, and what it is tied to."""

    format: int = FORMAT
    label: Label
    tie: str = ""
    replaced: list[tuple[Answer, float]] = []
    """The earlier answers that a review replaced. An old copy of the file would bring one back."""
    lost: bool = False
    told: bool = False
    """A batch has warned that the label is lost, so later commands need not."""

    def is_row(self, label: Label) -> bool:
        """Return whether a row still holds this label. A new note does not make a new label."""
        mine, theirs = ((_answer(one), one.hash, one.question) for one in (self.label, label))
        return mine == theirs

    def lives_on_in(self, row: Label) -> bool:
        """Return whether a row holds this answer or an edit of it, and is not from an older file.

        An older row has an answer that a review replaced, or lacks the hash that a review wrote.
        """
        if _answer(row) in self.replaced:
            return False
        is_edit = not self.lost and self.label.hash in ("", row.hash)
        return is_edit or self.label.verdict == row.verdict


@dataclass
class _Reading:
    """The result of reading the labels file: its labels, and the book's updated records."""

    matched: Matched
    seen: list[_Seen]
    newly_lost: list[_Seen]
    is_news: bool

    @property
    def untold(self) -> list[VerdictKey]:
        """The verdicts whose labels vanished from the file, if no batch has warned of that yet."""
        return sorted({one.label.key for one in self.seen if one.lost and not one.told})


def _slot(label: Label) -> tuple[VerdictKey, str]:
    """Return (verdict key, reviewer), which identifies a label: a person has one per verdict."""
    return label.key, person_of(label.reviewer)


def _by_hash(tie: str, verdict: Verdict) -> str:
    return verdict.question if tie == verdict.hash else tie


def _answer(label: Label) -> tuple[Answer, float]:
    return label.verdict, round(label.credit or 0, 2)  # a spreadsheet saves fewer digits


class LabelBook:
    """The labels of one run, each tied to the question that it answered when it was first read."""

    def __init__(self, home: Path, folder: ResultsFolder) -> None:
        self._home, self._folder = home, folder
        self.file = home / FILE_NAME
        nearest = home if home.exists() else home.parent
        # A run that can't be written to has its results elsewhere, and the book goes with them.
        place = home if os.access(nearest, os.W_OK) else folder.path
        self._path, self._copy = place / SEEN_FILE, place / LOST_FILE
        # The results' lock won't do: a batch holds it for long, and each --out has its own.
        locks = home / DEFAULT_FOLDER if place == home else place
        self._lock = FileLock(locks / ".labels.lock", poll_interval=0.005)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands from changing the labels file or the book."""
        try:
            self._lock.acquire()
        except OSError as error:
            raise StorageError(
                f"{self._lock.lock_file} can't be written: {error.strerror}. Make it writable."
            ) from None
        try:
            yield
        finally:
            self._lock.release()

    def read(
        self,
        log: VerdictLog,
        *,
        upgrade: Upgrade = _by_hash,
        must_remember: bool = False,
        last_warning: bool = False,
    ) -> Matched:
        """Match the labels with `log`, tie new ones to their questions, and back up vanished ones.

        With `must_remember`, a failure to write the book is raised and not ignored. Set it before
        replacing the results, which might hold a label's last copy. Every call warns of vanished
        labels, until one call sets `last_warning`.
        """
        found, copy = self._compare(log, upgrade), f"A copy is in {self._copy}"
        try:
            if found.is_news or (last_warning and found.untold):
                with self.locked():  # and look again, since a review may have been saving
                    found = self._compare(log, upgrade)
                    self._copy_lost(found.newly_lost)  # first, so that a crash loses nothing
                    told = {"told": True} if last_warning else {}
                    self._write([x.model_copy(update=told) if x.lost else x for x in found.seen])
        except StorageError:
            if must_remember:
                raise
            copy = f"{self._copy} could not be written, so see {self._folder.path}"
        if lost := found.untold:
            names = [f"{key.submission}: {short_name(key.criterion)}" for key in lost]
            warning = (
                f"{plural(len(lost), 'label is', 'labels are')} gone from "
                f"{self.file}, and not counted: {some_of(names, 3)}. {copy}. Paste "
                "its rows back, unless they were removed on purpose."
            )
            if warning not in self._folder.warnings:
                self._folder.warnings.append(warning)
        return found.matched

    def note(self, key: VerdictKey, entry: LabelEntry, tie: str = "") -> None:
        """Record that a review replaced or cleared a label on purpose. Call with the lock held."""
        stored, slot = self._stored() or [], (key, person_of(entry.reviewer))
        seen = [one for one in stored if _slot(one.label) != slot]
        if label := entry.label(key):
            before = (one for one in stored if _slot(one.label) == slot and not one.lost)
            answers = {answer for one in before for answer in (_answer(one.label), *one.replaced)}
            seen.append(_Seen(label=label, tie=tie, replaced=sorted(answers - {_answer(label)})))
        self._write(seen)

    def with_ties(self, matched: Matched, log: VerdictLog) -> Matched:
        """Tie labels from another file to questions, using the book's ties for the same hashes."""
        seen = (one for one in self._stored() or () if one.label.hash)
        ties = {(one.label.key, one.label.hash): one.tie for one in seen}
        return matched.tied_by(lambda x: x.question or ties.get((x.key, x.hash), ""), log)

    def check(self) -> None:
        """Raise `InputError` if the book is damaged."""
        self._stored()

    def _compare(self, log: VerdictLog, upgrade: Upgrade) -> _Reading:
        file = LabelFile(self.file)
        matched, stored = file.match_log(log), self._stored()
        before = _begun_from(self._folder.read_overruled()) if stored is None else stored
        given = {_slot(label): label for label in matched.given}
        keys = {label.key for label in given.values()}
        before = _named(before, given)
        by_slot: dict[tuple[VerdictKey, str], list[_Seen]] = {}
        for one in before:
            by_slot.setdefault(_slot(one.label), []).append(one)
        names = {key.submission for key in keys}
        verdicts = {v.key: v for name in names for v in log[name] if v.key in keys}

        present: dict[tuple[VerdictKey, str], _Seen] = {}
        for slot, label in given.items():
            same = (one for one in by_slot.get(slot, ()) if one.is_row(label))
            known, verdict = next(same, _Seen(label=label)), verdicts[label.key]
            tie = known.tie or label.question or label.hash or verdict.question or verdict.hash
            if tie.startswith("h") and verdict.question:
                tie = upgrade(tie, verdict)
            present[slot] = _Seen(label=label, tie=tie, replaced=known.replaced)

        seen, newly_lost = list(present.values()), []
        away = file.answered({key for key, _ in by_slot} - keys)  # their verdicts may come back
        unmatched = {(key, person) for key, people in away.items() for person in ("", *people)}
        has_copy = self._copy.exists()
        for one in before:
            slot = _slot(one.label)
            if slot in present and one.lives_on_in(present[slot].label):
                continue
            if slot in unmatched or (one.lost and has_copy):
                is_back = {"lost": False, "told": False} if slot in unmatched else {}
                seen.append(one.model_copy(update=is_back))
            elif not one.lost:
                newly_lost.append(one.model_copy(update={"lost": True}))
        seen = sorted([*seen, *newly_lost], key=lambda one: _slot(one.label))
        matched = matched.tied_by(lambda label: present[_slot(label)].tie, log)
        return _Reading(matched, seen, newly_lost, seen != (stored or []))

    def _stored(self) -> list[_Seen] | None:
        """Return what the book holds, or None if there is no book yet."""
        # The run may have become read-only or writable since the book was written.
        places = (self._path, self._home / SEEN_FILE, self._folder.path / SEEN_FILE)
        path = next((place for place in places if place.exists()), None)
        if path is None:
            return None
        seen, number = [], 0
        try:
            with path.open("rb") as file:
                for number, line in json_lines(file):  # noqa: B007
                    if json.loads(line).get("format", FORMAT) > FORMAT:
                        raise InputError(
                            f"{path} was written by a newer judge. Upgrade to read it."
                        )
                    seen.append(_Seen.model_validate_json(line))
        except OSError as error:
            raise InputError(f"{path} can't be read: {error.strerror}. Check the path.") from None
        except (ValueError, AttributeError, TypeError, RecursionError):
            raise InputError(
                f"{path}, line {number} is damaged, perhaps by a merge. Remove that line, or "
                "delete the file, which ties typed labels to the work as it is now."
            ) from None
        return seen

    def _write(self, seen: list[_Seen]) -> None:
        in_order = sorted(seen, key=lambda one: _slot(one.label))
        write_text(self._path, "".join(one.model_dump_json() + "\n" for one in in_order))

    def _copy_lost(self, lost: list[_Seen]) -> None:
        """Append vanished labels to _labels.lost.csv.

        Each row includes its tie, so that a stale label stays stale if it is pasted back.
        """
        if not lost:
            return
        try:
            data = self._copy.read_bytes() if self._copy.exists() else b""
        except OSError as error:
            raise StorageError(f"{self._copy} can't be read: {error.strerror}. Move it.") from None
        columns = [*COLUMNS, *LATER_COLUMNS]
        header, _, rows = data.partition(b"\n")
        if not data or header + b"\n" == _as_row(columns[:-1]):  # a copy with no `reviewer` yet
            data = _as_row(columns) + rows
        data += b"" if data.endswith(b"\n") else b"\n"
        for one in lost:
            cells = cells_of(one.label.key, replace(LabelEntry.of(one.label), question=one.tie))
            if (row := _as_row([cells[name] for name in columns])) not in data:
                data += row
        write_bytes(self._copy, data)


def _named(before: list[_Seen], given: dict[tuple[VerdictKey, str], Label]) -> list[_Seen]:
    """Copy reviewers' names that were added in the file to the book's unnamed labels.

    A label then keeps its tie when its row gains a name.
    """
    known, new = {_slot(one.label) for one in before}, defaultdict(list)
    for slot, label in given.items():
        if slot not in known:
            new[label.key].append(label)
    named = []
    for one in before:
        is_orphan = not one.label.reviewer and _slot(one.label) not in given
        heirs = [x for x in new[one.label.key] if is_orphan and x.verdict == one.label.verdict]
        labels = [replace(one.label, reviewer=heir.reviewer) for heir in heirs]
        named += [one.model_copy(update={"label": label}) for label in labels] or [one]
    return named


def _begun_from(applied: Iterable[Verdict]) -> list[_Seen]:
    """Return the labels that stored results hold, for a run that has no book yet."""
    return [
        _Seen(label=label, tie=verdict.question or verdict.hash)
        for verdict in applied
        for label in labels_within([verdict])
    ]


def _as_row(cells: list[str]) -> bytes:
    row = io.StringIO()
    csv.writer(row, lineterminator="\n").writerow(cells)
    return row.getvalue().encode(errors="replace")
