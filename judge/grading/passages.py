"""Cut a large submission's text into passages, rank them, and pack them into parts."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from judge.core.files import File
from judge.core.paths import matcher
from judge.core.rubric import Criterion
from judge.core.text import byte_size
from judge.grading.words import STOP_WORDS, spaced, wording_of, words

PASSAGE_CHARACTERS = 1_200
HEADER_BYTES = 50

_DOCUMENT = re.compile(r"(?i)(outputs/)?[^/]+\.(md|txt|rst|html|pdf|docx|pptx|xlsx|ipynb)")
_BREAKS = ("\n", ". ", " ", "\u3002", "\uff0c")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A stretch of a file's text, from `start` to `end`, that begins on line `line`."""

    file: File
    start: int
    end: int
    line: int

    @classmethod
    def whole(cls, file: File) -> "Excerpt":
        """Make an excerpt of an entire file."""
        return cls(file, 0, len(file.text), 1)

    @property
    def text(self) -> str:
        """The text of the excerpt."""
        return self.file.text[self.start : self.end]

    @property
    def is_whole(self) -> bool:
        """Whether the excerpt covers its entire file."""
        return self.end - self.start == len(self.file.text)


def cost_of(file: File) -> int:
    """Return the bytes that a file takes in a prompt, with its heading."""
    return file.size + len(file.path) + HEADER_BYTES


class Passages:
    """A submission's text, cut at line ends into passages that can be ranked for a criterion."""

    def __init__(self, files: Sequence[File], task: str) -> None:
        self._files = [file for file in files if file.text]
        self._task = task
        self._passages: list[Excerpt] = []
        self._of_file: dict[str, range] = {}
        for file in self._files:
            first = len(self._passages)
            self._passages += _cut(file)
            self._of_file[file.path] = range(first, len(self._passages))
        self._costs = [byte_size(p.text) for p in self._passages]

    def in_order(self, budget: int, *, but: Sequence[File]) -> Iterator[list[Excerpt]]:
        """Yield the text in order, in parts of at most `budget` bytes, skipping files in `but`."""
        skipped = {file.path for file in but}
        numbers = (n for n, p in enumerate(self._passages) if p.file.path not in skipped)
        return self._packed(numbers, budget, overlap=True)

    def best_first(self, criterion: Criterion, budget: int) -> Iterator[list[Excerpt]]:
        """Yield all the text in parts of at most `budget` bytes, the most relevant part first."""
        return self._packed(self._ranked(criterion, budget), budget, overlap=False)

    def best_matches(self, criterion: Criterion, budget: int) -> list[Excerpt]:
        """Return the passages that best match the criterion's words, up to `budget` bytes."""
        scores, matches = self._search(wording_of(criterion)), []
        for number in sorted(scores, key=lambda number: (scores[number], number)):
            budget -= self._cost_alone(number)
            if budget < 0:
                break
            matches.append(self._passages[number])
        return matches

    def _packed(
        self, numbers: Iterable[int], budget: int, *, overlap: bool
    ) -> Iterator[list[Excerpt]]:
        """Pack passages into parts, in the order given.

        With `overlap`, a part that would start in mid-line repeats the passage before it.
        """
        chosen: set[int] = set()
        size = 0
        for number in numbers:
            passage = self._passages[number]
            if chosen and size + self._cost_alone(number) > budget:
                yield self._joined(chosen)
                chosen, size = set(), 0
                mid_line = passage.start > 0 and passage.file.text[passage.start - 1] != "\n"
                if overlap and mid_line and self._cost_alone(number - 1) <= budget / 4:
                    chosen, size = {number - 1}, self._cost_alone(number - 1)
            continues = number - 1 in chosen and passage.start > 0
            chosen.add(number)
            size += self._costs[number] if continues else self._cost_alone(number)
        yield self._joined(chosen)

    def _cost_alone(self, number: int) -> int:
        return self._costs[number] + len(self._passages[number].file.path) + HEADER_BYTES

    def _ranked(self, criterion: Criterion, budget: int) -> list[int]:
        """Return the numbers of all the passages, the most relevant first.

        A file that the criterion names ranks higher, but no file is dropped. A criterion may name
        the inputs and yet be about the report.
        """
        wording = wording_of(criterion)
        scores = self._search(wording)
        own, in_criterion, in_task = matcher(criterion.files), _names(wording), _names(self._task)

        def tier(file: File) -> int:
            if own(file.path):
                return 0
            if file.role == "input":
                return 2 if _is_named(file, in_criterion) else 4
            if _is_named(file, in_criterion) or _is_named(file, in_task):
                return 1
            return 2 if file.role == "output" and _DOCUMENT.fullmatch(file.path) else 3

        tiers = {file.path: tier(file) for file in self._files}
        best = {path: min(scores.get(n, 0) for n in span) for path, span in self._of_file.items()}
        by_score = sorted(range(len(self._passages)), key=lambda number: scores.get(number, 0))

        # The best matches come first, and then the likely deliverables in full, so that a long log
        # can't crowd them out.
        first: list[int] = []
        room = budget * 0.9
        for number in by_score:
            if number not in scores or (first and room - self._costs[number] < budget * 0.75):
                break
            first.append(number)
            room -= self._costs[number] + HEADER_BYTES + len(self._passages[number].file.path)
        for file in sorted(self._files, key=lambda f: (tiers[f.path], best[f.path], f.size)):
            likely = tiers[file.path] < 3 or (file.role == "output" and len(self._files) <= 20)
            if likely and cost_of(file) <= room:
                first += self._of_file[file.path]
                room -= cost_of(file)

        def place(number: int) -> tuple[bool, bool, int]:
            rank = tiers[self._passages[number].file.path]
            return (rank > 0, number not in scores, min(rank, 2) if number in scores else rank)

        return list(dict.fromkeys(first + sorted(by_score, key=place)))

    def _search(self, text: str) -> dict[int, float]:
        """Return the BM25 score of each passage that matches. Lower is better."""
        terms = sorted({word for word in words(text) if len(word) > 1} - STOP_WORDS)[:200]
        if not terms:
            return {}
        query = " OR ".join(f'"{term}"' for term in terms)
        sql = "SELECT rowid, round(bm25(passages), 9) FROM passages WHERE passages MATCH ?"
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(self._index)
            return dict(database.execute(sql, (query,)))

    @cached_property
    def _index(self) -> bytes:
        """The search index, kept as bytes because a connection would need closing."""
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(
                "CREATE VIRTUAL TABLE passages USING fts5(text, content='', tokenize=porter)"
            )
            database.executemany(
                "INSERT INTO passages(rowid, text) VALUES (?, ?)",
                ((n, spaced(f"{p.file.path}\n{p.text}")) for n, p in enumerate(self._passages)),
            )
            database.commit()
            return database.serialize()

    def _joined(self, numbers: set[int]) -> list[Excerpt]:
        return joined([self._passages[number] for number in numbers], self._files)


