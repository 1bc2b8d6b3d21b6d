"""Read and write the results folder, and keep its files consistent with each other."""

import csv
import json
import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TextIO, TypeVar, get_args
from zlib import crc32

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from judge.atomic import FileSet, write_bytes
from judge.core.errors import InputError, StorageError
from judge.core.scoring import Range
from judge.core.submission import SubmissionId
from judge.core.text import plural, some_of
from judge.core.verdict import Verdict
from judge.formats.csv_writer import to_cell
from judge.formats.json_syntax import describe, json_lines
from judge.results.snapshots import Snapshot, line_start, name_of
from judge.results.spool import VERDICT, Spool, VerdictLog, verdict_line
from judge.results.summary import FORMAT, Summary
from judge.results.upgrades import upgrade_quotes, upgrade_verdict

TABLE_HOME_SUFFIX = ".judge"

DEFAULT_FOLDER = "_judge"
EARLIER_FOLDER = "_earlier"
SAMPLE_FOLDER = "_sample"
SCORE_COLUMNS = ["agent", "scenario", "trial", "score", "score_min", "score_max"]

REMEDY = "Run `judge batch` on the whole run to write it again; cached replies are free."

_OVERRULED = b'"overruled":{'

FindingFile = Literal["calibration.json", "audit.json", "choice.json", "themes.json"]
"""The names of the files in which features such as `audit` store their findings."""
Finding = TypeVar("Finding", bound=BaseModel)


def home_of(run: Path) -> Path:
    """Return the folder that holds a run's labels, replay and results.

    That is the run folder itself. For a table such as `rows.csv`, it is `rows.csv.judge/`.
    """
    return run.with_name(run.name + TABLE_HOME_SUFFIX) if run.is_file() else run


class Checksum:
    """A checksum of the judge's verdicts, which depends on neither their order nor any label."""

    def __init__(self) -> None:
        self.verdicts = self._sum = 0

    def add(self, verdict: Verdict) -> None:
        """Add one verdict to the checksum and to the count."""
        own = verdict.overruled or verdict
        place = f"{verdict.agent}\n{verdict.scenario}\n{verdict.trial}\n{verdict.criterion}"
        worth = f"{verdict.max_score + 0.0:.6f} {own.verdict} {own.status} {own.credit or 0:.6f}"
        if verdict.negate or verdict.branches:
            worth += f" {verdict.negate} {[f'{branch.points:.6f}' for branch in verdict.branches]}"
        self._sum += crc32(f"{place}\n{verdict.hash} {worth}".encode(errors="surrogatepass"))
        self.verdicts += 1

    def __str__(self) -> str:
        return f"{self._sum:x}"


class NewerFormatError(InputError):
    """The results were written by a newer version of judge, so they must be left alone."""


