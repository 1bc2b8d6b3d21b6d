"""Read CSV with any separator, for rubrics, labels and tables of outputs alike."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from judge.core.notices import Notify, not_read
from judge.formats.decoding import with_plain_spaces
from judge.formats.json_syntax import plain_key

MOST_TITLE_ROWS = 50
MAX_CELL_CHARACTERS = 50_000_000

# Commas come last, since they also turn up inside headings.
_SEPARATORS = "\t;|,"
_DECLARED = re.compile(rf"(?i)sep=([{_SEPARATORS}])\1*")
_QUOTED = re.compile(r'"[^"]*"')
_HEADER_CHARACTERS = 10_000
_QUOTING = 'Close its quotes, and write a quote inside quotes as ""'

Strength = Callable[[list[str]], int]
"""A function that scores how much a row's normalised cells look like the header (0: not at all)."""


@dataclass(frozen=True)
class Sheet:
    """A small table that was read whole, with the line on which each row starts."""

    header: list[str]
    """The headings, normalised by `plain_key`. A column with no heading has ""."""
    rows: list[tuple[int, list[str]]]
    """Each row's line number and cells. There are as many cells as headings."""
    header_line: int
    separator: str


def read_sheet(text: str, strength: Strength, notify: Notify) -> Sheet | None:
    """Read a small table that a person wrote, or return None if it has no header.

    Titles above the header, empty rows and repeats of the header are passed over.
    """
    text = with_plain_spaces(text)
    records = read_records(io.StringIO(text), strength, by_hand=True)
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in records]
    rows = [(line, cells) for line, cells in rows if any(cells)]
    strengths = [strength(_keys(cells)) for _, cells in rows[:MOST_TITLE_ROWS]]
    if not any(strengths):
        return None
    start = strengths.index(max(strengths))
    header, body = _keys(rows[start][1]), []
    if len(set(header) - {""}) < len(header) - header.count(""):
        twice = next(key for key in header if key and header.count(key) > 1)
        raise ValueError(f"the column {twice!r} appears twice. Keep one")
    if start:
        notify(
            not_read(
                f"the header is in line {rows[start][0]}, and what stands above it is not read"
            )
        )
    for line, cells in rows[start + 1 :]:
        if any(cells[len(header) :]):
            raise ValueError(
                f"line {line} has more cells than the header. "
                "Put quotes around text that holds the separator"
            )
        if _keys(cells) != header:
            body.append((line, cells[: len(header)] + [""] * (len(header) - len(cells))))
    top = list(islice(io.StringIO(text), MOST_TITLE_ROWS))
    return Sheet(header, body, rows[start][0], _declared(top) or _separator(top, strength, ",")[0])


def read_records(
    lines: Iterable[str], strength: Strength, *, by_hand: bool = False, usual: str = ","
) -> Iterator[tuple[int, list[str]]]:
    """Yield (starting line number, cells) for each row as it is read.

    `usual` is the separator to assume if the header has one column. In a file written `by_hand`,
    spaces around a cell are ignored, and stray quotes are likely.
    """
    lines = iter(lines)
    top = list(islice(lines, MOST_TITLE_ROWS))
    if declared := _declared(top):
        top[0] = "\n"
    separator, spaced = (declared, False) if declared else _separator(top, strength, usual)
    lines = chain(top, lines)
    if by_hand:
        after_quote = re.compile(rf'(?<!")" +(?={re.escape(separator)}|$)')
        lines = (after_quote.sub('"', line) for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced or by_hand, strict=True)
    row, line = 1, 1
    try:
        for cells in reader:
            if reader.line_num > line and _holds_rows(cells, separator, by_hand):
                raise csv.Error(f"a quote opens there, and takes in rows to line {reader.line_num}")
            yield line, cells
            row, line = row + 1, reader.line_num + 1
    except csv.Error as error:
        place = f"row {row}" if row == line else f"row {row} (line {line})"
        raise ValueError(f"{place} is not valid CSV: {error}. {_QUOTING}") from None


def _keys(cells: Iterable[str]) -> list[str]:
    return [plain_key(cell[:200]) for cell in cells]


def _declared(top: list[str]) -> str | None:
    """Return the separator that a first line such as `sep=;` names, if there is one."""
    found = _DECLARED.fullmatch(top[0].strip('\r\n" ')) if top else None
    return found[1] if found else None


def _separator(top: list[str], strength: Strength, usual: str) -> tuple[str, bool]:
    """Return the separator that splits the header best, and whether a space always follows it.

    Only the header counts. Sniffers that look at every row are misled by titles, by prose and
    by decimal commas.
    """

    def rank(line: str, separators: str = _SEPARATORS) -> int:
        return strength(_keys(re.split(f"[{separators}]", line.replace('"', ""))))

    header = max((line[:_HEADER_CHARACTERS] for line in top), key=rank, default="")
    outside_quotes = _QUOTED.sub("x", header)
    candidates = [separator for separator in _SEPARATORS if separator in outside_quotes]
    if not candidates:  # there is one column
        return usual, False
    best = max(candidates, key=lambda separator: rank(header, separator))
    return best, outside_quotes.count(best) == outside_quotes.count(best + " ")


def _holds_rows(cells: list[str], separator: str, by_hand: bool) -> bool:
    """Tell whether a cell has swallowed several rows because a quote was left open.

    If a later quote happens to close it, the file is still valid CSV. There are two signs: every
    line has as many separators as the others, of a kind that prose would not have; or the cell's
    first and last lines complete two rows that look alike.
    """
    if by_hand and not any("\n" in cell and separator in cell for cell in cells):
        return False  # a note of two lines, which may well stand in the middle column
    joined = separator.join(cells)
    widths = {line.count(separator) for line in joined.split("\n") if line.strip()}
    in_prose = separator != "\t" and (not by_hand or any(f"{separator} " in c for c in cells))
    if len(widths) == 1 and widths != {0} and "\n" in joined.strip() and not in_prose:
        return True
    column = next(n for n, cell in enumerate(cells) if "\n" in cell or n == len(cells) - 1)
    before, cell, after = cells[:column], cells[column], cells[column + 1 :]
    ends = cell.partition("\n")[0].rsplit(separator, len(after))[1:]
    starts = cell.rpartition("\n")[2].split(separator, column)[:-1]
    if len(ends) < len(after) or len(starts) < len(before):
        return False
    pairs = zip(map(_shape, before + ends), map(_shape, starts + after), strict=True)
    return sum(first == last != "" for first, last in pairs) >= (1 if by_hand else 2)


def _shape(cell: str) -> str:
    """Replace each number with 0, so that cells which differ only in numbers compare equal."""
    return re.sub(r"-?\d[\d.,]*", "0", cell.strip())
