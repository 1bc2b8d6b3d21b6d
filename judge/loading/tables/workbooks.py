"""The table in an Excel workbook."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import Any

from judge.core.separated import MOST_TITLE_ROWS
from judge.core.text import Notify, some_of
from judge.loading.tables.number_formats import shown_date, shown_number
from judge.loading.tables.rows import Row, from_grid, header_strength

MAX_UNPACKED_BYTES = 1_000_000_000
FULL_CELL_CHARACTERS = 32_767


def read_workbook(path: Path, known: Collection[str], notify: Notify) -> Iterator[Row]:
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
            notify(f"cells such as {cells} are read as plain numbers, and not in their format")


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
        notify(f"the table is in the sheet {best[0]}, so these are not read: {', '.join(others)}")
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
    """`unfollowed` gets each format that we can't follow, with its first cell."""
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
