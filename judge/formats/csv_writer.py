"""Escape CSV cells so that a spreadsheet won't run or convert them, and edit CSV files in place."""

import csv
import io
import re
from contextlib import suppress

from judge.core.text import printable, with_plain_newlines
from judge.formats.decoding import decode, encoding_of

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*\t")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_VALUE = re.compile(rf"(?i)'*(?:true|false|(?=.*\d)(?:[\d\s.,:/()%$€£¥+\-et]|[ap]m|{_MONTH})++)")
_WHOLE_NUMBER = re.compile(r"'*(?:0|[1-9]\d{0,10})")

_BOM = "\ufeff"


def to_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = printable(text)
    return "'" + text if _FORMULA.match(text) else text


def to_exact_cell(text: str) -> str:
    """Like `to_cell`, but also protect text that a spreadsheet would convert, such as a date.

    Use it for a file that we read back: a spreadsheet would save `007` as 7, and `3/4` as a date.
    """
    text = printable(text)
    return "'" + text if _needs_mark(text) else text


def from_cell(cell: str) -> str:
    """Remove the apostrophe that `to_cell` or `to_exact_cell` added."""
    return cell[1:] if cell.startswith("'") and _needs_mark(cell) else cell


def _needs_mark(text: str) -> bool:
    is_value = _VALUE.fullmatch(text) and not _WHOLE_NUMBER.fullmatch(text)
    return bool(is_value or _FORMULA.match(text))


class SheetText:
    """A CSV file being edited. It keeps its encoding, its newlines and its other rows.

    A row is identified by the line number it started on when the file was read or it was added.
    """

    def __init__(self, data: bytes, separator: str) -> None:
        self._separator = separator
        self._encoding = encoding_of(data) or "utf-8"
        text = data.decode(self._encoding, "surrogateescape" if self._is_utf8 else "replace")
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._lines = io.StringIO(text.lstrip(_BOM), newline="").readlines()
        first = self._lines[0] if self._lines else ""
        self._newline = first[len(first.rstrip("\r\n")) :] or "\n"

    def cells(self, line: int) -> list[str]:
        """Return the cells of the row that starts on this line."""
        return self._record(line)[0]

    def replace(self, line: int, cells: list[str] | None) -> None:
        """Replace the row that starts on this line, or remove it if `cells` is None."""
        span = self._record(line)[1]
        text = "" if cells is None else self.as_row(cells)
        self._lines[line - 1 : line - 1 + span] = [text] + [""] * (span - 1)

    def append(self, cells: list[str]) -> int:
        """Add a row at the end, and return its line number."""
        if self._lines and self._lines[-1][-1:] not in ("", "\r", "\n"):
            self._lines[-1] += self._newline
        self._lines.append(self.as_row(cells))
        return len(self._lines)

    def as_row(self, cells: list[str]) -> str:
        """Format cells as a CSV row, with the file's separator and newline."""
        row = io.StringIO()
        csv.writer(row, delimiter=self._separator, lineterminator="\r\n").writerow(cells)
        return row.getvalue().removesuffix("\r\n") + self._newline

    def encoded(self) -> bytes:
        """Return the file's bytes, in its original encoding if that would decode to the same text.

        Otherwise use UTF-8 with a byte order mark, which Excel recognises.
        """
        text = "".join(self._lines)
        if self._is_utf8:
            return (self._bom + text).encode(errors="surrogateescape")
        with suppress(UnicodeEncodeError):
            data = (self._bom + text).encode(self._encoding)
            if self._bom or decode(data) == with_plain_newlines(text):
                return data
        self._encoding, self._bom = "utf-8", _BOM
        return self.encoded()

    @property
    def _is_utf8(self) -> bool:
        return self._encoding == "utf-8"

    def _record(self, line: int) -> tuple[list[str], int]:
        """Return a row's cells, and the number of lines that it takes."""
        lines = self._lines[line - 1 :]
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        return next(reader), reader.line_num
