"""Tell whether a label or verdict from version 0.2 or earlier is about the current question.

Those versions stored only a `hash` of the criterion's words and of the work as they read it. Work
is read differently now, so a different hash does not prove that the work has changed.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from judge.core.files import Contents, File
from judge.core.paths import matches_any
from judge.core.submission import Entry, Submission, SubmissionId, Workspace
from judge.core.text import digest
from judge.core.verdict import Verdict
from judge.evidence.contents import read_submission
from judge.evidence.walk import FileRules, RefusedError, data_of
from judge.formats.file_readers import read, rendered
from judge.formats.file_text import UnreadableError
from judge.grading.decisions import work_hash
from judge.results.folder import ResultsFolder
from judge.results.merge_results import rubric_mark
from judge.results.snapshots import Snapshot, snapshot_line
from judge.results.spool import VerdictLog
from judge.results.summary import Summary

CHANGED = "changed"
"""Stored as a label's `question` when the question has changed, even if its `hash` has not."""

# These are the names that the old versions skipped or withheld. Do not update them when the current
# rules change.
_SKIPPED = {
    *(".git", ".hg", ".svn", "node_modules", ".venv", "__pycache__", "__MACOSX", ".tox"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".ipynb_checkpoints", "_judge"),
    *(".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", "eval_metadata.json", "grading.json"),
}
_WITHHELD = re.compile(
    r"(?i)\.env(?!.*\.(example|sample|template|dist)$)(\..*)?|.+\.(pem|key|p12|pfx)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|\.netrc|\.pypirc|\.git-credentials|credentials(\.json)?"
)


class _Work(NamedTuple):
    """Facts about one submission, for comparison with what an old version stored."""

    old_digest: str
    """The work's digest as old versions computed it. Only a match with the stored one is proof."""
    is_untouched: bool
    has_same_rubric: bool


class OldQuestions:
    """Maps an old version's `hash` to a `question`, using the earlier results and the run."""

    def __init__(
        self,
        submissions: Iterable[Submission],
        rules: FileRules,
        run: Path,
        folder: ResultsFolder,
        earlier: tuple[Summary, VerdictLog] | None,
    ) -> None:
        self._source, self._rules, self._run, self._folder = submissions, rules, run, folder
        self._summary = earlier[0] if earlier else None
        self._log = earlier[1] if earlier else VerdictLog()
        self._works: dict[SubmissionId, _Work | None] = {}

    def question_for(self, old_hash: str, now: Verdict) -> str:
        """Return the `question` that a hash stood for, `CHANGED`, or the hash if it is unknown."""
        stored = self._log.get(now.submission, [])
        then = next((v for v in stored if (v.key, v.hash) == (now.key, old_hash)), None)
        if then and then.question:
            return then.question
        if old_hash == now.hash and not then:
            return now.question
        if now.submission not in self._works:
            self._works[now.submission] = self._work_of(now.submission)
        if (work := self._works[now.submission]) is None:
            return old_hash
        if then and not (work.has_same_rubric and _has_same_criterion(then, now)):
            return CHANGED
        is_same_work = old_hash in (now.hash, work_hash(now, work.old_digest))
        return now.question if is_same_work or (then and work.is_untouched) else old_hash

    @cached_property
    def _submissions(self) -> dict[SubmissionId, Submission]:
        return {submission.id: submission for submission in self._source}

    def _work_of(self, name: SubmissionId) -> _Work | None:
        if (submission := self._submissions.get(name)) is None or submission.files is None:
            return None
        try:
            contents = read_submission(submission, self._rules)
        except RefusedError:
            return None
        snapshot = self._folder.read_snapshot(name) if name in self._log else None
        old = _as_once_read(submission, contents, self._rules, snapshot)
        old_digest = digest(*(file.digest for file in old))
        # If the files are plain and are read as in old versions, the digest alone decides.
        is_plain = not contents.change_set and not any(map(_is_rendered, old))
        is_in_doubt = not is_plain or old_digest != contents.work_digest or self._run.is_file()
        return _Work(
            old_digest=old_digest,
            is_untouched=is_in_doubt and self._is_untouched(submission.files),
            has_same_rubric=self._has_same_rubric(submission, contents, snapshot),
        )

    def _is_untouched(self, files: Workspace) -> bool:
        """Return whether nothing was written, moved or removed since the results were made."""
        if self._summary is None:
            return False
        try:
            dates = self._summary.dates
            scored = dates[1].timestamp() if dates else self._folder.snapshots_written
            paths = set(_paths_behind(files, self._run))
            if self._run in paths and not self._run.is_file():
                return False  # a folder's dates don't show an edit of a file that is in it
            stats = [os.lstat(path) for path in paths]
        except OSError:
            return False
        return bool(stats) and all(max(s.st_mtime, s.st_ctime) <= scored for s in stats)

    def _has_same_rubric(
        self, submission: Submission, contents: Contents, snapshot: Snapshot | None
    ) -> bool:
        """Return False if the task, context, inputs or reference are known to have changed."""
        marks = self._summary.hashes.rubrics if self._summary else {}
        if not snapshot or marks.get(submission.id.scenario) == rubric_mark(submission.rubric):
            return True
        now = json.loads(snapshot_line(submission, contents, []))
        rubric = submission.rubric
        skipped = {
            f.path for f in (*rubric.inputs, *rubric.references) if _is_rendered(f) or f.image
        }
        return _given(snapshot, skipped) == _given(now, skipped)


