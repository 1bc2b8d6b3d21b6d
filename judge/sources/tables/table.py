"""Read a table's rows as attempts.

A table is read once to validate it, and once more as its rows are graded. In JSON any row may
bring a new column, so the columns are worked out during the first reading.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from judge.config import Column
from judge.core.errors import InputError
from judge.core.notices import Notice, Notify, not_read
from judge.core.rubric import Rubric
from judge.core.submission import Submission, SubmissionId
from judge.core.text import file_name, some_of, well_formed
from judge.formats import chats
from judge.formats.logs import outages
from judge.formats.plain_data import parse_literal, plain, without_nulls
from judge.rubrics.scenarios import RubricLookup
from judge.sources.attempt import Attempt
from judge.sources.in_memory import as_text, is_blank, make_rubric
from judge.sources.source_reader import (
    Counts,
    InvalidAttempt,
    ReadOptions,
    SourceKind,
    SourceReader,
)
from judge.sources.tables.columns import BlankCells, known_names, map_columns
from judge.sources.tables.rows import Row, rows_in_memory
from judge.sources.tables.table_files import read_rows

LONGEST_TAG = 100
LONGEST_NAME = 300
MOST_PROBLEMS = 200

_LIST_OF_TAGS = re.compile(r"""(?s)\[(["'].{0,2000}["'])?\]""")
_MAY_BE_CHAT = re.compile(
    r"""(?s)\s*(array\()?\[\s*\{\s*(["'](role|content)["']|(?=.*'role':)(?=.*'content':))"""
)
_PRINTED_MESSAGE = re.compile(r"'role': '(user|assistant|system)'")
_ERROR_HEADING = re.compile(r"(?i)(error|exception)([ _.]?(message|msg))?")
_NO_ERROR = re.compile(r"(?i)|false|no|none|null|nan|n/?a|0(\.0)?|-|\[\]|\{\}")

Rows = Callable[[Notify], Iterable[Row]]


class TableReader(SourceReader):
    """Reads a table that has a row for each output."""

    def __init__(
        self, kind: SourceKind, title: str, rows: Rows, near: Path, options: ReadOptions
    ) -> None:
        """`near` is the path from which a folder of rubrics is looked for."""
        super().__init__(options)
        self.kind, self.title, self._rows = kind, title, rows
        self._rubrics = RubricLookup(near, options.settings, options.rules)
        self._is_surveyed = False
        self._can_be_tag: dict[str, bool] = {}
        """For each heading seen so far, whether all of its values are short enough for tags."""
        self._columns: dict[Column, str] = {}
        self._tag_columns: list[str] = []
        self._too_late: set[Column] = set()
        """Columns that would invalidate an earlier row if they first appeared in a later row."""
        self._has_late_column = False
        self._blank_cells = BlankCells()
        self._digests: dict[str, str] = {}
        self._uneven: set[str] = set()
        """Scenarios whose rows differ in their task, rubric or reference."""

    @classmethod
    def of_file(cls, path: Path, options: ReadOptions) -> "TableReader":
        """Return a reader of a table's file."""
        rows = partial(read_rows, path, known_names(options.settings.columns))
        return cls("table", str(path), rows, path, options)

    @classmethod
    def of_rows(cls, table: Any, options: ReadOptions) -> "TableReader":
        """Return a reader of a DataFrame or of mappings, as if saved in the working folder."""
        return cls("memory", "The table", rows_in_memory(table), Path("rows"), options)

    def __iter__(self) -> Iterator[Attempt | InvalidAttempt]:
        for row in self._rows(lambda _: None) if self._is_surveyed else self._survey():
            try:
                yield self._attempt(row)
            except InputError as error:
                yield InvalidAttempt.of(row.place, error)

    def rubric_of(self, attempt: Attempt) -> Rubric:
        """Return the row's own rubric, or look one up if its cell is blank."""
        if is_blank(attempt.rubric):
            return self._rubrics.of(attempt.scenario)
        return make_rubric(attempt.rubric, self.options.rules)

    def check(self, submission: Submission, attempt: Attempt) -> None:
        """Refuse a row if only one of it and its scenario's first row has a task or reference."""
        name, columns = submission.id, self._columns
        if name.trial > 1:
            self._too_late.add("trial")  # the rows without it would all be trial 1
        for column, blank, full in self._blank_cells.mismatches(
            submission, attempt.place, has_scenarios="scenario" in columns
        ):
            self._too_late.add(column)
            if column in columns:
                raise InputError(
                    f"{columns[column]!r} is blank in {blank} but not in {full}, so they would be "
                    "graded differently. Fill it in on every row, and unmerge any merged cells"
                )
        digest = submission.rubric.digest[:16]
        if self._digests.setdefault(name.scenario, digest) != digest:
            self._uneven.add(name.scenario)

    def must_validate_again(self) -> bool:
        """Return whether a column that first appeared in a later row made earlier rows invalid.

        The table is then read a second time to list the invalid rows, instead of to grade them.
        """
        if self._has_late_column:
            self._blank_cells, self._digests, self._uneven = BlankCells(), {}, set()
        return self._has_late_column

    def describe_duplicate(self, name: SubmissionId, first_place: str) -> str:
        return f"{name} is also in {first_place}. Give each its own trial"

    def describe_problems(self, invalid: Sequence[InvalidAttempt]) -> list[str]:
        lines = [
            f"{self.title}, {attempt.place}: {line.removesuffix('.')}."
            for attempt in invalid
            for line in attempt.lines
        ]
        if rest := lines[MOST_PROBLEMS:]:
            lines[MOST_PROBLEMS:] = [f"{self.title}: and {len(rest):,} more."]
        return lines

    def announce(self, counts: Counts) -> None:
        self._announce_scenarios(counts)
        self._announce_columns()

    def on_attempt_added(self) -> None:
        raise InputError(f"{self.title} changed while it was being read. Run the command again.")

    def on_attempts_lost(self) -> None:
        self.on_attempt_added()

    def _survey(self) -> Iterator[Row]:
        """Yield the rows while learning the columns, and refuse a table that lacks a needed one."""
        chosen = self.options.settings.columns
        unreadable: list[str] = []
        column_problems: list[str] = []
        for row in self._rows(lambda x: self._tell(Notice(x.code, f"{x}.", self.title))):
            if row.problem and len(unreadable) < MOST_PROBLEMS:
                unreadable.append(f"{self.title}, {row.place}: {row.problem}.")
            if self._learn_headings(row):
                columns, column_problems = map_columns(self._can_be_tag, chosen)
                if (columns.keys() - self._columns.keys()) & self._too_late:
                    self._has_late_column = True
                self._columns = columns
            yield row
            if not row.problem:
                self._too_late.update(("agent", "scenario", "output"))

        if not self._can_be_tag:
            empty = f"{self.title} has no rows. Add one for each output."
            raise InputError.listing(unreadable or [empty])
        if column_problems:
            raise InputError.listing(f"{self.title}: {problem}." for problem in column_problems)
        if "rubric" not in self._columns and self._rubrics.path is None:
            raise InputError(
                f"{self.title} has no column called 'rubric'. Add one, or use --rubrics."
            )
        self._tag_columns = [name for name in self._other_headings() if self._can_be_tag[name]]
        self._is_surveyed = True

    def _learn_headings(self, row: Row) -> bool:
        """Note which of the row's cells could be tags, and return whether it has a new heading."""
        known = len(self._can_be_tag)
        for name, value in row.cells.items():
            if self._can_be_tag.get(name, True):
                self._can_be_tag[name] = _tag_values(value, row) is not None
        return len(self._can_be_tag) > known

    def _other_headings(self) -> list[str]:
        return [name for name in self._can_be_tag if name not in self._columns.values()]

    def _tell(self, notice: Notice) -> None:
        self.notices.append(notice)
        self.options.listener.warn(str(notice))

    def _announce_scenarios(self, counts: Counts) -> None:
        listener, columns = self.options.listener, self._columns
        agents, scenarios = sorted({agent for agent, _ in counts.trials}), self._digests.keys()
        if self._uneven:
            listener.warn(
                f"Rows of one scenario differ in their task, rubric or reference: "
                f"{some_of(sorted(self._uneven))}. Each is judged by its own."
            )
        for kind, names in (("agents", agents), ("scenarios", scenarios)):
            if alike := _nearly_the_same(names):
                listener.warn(f"These count as different {kind}, though spelled alike: {alike}.")
        if "trial" not in columns and max(counts.trials.values()) > 1:
            listener.note("Rows with the same agent and scenario count as trials, in their order.")
        if "scenario" in columns and len(agents) > 1 and len(scenarios) == counts.submissions:
            listener.warn(
                f"No two rows have the same {columns['scenario']!r}, so the agents can't be "
                "compared. If it only numbers the rows, --columns scenario= pairs them by task."
            )

    def _announce_columns(self) -> None:
        listener = self.options.listener
        mapping = ", ".join(f"{column}={name}" for column, name in self._columns.items())
        listener.note(f"Columns: {mapping}")
        if self._tag_columns:
            listener.note(f"Tags: {some_of(self._tag_columns, 20)}")
        if unused := [name for name in self._other_headings() if name not in self._tag_columns]:
            self._tell(
                not_read(f"Columns not used, being too long for tags: {some_of(unused, 20)}")
            )
        if self._rubrics.used:
            listener.note(f"Rubrics: {self._rubrics}")
        elif self._rubrics.named:
            listener.warn(f"Every row has its own rubric, so {self._rubrics} is not used.")

    def _attempt(self, row: Row) -> Attempt:
        if row.problem:
            raise InputError(row.problem)
        heading = self._columns.get("output", "output")
        if "output" not in self._columns or heading not in row.cells:
            raise InputError(f"it has no {heading!r}. Add it, if only as empty text")
        agent, scenario = self._name(row, "agent") or "agent", self._name(row, "scenario")
        if scenario and not self.options.includes(scenario):
            return Attempt(agent=agent, scenario=scenario)  # it is only counted
        output = _as_files_or_text(self._messages(row, "output"))
        return Attempt(
            agent=agent,
            scenario=scenario,
            failure=self._failure(row),
            output="" if output is None else output,
            task=self._messages(row, "task"),
            reference=_as_files_or_text(self._messages(row, "reference")),
            transcript=self._messages(row, "transcript"),
            rubric=self._cell(row, "rubric"),
            trial=self._trial(row) if "trial" in self._columns else None,
            tags=[tag for name in self._tag_columns for tag in _tags(name, row)],
            place=row.place,
        )

    def _failure(self, row: Row) -> str | None:
        """Return why a row has no result, if it holds an error in place of its output."""
        output = self._cell(row, "output")
        keys = set(without_nulls(output)) if isinstance(output, dict) else set()
        if keys - {"type", "request_id"} == {"error"}:
            reply = as_text(output["error"])  # an API's whole reply, or the agent's own JSON
            return outages.described(reply) if outages.is_from_provider(reply) else None
        if not is_blank(output):
            return None
        has_log = not is_blank(self._cell(row, "transcript"))  # which may hold the answer
        for heading in filter(_ERROR_HEADING.fullmatch, self._other_headings()):
            cell = row.cells.get(heading)
            error = as_text(without_nulls(cell) if isinstance(cell, dict) else cell)
            if _NO_ERROR.fullmatch(error.strip()) or outages.is_own_doing(error):
                continue
            if outages.is_from_provider(error) or not has_log:
                return f"It has no output, and its {heading!r} says: {outages.start_of(error)}."
        return None

    def _cell(self, row: Row, column: Column) -> Any:
        return row.cells.get(self._columns[column]) if column in self._columns else None

    def _messages(self, row: Row, column: Column) -> Any:
        """Return a cell's value, parsed into chat messages if it is a chat serialised as text."""
        value = self._cell(row, column)
        if not (row.flat and isinstance(value, str) and _MAY_BE_CHAT.match(value)):
            return value
        try:
            return chats.as_chat(plain(parse_literal(value))) or value
        except ValueError:
            if _PRINTED_MESSAGE.search(value):
                raise InputError(
                    f"its {self._columns[column]!r} is chat messages as Python prints them, but "
                    "not whole or not plain. Save the table as JSONL or Parquet"
                ) from None
            return value

    def _name(self, row: Row, column: Column) -> str | None:
        if column not in self._columns:
            return None
        value, heading = self._cell(row, column), self._columns[column]
        name = "" if isinstance(value, dict | list) else _as_name(value)
        if not name:
            raise InputError(f"its {heading!r} holds no name for the {column}. Fill it in")
        if len(name) > LONGEST_NAME or "\n" in name:
            raise InputError(
                f"its {heading!r} is too long for the {column}'s name. If that column is something "
                f"else, name another with --columns {column}=NAME, or none with --columns {column}="
            )
        return name

    def _trial(self, row: Row) -> int:
        text = _as_name(self._cell(row, "trial")) or "1"
        if number := re.fullmatch(r"(?i)(?:trial|run)?[-_ ]?(?<!^-)(\d{1,9})(?:[.,]0+)?", text):
            return int(number[1])
        raise InputError(f"the trial {text!r:.40} is not a whole number. Number them from 1")


def _as_name(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # pandas turns 7 into 7.0 next to a NaN
        value = int(value)
    return file_name(well_formed(as_text(value))).strip()


def _nearly_the_same(names: Iterable[str]) -> str:
    """List the pairs of names that differ only in case, spacing or a final full stop."""
    first: dict[str, str] = {}
    pairs = []
    for name in names:
        loose = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if first.setdefault(loose, name) != name:
            pairs.append(f"{first[loose]!r} and {name!r}")
    return some_of(pairs, 3)


def _as_files_or_text(value: Any) -> Any:
    """Convert a dict in a cell to JSON text, unless it is a chat or maps file names to contents."""
    if not isinstance(value, dict) or chats.as_answer(value):
        return value
    named = all(re.search(r"\w\.\w+$|/", str(name)) for name in value)
    files = without_nulls(value)
    are_files = named and all(isinstance(content, str | bytes) for content in files.values())
    return files if are_files else as_text(value)


def _tag_values(value: Any, row: Row) -> list[str] | None:
    """Return a cell's values as tags, or None if it is too long or too deeply nested."""
    if row.flat and isinstance(value, str) and _LIST_OF_TAGS.fullmatch(value):
        with suppress(ValueError):
            value = plain(parse_literal(value))
    values = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list | bytes) for item in values):
        return None
    texts = [_as_name(item) for item in values]
    if any(len(text) > LONGEST_TAG or "\n" in text for text in texts):
        return None
    return [text for text in texts if text]


def _tags(column: str, row: Row) -> list[str]:
    """Return a cell's values as `column:value` tags.

    If the column's name ends in "tags", a value such as `theme:triage` is also a tag by itself.
    """
    tags = []
    for value in _tag_values(row.cells.get(column), row) or ():
        tags.append(f"{column}:{value}")
        if column.endswith("tags") and ":" in value:
            tags.append(value)
    return tags
