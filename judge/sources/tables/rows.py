"""Make `Row`s from records, from a DataFrame or from a grid of cells."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from judge.core.errors import InputError
from judge.core.notices import Notify, not_read
from judge.formats.csv_reader import MOST_TITLE_ROWS
from judge.formats.json_syntax import plain_key, plain_keys
from judge.formats.plain_data import plain
from judge.sources.in_memory import is_blank


@dataclass(frozen=True)
class Row:
    """One row of a table, or the reason why it can't be read."""

    place: str
    """Where the user can find it, such as `line 3`."""
    cells: dict[str, Any] = field(default_factory=dict)
    """The row's values, keyed by their normalised headings."""
    problem: str | None = None
    flat: bool = False
    """Whether the row is from a grid such as a CSV, whose cells hold lists and objects as text."""


def from_record(place: str, record: Any) -> Row:
    """Return a row from a mapping of headings to values."""
    if not isinstance(record, Mapping):
        return Row(place, problem="not an object with a key for each column")
    try:
        return Row(place, plain_keys({key: plain(value) for key, value in record.items()}))
    except ValueError as error:
        return Row(place, problem=str(error))


def from_records(records: Iterable[Any]) -> Iterator[Row]:
    """Yield a row for each mapping, numbered from 1."""
    for number, record in enumerate(records, 1):
        yield from_record(f"row {number}", record)


def rows_in_memory(table: Any) -> Callable[[Notify], Iterator[Row]]:
    """Return a function that yields the rows of a DataFrame or mappings afresh on each call."""
    if hasattr(table, "itertuples"):
        return lambda _: _frame_rows(table)
    if not isinstance(table, Iterable) or isinstance(table, Mapping | bytes):
        kind = type(table).__name__
        raise InputError(f"A run is a path, a DataFrame or a list of rows, and not a {kind}.")
    records = list(table) if isinstance(table, Iterator) else table  # they are read twice
    return lambda _: from_records(records)


def _frame_rows(table: Any) -> Iterator[Row]:
    import pandas as pd

    if any(name is not None and name not in table.columns for name in table.index.names):
        table = table.reset_index()
    if table.columns.has_duplicates:
        raise InputError("The table has two columns with one name. Rename one.")
    for number, values in enumerate(table.itertuples(index=False, name=None), 1):
        cells = [None if value is pd.NA or value is pd.NaT else value for value in values]
        row = from_record(f"row {number}", dict(zip(table.columns, cells, strict=True)))
        if row.problem or not all(map(is_blank, row.cells.values())):
            yield replace(row, flat=True)  # it may have been read from a CSV


def header_strength(cells: Sequence[Any], known: Collection[str]) -> tuple[int, int]:
    """Score a row as a header: (number of known headings, number of distinct non-blank cells)."""
    names = {plain_key(cell) for cell in cells if not is_blank(cell) and len(str(cell)) < 200}
    return len(names.intersection(known)), len(names)


def from_grid(
    grid: Iterable[Sequence[Any]], known: Collection[str], notify: Notify, *, ragged: bool = False
) -> Iterator[Row]:
    """Yield the rows below a grid's header, numbered as a spreadsheet shows them.

    With `ragged`, rows may leave off their last empty cells.
    """
    numbered = enumerate(grid, 1)
    top = list(islice(numbered, MOST_TITLE_ROWS))
    if not top:
        return
    most = max(header_strength(cells, known)[0] for _, cells in top)
    candidates = [row for row in top if header_strength(row[1], known)[0] == most]
    start, header = max(candidates, key=lambda row: header_strength(row[1], known))
    names = ["" if is_blank(cell) else plain_key(cell) for cell in header]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise ValueError(f"row {start} has two columns called {name!r}. Rename one")
    if any(not is_blank(cell) for _, cells in top[: start - 1] for cell in cells):
        notify(not_read(f"the header is in row {start}, and what stands above it is not read"))
    for number, cells in chain(top[start:], numbered):
        if not all(map(is_blank, cells)) and not _repeats(cells, names):
            yield _with_headings(names, cells, f"row {number}", ragged)


def _repeats(cells: Sequence[Any], names: list[str]) -> bool:
    """Return whether a row repeats the header, as in tables that were joined end to end."""
    return all(
        is_blank(cell) if not name else len(str(cell)) < 200 and plain_key(cell) == name
        for cell, name in zip(cells, names, strict=False)
    )


def _with_headings(names: list[str], cells: Sequence[Any], place: str, ragged: bool) -> Row:
    """Return a row with each cell under its heading."""
    if not ragged and not all(map(is_blank, cells[len(names) :])):
        problem = "more cells than the header. Put quotes around text that holds the separator"
        return Row(place, problem=problem)
    if not ragged and len(cells) < len(names) and any("\t" in cell for cell in cells):
        return Row(place, problem='fewer cells than the header. Write a quote in a cell as ""')
    values = dict.fromkeys(filter(None, names)) if ragged else {}
    for number, cell in enumerate(cells):
        if number < len(names) and names[number]:
            values[names[number]] = cell
        elif not is_blank(cell):
            values[f"(column {number + 1})"] = cell
    return Row(place, values, flat=True)
