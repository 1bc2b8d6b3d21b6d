"""The results folder. Whatever reads or writes it goes through here, and through its lock."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock
from pydantic import ValidationError

from judge.atomic import staging, write_text
from judge.core.errors import InputError, StorageError
from judge.core.scoring import Range
from judge.core.submission import SubmissionId
from judge.core.syntax import describe
from judge.core.verdict import Verdict
from judge.store.calibration import FORMAT as CALIBRATION_FORMAT
from judge.store.calibration import Calibration
from judge.store.cells import to_cell
from judge.store.snapshots import Snapshot, line_start, name_of
from judge.store.spool import VERDICT, Spool, VerdictLog
from judge.store.summary import FORMAT, Summary

DEFAULT_FOLDER = "_judge"
SCORE_COLUMNS = ["agent", "scenario", "trial", "score", "score_min", "score_max"]

_REMEDY = "Run `judge batch` on the whole run to write it again; cached replies are free."

WriteReport = Callable[[TextIO, Iterable[Snapshot]], None]


class NewerFormatError(InputError):
    pass


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "report.html"
        self._summary, self._verdicts = path / "summary.json", path / "verdicts.jsonl"
        self._snapshots, self._calibration = path / "submissions.jsonl", path / "calibration.json"
        self._lock = FileLock(path / ".lock")

    @property
    def has_results(self) -> bool:
        return self._summary.is_file() and self._verdicts.is_file()

    @property
    def stamp(self) -> object:
        """Changes when anyone writes results here."""
        return [stamp_of(path) for path in (self._summary, self._verdicts)]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold it from reading what is here to writing what replaces that."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except OSError as error:
            raise StorageError(
                f"{self.path} can't be written: {error.strerror}. Choose another folder."
            ) from None
        try:
            yield
        finally:
            self._lock.release()

    def reading(self) -> AbstractContextManager[object]:
        """Keeps writers out, but needs no right to write, and leaves nothing behind."""
        lock_file = Path(self._lock.lock_file)
        return self.locked() if os.access(lock_file, os.W_OK) else nullcontext()

    def read_summary(self) -> Summary:
        try:
            data = json.loads(self._summary.read_bytes())
            if data["format"] > FORMAT:
                raise NewerFormatError(
                    f"{self._summary} was written by a newer judge. Upgrade to read it."
                )
            return Summary.model_validate(data)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self._summary} can't be read: {_cause(error)}. {_REMEDY}") from None

    def read_verdicts(self) -> VerdictLog:
        log = VerdictLog()
        for name, lines in groupby(self._verdict_lines(), lambda named: named[0]):
            log.lines[name] = log.lines.get(name, b"") + b"".join(line for _, line in lines)
        if not log:
            raise InputError(f"{self._verdicts} is empty. {_REMEDY}")
        return log

    def read_snapshots(self) -> Iterator[tuple[SubmissionId, bytes]]:
        """They only illustrate the verdicts, so a missing file or a damaged line is passed over."""
        for line in self._snapshot_lines():
            if name := name_of(line):
                yield name, line.rstrip() + b"\n"

    def read_snapshot(self, name: SubmissionId) -> Snapshot | None:
        start = line_start(name)
        lines = (line for line in self._snapshot_lines() if line.startswith(start))
        return next((json.loads(line) for line in lines if name_of(line)), None)

    def read_calibration(self) -> Calibration | None:
        """It can be worked out again, so one that can't be read counts as absent."""
        try:
            found = Calibration.model_validate_json(self._calibration.read_bytes())
        except (OSError, ValueError):
            return None
        return found if found.format == CALIBRATION_FORMAT else None

    def write_calibration(self, calibration: Calibration) -> None:
        with self.locked():
            write_text(self._calibration, calibration.model_dump_json(indent=2) + "\n")

    def write(
        self,
        summary: Summary,
        verdicts: VerdictLog,
        scores: Mapping[SubmissionId, Range | None],
        *,
        snapshots: Spool | None = None,
        report: WriteReport | None = None,
    ) -> None:
        """All of the files or none. The snapshots and the report stay unless they are given."""
        with self.locked(), staging() as stage:
            with stage.open(self._verdicts) as file:
                file.buffer.writelines(verdicts.lines.values())
            with stage.open(self.path / "scores.csv") as file:
                _write_scores(file, scores)
            if snapshots is not None:
                with stage.open(self._snapshots) as file:
                    file.buffer.writelines(snapshots.values())
            if report:
                saved = (line for _, line in self.read_snapshots())
                with stage.open(self.report) as file:
                    report(
                        file, map(json.loads, saved if snapshots is None else snapshots.values())
                    )
            if self.path.name == DEFAULT_FOLDER and not (self.path / ".gitignore").exists():
                with stage.open(self.path / ".gitignore") as file:
                    file.write("*\n")
            with stage.open(self._summary) as file:
                file.write(summary.model_dump_json(indent=2) + "\n")

    def _verdict_lines(self) -> Iterator[tuple[SubmissionId, bytes]]:
        number = 0
        try:
            with self._verdicts.open("rb") as file:
                for number, raw in enumerate(file, 1):  # noqa: B007
                    if line := raw.removeprefix(b"\xef\xbb\xbf").strip():
                        yield VERDICT.validate_json(line).submission, line + b"\n"
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self._verdicts}, line {number}: {_cause(error)}. {_REMEDY}"
            ) from None

    def _snapshot_lines(self) -> Iterator[bytes]:
        if self._snapshots.is_file():
            with self._snapshots.open("rb") as file:
                yield from file


def stamp_of(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    fields: dict[str, Any] = VERDICT.dump_python(verdict, mode="json")
    return fields


def _write_scores(file: TextIO, scores: Mapping[SubmissionId, Range | None]) -> None:
    rows = csv.writer(file, lineterminator="\n")
    rows.writerow(SCORE_COLUMNS)
    for (agent, scenario, trial), found in scores.items():
        figures = (found.sure, found.low, found.high) if found else (None, None, None)
        rows.writerow([to_cell(agent), to_cell(scenario), trial, *figures])


def _cause(error: Exception) -> str:
    return describe(error)[0] if isinstance(error, ValidationError) else str(error)
