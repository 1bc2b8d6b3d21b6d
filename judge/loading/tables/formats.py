"""Read each kind of table file, a row at a time where its format allows."""

import csv
import json
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from judge.core.errors import InputError
from judge.core.syntax import unique_keys
from judge.core.text import encoding_of
from judge.loading.readers import MAX_FILE_BYTES
from judge.loading.tables.rows import (
    MOST_TITLE_ROWS,
    Notify,
    Row,
    from_grid,
    from_record,
    from_records,
    header_strength,
)
from judge.loading.tables.workbooks import read_workbook

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet")
MAX_JSON_BYTES = 200_000_000
SAMPLE_BYTES = 4_000_000
PARQUET_ROWS_AT_ONCE = 64

_SEPARATORS = ",;\t|"


def read_rows(path: Path, known: Collection[str], notify: Notify) -> Iterator[Row]:
    """`known` are the names by which a header is recognised."""
    try:
        match path.suffix.lower():
            case ".jsonl" | ".ndjson":
                yield from _json_lines(path)
            case ".json":
                yield from _json(path, notify)
            case ".xlsx":
                yield from read_workbook(path, known, notify)
            case ".parquet":
                yield from _parquet(path)
            case _:
                yield from _separated(path, known, notify)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
    except UnicodeError as error:
        raise InputError(f"{path}: its encoding is unclear: {error}. Save it as UTF-8.") from None
    except (ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {error}.") from None


def _open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        start = bytearray(file.read(SAMPLE_BYTES))
        while not start[-2:].isascii() and (more := file.read(4)):  # end on a whole character
            start += more
    encoding = encoding_of(bytes(start))
    if encoding is None:
        raise ValueError(f"not a text file. Save it again as {path.suffix}, or correct its name")
    return path.open(encoding=encoding)


def _json_lines(path: Path) -> Iterator[Row]:
    with _open_text(path) as file:
        for number, line in enumerate(file, 1):
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            try:
                yield from_record(f"line {number}", _parsed(line))
            except json.JSONDecodeError as error:
                cause = f"not valid JSON at column {error.colno}: {error.msg}"
                yield Row(f"line {number}", problem=f"{cause}. Keep each row whole on one line")
            except ValueError as error:
                yield Row(f"line {number}", problem=str(error))


def _json(path: Path, notify: Notify) -> Iterator[Row]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ValueError("larger than the limit of 200 MB for JSON. Save it as JSONL")
    with _open_text(path) as file:
        try:
            document = _parsed(file.read())
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":  # as Hugging Face's to_json writes it
                return _json_lines(path)
            raise ValueError(
                f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
                "Check the commas, quotes and brackets there"
            ) from None
    return from_records(_records_in(document, notify))


def _records_in(document: Any, notify: Notify) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise ValueError("not a table. Save it as a list with an object for each row")
    values = list(document.values())
    if values and all(isinstance(v, dict) and v and all(map(str.isdecimal, v)) for v in values):
        # By columns, as pandas saves a DataFrame by default.
        rows = dict.fromkeys(row for column in values for row in column)
        return [{name: column.get(row) for name, column in document.items()} for row in rows]
    holders = [key for key in ("rows", "data", "records", "items", "samples") if key in document]
    if not holders and len(document) == 1:
        holders = list(document)
    if len(holders) != 1 or not isinstance(document[holders[0]], list):
        return [document]
    if others := [key for key in document if key != holders[0]]:
        notify(f"the rows are under {holders[0]!r}, so these are not read: {', '.join(others)}")
    records: list[Any] = document[holders[0]]
    return records


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=unique_keys, strict=False)
    except RecursionError:
        raise ValueError("nested too deeply. Flatten it") from None


def _separated(path: Path, known: Collection[str], notify: Notify) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    with _open_text(path) as file:
        lines = [line[:10_000] for line in islice(file, MOST_TITLE_ROWS)]
    header = max(lines, key=lambda line: header_strength(_words(line), known)[0], default="")
    try:
        dialect = csv.Sniffer().sniff(header.replace('"', ""), _SEPARATORS)
    except csv.Error:  # one column
        dialect = csv.excel_tab if path.suffix.lower() == ".tsv" else csv.excel
    with _open_text(path) as file:
        reader = csv.reader(
            file,
            delimiter=dialect.delimiter,
            skipinitialspace=dialect.skipinitialspace,
            strict=True,
        )
        yield from from_grid(_numbering_errors(reader), known, notify)


def _words(line: str) -> list[str]:
    return line.translate(str.maketrans(_SEPARATORS + '"', "\0\0\0\0 ")).split("\0")


def _numbering_errors(reader: Iterator[list[str]]) -> Iterator[list[str]]:
    rows = 0
    try:
        for cells in reader:
            rows += 1
            yield cells
    except csv.Error as error:
        raise ValueError(
            f"row {rows + 1} is not valid CSV: {error}. Close its quotes, and write a quote "
            'inside quotes as ""'
        ) from None


def _parquet(path: Path) -> Iterator[Row]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise ValueError(
            'Parquet needs the parquet extra. In judge\'s folder: pip install ".[parquet]"'
        ) from None
    try:
        with closing(parquet.ParquetFile(path)) as file:
            batches = file.iter_batches(PARQUET_ROWS_AT_ONCE)
            yield from from_records(record for batch in batches for record in batch.to_pylist())
    except ArrowException as error:
        raise ValueError(f"not a readable Parquet file: {error}") from None
