"""Keep each submission's records in a temporary file, since a run's may not fit in memory."""

import tempfile
import threading
import weakref
from collections.abc import Iterator, MutableMapping

from pydantic import TypeAdapter

from judge.core.errors import StorageError
from judge.core.submission import SubmissionId
from judge.core.verdict import Verdict

BYTES_IN_MEMORY = 2_000_000
_LENGTH_BYTES = 8

VERDICT = TypeAdapter(Verdict)


def verdict_line(verdict: Verdict) -> bytes:
    """Encode a verdict as a line of verdicts.jsonl."""
    line = VERDICT.dump_json(verdict)
    if not line.isascii():
        for character in "\x85\u2028\u2029":  # some readers split lines at these too
            line = line.replace(character.encode(), b"\\u%04x" % ord(character))
    return line + b"\n"


class Spool(MutableMapping[SubmissionId, bytes]):
    """A mapping from submissions to bytes, which moves to disk as it grows. Keys are sorted."""

    def __init__(self, held: dict[SubmissionId, bytes] | None = None) -> None:
        self._file = tempfile.SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: dict[SubmissionId, int] = {}
        """Each record's offset in the file. Lengths are kept in the file, to halve this index."""
        self._lock = threading.Lock()
        self.update(held or {})

    def __setitem__(self, name: SubmissionId, data: bytes) -> None:
        with self._lock:
            try:
                start = self._file.seek(0, 2)
                self._file.write(len(data).to_bytes(_LENGTH_BYTES) + data)
                self._file.flush()
            except OSError as error:
                raise StorageError(
                    f"A temporary file can't be written: {error.strerror}. Free some disk space "
                    "and run again; replies so far are cached, and earlier results are unchanged."
                ) from None
            self._starts[name] = start

    def __getitem__(self, name: SubmissionId) -> bytes:
        start = self._starts[name]
        with self._lock:
            self._file.seek(start)
            return self._file.read(int.from_bytes(self._file.read(_LENGTH_BYTES)))

    def __delitem__(self, name: SubmissionId) -> None:
        del self._starts[name]

    def __contains__(self, name: object) -> bool:
        return name in self._starts

    def __iter__(self) -> Iterator[SubmissionId]:
        return iter(sorted(self._starts))

    def __len__(self) -> int:
        return len(self._starts)

    def __reduce__(self) -> tuple[type["Spool"], tuple[dict[SubmissionId, bytes]]]:
        return Spool, (dict(self),)


class VerdictLog(MutableMapping[SubmissionId, list[Verdict]]):
    """A mapping from submissions to their verdicts, which are parsed only when asked for."""

    def __init__(self) -> None:
        self.lines = Spool()
        """Each submission's lines, as they are written to verdicts.jsonl."""
        self.unsampled = b""
        """For a sample, the content of unsampled.json. It is parsed only if a label needs it."""

    def __setitem__(self, name: SubmissionId, verdicts: list[Verdict]) -> None:
        self.lines[name] = b"".join(map(verdict_line, verdicts))

    def __getitem__(self, name: SubmissionId) -> list[Verdict]:
        return [VERDICT.validate_json(line) for line in self.lines[name].splitlines()]

    def __delitem__(self, name: SubmissionId) -> None:
        del self.lines[name]

    def __contains__(self, name: object) -> bool:
        return name in self.lines

    def __iter__(self) -> Iterator[SubmissionId]:
        return iter(self.lines)

    def __len__(self) -> int:
        return len(self.lines)