def joined(excerpts: Iterable[Excerpt], files: Sequence[File]) -> list[Excerpt]:
    """Sort excerpts into the files' order, and merge those that touch or overlap."""
    position = {file.path: number for number, file in enumerate(files)}
    result: list[Excerpt] = []
    for excerpt in sorted(excerpts, key=lambda e: (position[e.file.path], e.start)):
        if result and result[-1].file is excerpt.file and excerpt.start <= result[-1].end:
            last = result.pop()
            excerpt = Excerpt(last.file, last.start, max(last.end, excerpt.end), last.line)
        result.append(excerpt)
    return result


def _cut(file: File) -> Iterator[Excerpt]:
    text, start, line = file.text, 0, 1
    while start < len(text):
        end = min(len(text), start + PASSAGE_CHARACTERS)
        if end < len(text):
            breaks = (text.rfind(mark, start + 200, end) + 1 for mark in _BREAKS)
            end = next(filter(None, breaks), end)
        yield Excerpt(file, start, end, line)
        start, line = end, line + text.count("\n", start, end)


def _names(text: str) -> set[str]:
    found = re.findall(r"[\w./-]+", f"{text} {spaced(text)}".lower())
    return {word.strip(".").rpartition("/")[2] for word in found}


def _is_named(file: File, names: set[str]) -> bool:
    return file.path.rpartition("/")[2].lower().strip(".") in names
