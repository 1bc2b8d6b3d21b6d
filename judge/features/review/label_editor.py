"""Edit a verdict's row in _labels.csv, a file that other processes and spreadsheets also edit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from judge.atomic import write_bytes
from judge.core.labels import RANDOM_QUEUE, LabelEntry, person_of
from judge.core.verdict import VerdictKey
from judge.formats.csv_reader import read_sheet
from judge.formats.csv_writer import SheetText
from judge.results.labels_csv import (
    COLUMNS,
    FILE_NAME,
    LATER_COLUMNS,
    LabelFile,
    LabelRow,
    cells_of,
    entry_in,
    read_bytes,
)

BOTH_NOTES = "A note on this verdict was written elsewhere too. Both are kept."


class LabelEditor:
    """Edits one person's rows in _labels.csv, and parses it again only when others change it.

    Hold the `LabelBook`'s lock from `refresh` to `save`.
    """

    def __init__(self, home: Path, keys: Sequence[VerdictKey], reviewer: str = "") -> None:
        self.path, self._keys = home / FILE_NAME, keys
        self._reviewer, self._person = reviewer, person_of(reviewer)
        self._data: bytes | None = None

    def refresh(self) -> bool:
        """Read the file again if it has changed, and return True if it was read."""
        data = read_bytes(self.path) if self.path.exists() else b""
        if data == self._data:
            return False
        file = LabelFile(self.path, data=data)
        self._rows, _ = file.match(self._keys)
        self._our_names = {file.verdict_column: "verdict", file.reviewer_column: "reviewer"}
        if sheet := file.sheet:
            self._text = SheetText(data, sheet.separator)
            self._header, self._header_line = list(sheet.header), sheet.header_line
        else:
            self._text = SheetText(b"", ",")
            self._header, self._header_line = list(COLUMNS), self._text.append(list(COLUMNS))
        self._data = data
        return True

    @property
    def is_open_in_a_spreadsheet(self) -> bool:
        """Return whether LibreOffice has the file open. Excel on Windows blocks writes instead."""
        return self.path.with_name(f".~lock.{self.path.name}#").exists()

    def entry(self, key: VerdictKey) -> LabelEntry:
        """Return this reviewer's stored label and note for one verdict."""
        return replace(entry_in(self._own_rows(key)), reviewer=self._reviewer)

    def save(self, key: VerdictKey, entry: LabelEntry) -> None:
        """Write a verdict's label to each of its rows in the file, and the note to the last row."""
        # If the write fails, this makes `refresh` read the file again.
        self._data = None
        values = cells_of(key, entry)
        self._add_columns([*COLUMNS, *(name for name in LATER_COLUMNS if values[name])])
        rows = self._own_rows(key) or [LabelRow(self._text.append([""]), {})]
        changed = [self._change(row, values | {"note": ""}) for row in rows[:-1]]
        changed.append(self._change(rows[-1], values))
        self._rows.setdefault(key, {})[self._person] = [row for row in changed if row]
        data = self._text.encoded()
        write_bytes(self.path.resolve(), data)
        self._data = data

    def _own_rows(self, key: VerdictKey) -> list[LabelRow]:
        return self._rows.get(key, {}).get(self._person, [])

    def _add_columns(self, names: Sequence[str]) -> None:
        present = {self._our_names.get(heading, heading) for heading in self._header}
        if added := [name for name in names if name not in present]:
            self._text.replace(self._header_line, self._cells(self._header_line) + added)
            self._header += added

    def _change(self, row: LabelRow, values: dict[str, str]) -> LabelRow | None:
        """Update a row's cells and return the row.

        If it would have no label, no note and nothing in the user's own columns, delete it and
        return None.
        """
        cells, theirs = self._cells(row.line), []
        for column, heading in enumerate(self._header):
            name = self._our_names.get(heading, heading)
            if name in values:
                cells[column] = values[name]
            else:
                theirs.append(cells[column].strip())
        if not (values["verdict"] or values["note"] or any(theirs)):
            self._text.replace(row.line, None)
            return None
        if not self._reads_back(cells):
            cells = [" ".join(cell.splitlines()) for cell in cells]
        self._text.replace(row.line, cells)
        fields = dict(zip(self._header, map(str.strip, cells), strict=True))
        return LabelRow(row.line, fields | {name: values[name] for name in ("verdict", "reviewer")})

    def _cells(self, line: int) -> list[str]:
        width = len(self._header)
        return (self._text.cells(line) + [""] * width)[:width]

    def _reads_back(self, cells: list[str]) -> bool:
        """Return whether the CSV reader could parse a row with these cells.

        If a note's lines look like rows, the reader takes them for an unclosed quote and refuses
        the file.
        """
        text = self._text.as_row(self._header) + self._text.as_row(cells)
        try:
            read_sheet(text.replace("\r", "\n"), lambda keys: keys == self._header, print)
        except ValueError:
            return False
        return True


class Merged(NamedTuple):
    """The entry to store after merging an edit, and the warnings for the person who made it."""

    entry: LabelEntry
    warnings: list[str]


def merge(stored: LabelEntry, seen: LabelEntry, wanted: LabelEntry) -> Merged:
    """Merge a person's edit with the entry that is now in the file.

    The person changed `seen` to `wanted`, and the file holds `stored`.
    """
    note, warnings = _merged_note(stored.note, seen.note, wanted.note), []
    if stored.note != seen.note and note not in (stored.note, wanted.note):
        warnings.append(BOTH_NOTES)
    if wanted.answer == seen.answer and not wanted.verdict:
        return Merged(replace(stored, note=note), warnings)
    if stored.verdict and stored.answer not in (seen.answer, wanted.answer):
        elsewhere = f"It was labelled {stored.verdict.replace('_', ' ')} elsewhere"
        # The random queue hides other labels, so the person did not mean to replace this one.
        if not wanted.verdict or wanted.queue == RANDOM_QUEUE:
            return Merged(replace(stored, note=note), [f"{elsewhere}, so that label stays."])
        note = f"{note}\n{elsewhere}.".strip()
        warnings.append(f"{elsewhere}. Yours counts, and the note keeps the other.")
    if wanted.verdict and stored.verdict and stored.queue == RANDOM_QUEUE:
        # An edited label stays in the random sample, which would otherwise lose its hard cases.
        wanted = replace(wanted, queue=RANDOM_QUEUE)
    return Merged(replace(wanted, note=note), warnings)


def _merged_note(stored: str, seen: str, wanted: str) -> str:
    """Merge an edited note by whole lines. Sending the same edit twice changes nothing."""
    if stored == seen:
        return wanted
    padded = f"\n{stored}\n"
    if wanted == seen or (wanted and f"\n{wanted}\n" in padded and wanted not in seen):
        return stored
    if seen and f"\n{seen}\n" in padded:
        return padded.replace(f"\n{seen}\n", f"\n{wanted}\n", 1).strip()
    return stored if wanted == stored else f"{stored}\n{wanted}".strip()