def _has_same_criterion(then: Verdict, now: Verdict) -> bool:
    return (
        then.description == now.description
        and then.method in (None, now.method)
        and then.is_fault == now.is_fault
    )


def _given(snapshot: Snapshot, skipped: set[str]) -> tuple[Any, ...]:
    """Return a snapshot's (context, task, input and reference files), omitting `skipped` paths."""
    files = {
        file["path"]: (file["characters"], _start_of(file))
        for file in snapshot["files"]
        if file["role"] == "reference" or file["path"].startswith("inputs/")
        if file["path"] not in skipped and file.get("form") != "image"
    }
    return snapshot["context"], snapshot["task"], files


def _start_of(file: dict[str, Any]) -> str:
    return file["parts"][0]["text"] if file["parts"] else ""


def _is_rendered(file: File) -> bool:
    """Return whether judge generated a file's text, which may then differ between versions."""
    return bool(file.document or file.log or file.from_log or file.from_json or file.change)


def _as_once_read(
    submission: Submission, contents: Contents, rules: FileRules, snapshot: Snapshot | None
) -> list[File]:
    """Return the work as the old versions read it: with litter and thinking, without secrets."""
    assert submission.files is not None
    work = {file.path: file for file in contents.work}
    others = {f.saved_as or f.path for f in contents.files if _is_rendered(f) or not f.is_work}
    for entry in () if contents.change_set else _files_in(submission.files, rules):
        path = entry.path
        if _WITHHELD.fullmatch(entry.name) and not matches_any(rules.allow_secrets, path):
            work.pop(path, None)
            continue
        is_outside = submission.outputs_only and not path.startswith("outputs/")
        is_given = path.startswith("inputs/") or path in (submission.given or ())
        if path in others or (path not in work and (is_outside or is_given)):
            continue
        with suppress(OSError, UnreadableError):
            plain = rendered(path, read(path, data_of(submission.files, entry)))
            work[path] = plain.as_file(path, work[path].role if path in work else "output")
    if any(file.role == "output" and not file.from_log for file in work.values()):
        work = {path: file for path, file in work.items() if not file.from_log}
    for stored in snapshot["files"] if snapshot else ():
        file, text = work.get(stored["path"]), _start_of(stored)
        # Less of a log is shown now, so the texts can't be compared exactly. If the stored text has
        # all of the current words, it is the same log, since another run would have new words.
        if file and (file.log or file.from_log) and file.text and _words(file.text) <= _words(text):
            work[file.path] = replace(file, text=text)
    return [work[path] for path in sorted(work)]


def _words(text: str) -> Counter[str]:
    """Count a log's words, ignoring the markers such as `[user]` that judge puts before events."""
    return Counter(re.findall(r"\w+", re.sub(r"(?m)^\[[^\]\n]*\]", "", text)))


def _files_in(files: Workspace, rules: FileRules) -> Iterator[Entry]:
    for entry in _entries_in(files):
        if entry.kind != "folder" and not matches_any(rules.ignore, entry.path):
            yield entry


def _entries_in(files: Workspace, folder: Entry | None = None) -> Iterator[Entry]:
    entries = files.entries(folder)
    if folder and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
        return
    for entry in entries:
        if entry.name not in _SKIPPED:
            yield entry
            if entry.kind == "folder":
                with suppress(OSError):
                    yield from _entries_in(files, entry)


def _paths_behind(files: Workspace, run: Path) -> Iterator[Path]:
    """Yield the files and folders on disk that a submission is read from."""
    for entry in _entries_in(files):
        while isinstance(entry.source, tuple):  # a view of another workspace
            entry = entry.source[1]
        if isinstance(entry.source, str) and os.path.lexists(entry.source):
            yield Path(entry.source)
            # Deleting a file changes the date of its folder.
            if (parent := Path(entry.source).parent) != run:
                yield parent
        else:  # a cell of a table
            yield run
