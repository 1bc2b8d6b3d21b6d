"""submissions.jsonl: the text that was judged, capped, so that a report needs no run folder."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from judge.core.errors import StorageError
from judge.core.rubric import Rubric
from judge.core.submission import Contents, File, SubmissionId
from judge.core.verdict import Quote, Verdict

FILE_NAME = "submissions.jsonl"
CHARACTERS_PER_FILE = 100_000
CHARACTERS_PER_SUBMISSION = 500_000
FILES_PER_SUBMISSION = 200
CHARACTERS_AROUND_QUOTE = 600

Snapshot = dict[str, Any]


class Snapshots:
    """Gathered in a temporary file, since a run's text may not fit in memory."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets: dict[SubmissionId, int] = {}

    def add(
        self, name: SubmissionId, rubric: Rubric, contents: Contents, verdicts: Iterable[Verdict]
    ) -> None:
        if name not in self._offsets:
            snapshot = {**name._asdict(), **_snapshot(rubric, contents, verdicts)}
            self._append(name, json.dumps(snapshot, ensure_ascii=False).encode() + b"\n")

    def add_earlier(self, folder: Path, names: set[SubmissionId]) -> None:
        for snapshot in read_snapshots(folder) if names else ():
            name = SubmissionId(snapshot["agent"], snapshot["scenario"], snapshot["trial"])
            if name in names:
                self._append(name, json.dumps(snapshot, ensure_ascii=False).encode() + b"\n")

    def lines(self) -> Iterator[str]:
        for name in sorted(self._offsets):
            self._spool.seek(self._offsets[name])
            yield self._spool.readline().decode()

    def close(self) -> None:
        self._spool.close()

    def _append(self, name: SubmissionId, line: bytes) -> None:
        try:
            self._offsets[name] = self._spool.seek(0, 2)
            self._spool.write(line)
            self._spool.flush()
        except OSError as error:
            raise StorageError(
                f"A temporary file can't be written: {error.strerror}. Free some disk space and "
                "run again; the replies so far are cached, and earlier results are unchanged."
            ) from None


def read_snapshots(folder: Path) -> Iterator[Snapshot]:
    """They only illustrate the verdicts, so a missing file or a damaged line is passed over."""
    if not (folder / FILE_NAME).is_file():
        return
    with (folder / FILE_NAME).open("rb") as file:
        for line in file:
            try:
                yield json.loads(line)
            except ValueError:
                continue


def _snapshot(rubric: Rubric, contents: Contents, verdicts: Iterable[Verdict]) -> Snapshot:
    quotes = defaultdict(list)
    for verdict in verdicts:
        for quote in (*verdict.evidence, *(q for vote in verdict.votes for q in vote.evidence)):
            if quote.verified:
                quotes[quote.file].append(quote)
    roles = ("output", "transcript", "input")
    ordered = sorted(contents.files, key=lambda f: (f.path not in quotes, roles.index(f.role)))
    files, room = [], CHARACTERS_PER_SUBMISSION
    for file in ordered[: max(FILES_PER_SUBMISSION, len(quotes))]:
        head = min(CHARACTERS_PER_FILE, max(room, 0))
        room -= min(head, len(file.text))
        files.append(_file(file, head, quotes.get(file.path, [])))
    return {
        "context": rubric.context[:CHARACTERS_PER_FILE],
        "task": rubric.task[:CHARACTERS_PER_FILE],
        "files": files,
        "more_files": len(ordered) - len(files),
    }


def _file(file: File, head: int, quotes: list[Quote]) -> dict[str, Any]:
    """The file's start, and a window around each quote past that."""
    text = file.text
    spans = [[0, min(head, len(text))]]
    for start, end in sorted(_span(text, quote) for quote in quotes) if len(text) > head else ():
        start = max(0, start - CHARACTERS_AROUND_QUOTE)
        end = min(len(text), end + CHARACTERS_AROUND_QUOTE)
        if start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    return {
        "path": file.path,
        "role": file.role,
        "note": "an image" if file.image else file.note,
        "characters": len(text),
        "parts": [
            {"line": text.count("\n", 0, start) + 1, "text": text[start:end]}
            for start, end in spans
            if end > start
        ],
    }


def _span(text: str, quote: Quote) -> tuple[int, int]:
    line_start = 0
    for _ in range((quote.line or 1) - 1):
        line_start = text.find("\n", line_start) + 1
    passage = quote.found or quote.quote
    start = max(line_start, text.find(passage, line_start))
    return start, start + len(passage)