class ResultsFolder:
    """The folder that holds a run's summary, verdicts, scores, snapshots and report."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "report.html"
        self._summary, self._verdicts = path / "summary.json", path / "verdicts.jsonl"
        self._snapshots, self._unsampled = path / "submissions.jsonl", path / "unsampled.json"
        self._scores, self._ignore = path / "scores.csv", path / ".gitignore"
        self._files = FileSet(
            [
                self._verdicts,
                self._scores,
                self._snapshots,
                self._unsampled,
                self.report,
                *(path / name for name in get_args(FindingFile)),
                self._ignore,
                self._summary,
            ]
        )
        self._lock = FileLock(path / ".lock")
        self.warnings: list[str] = []
        """Warnings for the user about damage that was found or repaired."""

    def has_results(self) -> bool:
        """Return whether the folder holds results, even damaged ones.

        Unless the folder is named `_judge`, a summary.json alone might be another tool's.
        """
        if self._files.is_half_replaced:
            with self.reading():  # which waits for the writer, or undoes its work
                return self._verdicts.is_file()
        if self.path.name == DEFAULT_FOLDER and self._summary.is_file():
            return True
        return self._verdicts.is_file() and (self._summary.is_file() or self._scores.is_file())

    @property
    def stamp(self) -> object:
        """Return a value that changes whenever anyone writes results here."""
        return [stamp_of(path) for path in (self._summary, self._verdicts)]

    @property
    def snapshots_written(self) -> float:
        """Return when a batch last wrote the snapshots. Reviews and reports don't change them."""
        return self._snapshots.stat().st_mtime

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder for writing, and undo any write that was interrupted.

        Hold the lock from reading the results until their replacement is written.
        """
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except OSError as error:
            raise StorageError(
                f"{self.path} can't be written: {error.strerror}. Choose another folder."
            ) from None
        try:
            if self._files.is_half_replaced:
                self._files.restore()
                self.warnings.append(
                    f"A command was stopped while it replaced the results in {self.path}. They "
                    "have been put back as they were before that command."
                )
            yield
        finally:
            self._lock.release()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keep writers out while reading. This creates no file, and works in a read-only folder."""
        needs_mending = self._files.is_half_replaced
        if os.access(self.path if needs_mending else self._lock.lock_file, os.W_OK):
            with self.locked():
                yield
        elif needs_mending:
            raise InputError(
                f"The results in {self.path} are half replaced: the command that writes them was "
                "stopped, or has not ended. Read a copy that can be written to, which is mended."
            )
        else:
            yield

    def read_summary(self) -> Summary:
        """Read summary.json. Raise `InputError` if it is damaged or in a newer format."""
        try:
            data = json.loads(self._summary.read_bytes())
            if not isinstance(data, dict) or not isinstance(data.get("format"), int):
                raise ValueError("it has no `format` number")
            if data["format"] > FORMAT:
                raise NewerFormatError(
                    f"{self._summary} was written by a newer judge. Upgrade to read it."
                )
            return Summary.model_validate(data)
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{self._summary} can't be read: {_cause(error)}. {REMEDY}") from None

    def read_verdicts(self, summary: Summary) -> VerdictLog:
        """Read verdicts.jsonl. Raise `InputError` unless it matches the summary."""
        log, checksum = VerdictLog(), Checksum()
        for name, lines in groupby(self._verdict_lines(checksum), lambda named: named[0]):
            log.lines[name] = log.lines.get(name, b"") + b"".join(line for _, line in lines)
        if not log:
            raise InputError(f"{self._verdicts} is empty. {REMEDY}")
        expected = sum(summary.verdicts.values())
        if summary.verdicts and checksum.verdicts != expected:
            raise InputError(
                f"{self._verdicts} is damaged: it has {plural(checksum.verdicts, 'verdict')}, and "
                f"summary.json counts {expected:,}. {REMEDY}"
            )
        if summary.checksum not in (None, str(checksum)):
            raise InputError(
                f"{self._verdicts} does not match summary.json: it was edited or damaged, or they "
                f"are from different runs. {REMEDY} To overrule a verdict, use `judge review`."
            )
        with suppress(InputError):  # no score depends on the snapshots
            upgrade_quotes(summary, log, self._snapshot_lines())
        if summary.is_sample:
            with suppress(OSError):
                log.unsampled = self._unsampled.read_bytes()
        return log

    def read_overruled(self) -> Iterator[Verdict]:
        """Yield the stored verdicts that a label overrules, even from damaged results."""
        with suppress(InputError):
            for _, line in _lines(self._verdicts):
                if _OVERRULED in line:
                    with suppress(ValueError):
                        yield VERDICT.validate_json(line)

    def copy_aside(self) -> Path:
        """Copy the results to the `_earlier` subfolder and return it. Call with the lock held."""
        aside = self.path / EARLIER_FOLDER
        for path in (self._verdicts, self._scores, self._snapshots, self._unsampled, self._summary):
            with suppress(FileNotFoundError):
                write_bytes(aside / path.name, path.read_bytes())
        return aside

    def read_snapshots(self, names: Iterable[SubmissionId]) -> Iterator[tuple[SubmissionId, bytes]]:
        """Yield the line of submissions.jsonl for each of these submissions.

        No score depends on these lines, so a missing or damaged one only gives a warning.
        """
        wanted = set(names)
        for line in self._snapshot_lines():
            if (name := name_of(line)) in wanted:
                wanted.remove(name)
                yield name, line + b"\n"
        if wanted:
            self.warnings.append(
                f"{self._snapshots} is missing or damaged, so the report can't show the files of "
                f"{some_of(list(map(str, sorted(wanted))))}. Scores are not affected. {REMEDY}"
            )

    def read_snapshot(self, name: SubmissionId) -> Snapshot | None:
        """Return one submission's snapshot, or None if it is missing or damaged."""
        start = line_start(name)
        lines = (line for line in self._snapshot_lines() if line.startswith(start))
        return next((json.loads(line) for line in lines if name_of(line)), None)

    def read_finding(self, name: FindingFile, kind: type[Finding]) -> Finding | None:
        """Read a feature's file, such as audit.json. Return None if it is missing or unreadable.

        An unreadable file is not an error, because it can be made again.
        """
        try:
            found = kind.model_validate_json((self.path / name).read_bytes().removeprefix(BOM_UTF8))
        except (OSError, ValueError):
            return None
        is_known_format = getattr(found, "format", None) == kind.model_fields["format"].default
        return found if is_known_format else None

    def write_finding(self, name: FindingFile, finding: BaseModel) -> None:
        """Write a feature's file, such as audit.json, replacing any earlier one."""
        with self.locked(), self._files.replacing(), self._files.open(self.path / name) as file:
            file.write(finding.model_dump_json(indent=2) + "\n")

    def write_report(self, report: Callable[[TextIO], None]) -> None:
        """Replace report.html, and leave the other files unchanged."""
        with self.locked(), self._files.replacing(), self._files.open(self.report) as file:
            report(file)

    def write(
        self,
        summary: Summary,
        verdicts: VerdictLog,
        scores: Mapping[SubmissionId, Range | None],
        *,
        passed: Mapping[SubmissionId, bool | None] | None = None,
        snapshots: Spool | None = None,
        report: Callable[[TextIO], None] | None = None,
    ) -> None:
        """Replace the result files, either all of them or none.

        The snapshots and the report are left as they are unless they are given.
        """
        with self.locked():
            with self._files.replacing():
                with self._files.open(self._verdicts) as file:
                    file.buffer.writelines(verdicts.lines.values())
                with self._files.open(self._scores) as file:
                    _write_scores(file, scores, passed)
                if snapshots is not None:
                    with self._files.open(self._snapshots) as file:
                        file.buffer.writelines(snapshots.values())
                if verdicts.unsampled:
                    with self._files.open(self._unsampled) as file:
                        file.buffer.write(verdicts.unsampled)
                if report:
                    with self._files.open(self.report) as file:
                        report(file)
                if self.path.name == DEFAULT_FOLDER and not self._ignore.exists():
                    with self._files.open(self._ignore) as file:
                        file.write("*\n")
                with self._files.open(self._summary) as file:
                    file.write(summary.model_dump_json(indent=2) + "\n")
            if not verdicts.unsampled:
                with suppress(OSError):  # a leftover file is harmless: it is read only for a sample
                    self._unsampled.unlink()

    def _verdict_lines(self, checksum: Checksum) -> Iterator[tuple[SubmissionId, bytes]]:
        """Yield (submission, line) from verdicts.jsonl, upgraded, and add each to the checksum."""
        for number, line in _lines(self._verdicts):
            try:
                stored = VERDICT.validate_json(line)
            except ValueError as error:
                raise InputError(
                    f"{self._verdicts}, line {number}: {_cause(error)}. {REMEDY}"
                ) from None
            checksum.add(stored)
            verdict = upgrade_verdict(stored)
            # A line that needs no upgrade is kept as it is, with any fields that we don't know.
            yield verdict.submission, line + b"\n" if verdict is stored else verdict_line(verdict)

    def _snapshot_lines(self) -> Iterator[bytes]:
        if self._snapshots.is_file():
            yield from (line for _, line in _lines(self._snapshots))


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with path.open("rb") as file:
            yield from json_lines(file)
    except OSError as error:
        raise InputError(f"{path} can't be read: {_cause(error)}. {REMEDY}") from None


def stamp_of(path: Path) -> object:
    """Return a value that changes whenever a file is written, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    """Return a verdict as the dictionary that its line in verdicts.jsonl holds."""
    fields: dict[str, Any] = VERDICT.dump_python(verdict, mode="json")
    return fields


def _write_scores(
    file: TextIO,
    scores: Mapping[SubmissionId, Range | None],
    passed: Mapping[SubmissionId, bool | None] | None,
) -> None:
    rows = csv.writer(file, lineterminator="\n")
    rows.writerow([*SCORE_COLUMNS, "passed"] if passed else SCORE_COLUMNS)
    for name, found in scores.items():
        agent, scenario, trial = name
        figures = (found.sure, found.low, found.high) if found else (None, None, None)
        rows.writerow(
            [
                to_cell(agent),
                to_cell(scenario),
                trial,
                *figures,
                *([passed[name]] if passed else []),
            ]
        )


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return str(error.strerror)
    return describe(error)[0] if isinstance(error, ValidationError) else str(error)
