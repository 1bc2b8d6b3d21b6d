"""Read the table in an Excel workbook, with each cell as the spreadsheet shows it."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from judge.core.notices import Notify, guessed, not_read
from judge.core.text import some_of
from judge.formats.csv_reader import MOST_TITLE_ROWS
from judge.sources.tables.rows import Row, from_grid, header_strength

MAX_UNPACKED_BYTES = 1_000_000_000
FULL_CELL_CHARACTERS = 32_767

_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[A-Za-z]+\d*\]|[_*].')
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')
_DIGITS = re.compile(r"(?P<whole>[#0?]+(?:,[#0?]+)*)?(?:\.(?P<part>[#0?]+))?(?:E\+(?P<power>0+))?")
_LAYOUT = re.compile(r"([^#0?.@\[/,]*)([#0?.,E+]*)([^#0?.@\[/,]*)")
_PRIVATE = 0xF0000  # literal text is shifted to this private-use range during parsing
_EVERY_FLOAT = Context(prec=700, rounding=ROUND_HALF_UP)


def read_workbook(path: Path, known: Collection[str], notify: Notify) -> Iterator[Row]:
    """Yield the rows of the one sheet that holds the table."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError("larger than the limit of 1 GB when unpacked. Save it as CSV")
    with closing(_open(path, results=True)) as shown, closing(_open(path, results=False)) as typed:
        name = _sheet_with_table(shown, known, notify)
        unfollowed: dict[str, str] = {}
        grid = _grid(shown[name], typed[name], unfollowed)
        for row in from_grid(grid, known, notify, ragged=True):
            full = [
                key for key, cell in row.cells.items() if len(str(cell)) == FULL_CELL_CHARACTERS
            ]
            if full:
                cut = (
                    f"the {full[0]} fills its cell, so it was probably cut short. Use CSV or JSONL"
                )
                yield Row(row.place, problem=cut)
            else:
                yield row
        if unfollowed:
            cells = some_of([f"{cell} ({form!r:.30})" for form, cell in unfollowed.items()], 3)
            notify(
                guessed(f"cells such as {cells} are read as plain numbers, and not in their format")
            )


def _open(path: Path, *, results: bool) -> Any:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which we don't read
            return openpyxl.load_workbook(path, read_only=True, data_only=results)
    except Exception as error:  # a damaged file fails in many ways
        raise ValueError(f"not a readable workbook: {error}. Save it again") from None


def _sheet_with_table(book: Any, known: Collection[str], notify: Notify) -> str:
    strengths = {}
    for sheet in book.worksheets:
        top = islice(_rows(sheet), MOST_TITLE_ROWS)
        found = (header_strength([cell.value for cell in row], known) for row in top)
        if any(strength := max(found, default=(0, 0))):
            strengths[sheet.title] = strength[0]
    if not strengths:
        raise ValueError("it has no rows. Add a header row, and a row for each output")
    best: list[str] = [name for name, n in strengths.items() if n == max(strengths.values())]
    if len(best) > 1 and strengths[best[0]]:
        raise ValueError(f"the sheets {' and '.join(best)} each hold a table. Put all rows in one")
    if others := [name for name in strengths if name != best[0]]:
        notify(
            not_read(
                f"the table is in the sheet {best[0]}, so these are not read: {', '.join(others)}"
            )
        )
    return best[0]


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some writers declare too few rows, and others a million
    try:
        yield from sheet.iter_rows()
    except Exception as error:
        raise ValueError(f"the sheet {sheet.title} is damaged: {error}. Save it again") from None


def _grid(shown: Any, typed: Any, unfollowed: dict[str, str]) -> Iterator[list[Any]]:
    for results, formulas in zip(_rows(shown), _rows(typed), strict=True):
        yield [_value(*pair, unfollowed) for pair in zip(results, formulas, strict=True)]


def _value(result: Any, formula: Any, unfollowed: dict[str, str]) -> Any:
    """Return a cell's displayed value. Record an unsupported number format in `unfollowed`."""
    from openpyxl.utils.escape import unescape

    value = result.value
    # Text that starts with "=" is often saved as a formula, which then has no result.
    if formula.data_type == "f" and result.data_type in ("n", "e") and not _is_number(value):
        value = str(formula.value)
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, date | time):
        return shown_date(value, result.number_format)
    if _is_number(value) and not isinstance(value, bool):
        if (shown := shown_number(value, result.number_format)) is not None:
            return shown
        unfollowed.setdefault(result.number_format, result.coordinate)
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def shown_number(value: float, number_format: str) -> str | None:
    """Format a number as Excel would, or return None for a format such as a fraction."""
    number = Decimal(f"{value:.15g}")  # a spreadsheet keeps 15 digits
    if number_format.lower() in ("general", "@", "") or not number.is_finite():
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    sections = [found for found in _SECTION.findall(number_format[:255]) if found] or [""]
    which = 1 if number < 0 else 2 if number == 0 else 0
    sign = "-" if number < 0 and len(sections) == 1 else ""
    section = _LITERAL.sub(_hidden, sections[which if which < len(sections) else 0])
    layout = _LAYOUT.fullmatch(section)
    digits = layout and _DIGITS.fullmatch(layout[2])
    if not layout or not digits or re.search("[A-Za-z]", layout[1] + layout[3]):
        return None
    text = _digits(abs(number) * 100 ** section.count("%"), digits) if layout[2] else ""
    return "".join(map(_revealed, sign + layout[1] + text + layout[3])).strip()


def shown_date(value: date | time, number_format: str) -> str:
    """Format a date or time in ISO form, with only the parts that its cell shows.

    The cell's own form is not used, because that depends on the reader's country.
    """
    if isinstance(value, datetime) and "h" not in number_format.lower():
        return str(value.date())
    if isinstance(value, datetime | time) and "s" not in number_format.lower():
        return value.isoformat(timespec="minutes").replace("T", " ")
    return str(value)


def _digits(number: Decimal, pattern: re.Match[str]) -> str:
    whole, part, power = (pattern[name] or "" for name in ("whole", "part", "power"))
    exponent = number.adjusted() if power and number else 0
    rounded = number.scaleb(-exponent).quantize(Decimal(1).scaleb(-len(part)), context=_EVERY_FLOAT)
    before, _, after = f"{rounded:{',' if ',' in whole else ''}f}".partition(".")
    before = before.lstrip("0").zfill(whole.count("0"))
    after = after.rstrip("0").ljust(part.count("0"), "0")
    text = f"{before}.{after}" if after else before
    return f"{text}E{exponent:+0{len(power) + 1}}" if power else text


def _hidden(literal: re.Match[str]) -> str:
    text = "".join(literal.groups(""))
    return "".join(chr(_PRIVATE + ord(c)) if c.isascii() else c for c in text)


def _revealed(character: str) -> str:
    return chr(ord(character) - _PRIVATE) if ord(character) >= _PRIVATE else character
