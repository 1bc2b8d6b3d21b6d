"""Read a submission: give each file a role, and a reason to each one left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from judge.core.errors import InputError
from judge.core.files import Contents, File, LeftOut, Role
from judge.core.globs import matcher
from judge.core.submission import Submission
from judge.core.text import digest
from judge.core.workspace import Entry, Workspace
from judge.loading.readers import MAX_FILE_BYTES, RenderedJson, UnreadableError, read, rendered
from judge.loading.transcripts import as_transcript, with_logs_placed

MAX_FILES = 20_000
MAX_SUBMISSION_BYTES = 200_000_000
MAX_IMAGES = 20
MAX_IMAGES_BASE64 = 20_000_000
RESULT_FILES = {"verdicts.jsonl", "summary.json"}

_REFERENCE_NOTE = "a good answer to compare with, not by the agent. It earns no credit"
_TOOL_FOLDERS = {
    *(".git", ".hg", ".svn", "node_modules", ".venv", "__pycache__", "__MACOSX"),
    *(".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".ipynb_checkpoints"),
}
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".git"}
_EARLIER_GRADES = re.compile(
    r"(?i)(.*[-_. ])?grading\.json|eval_metadata\.json|_replay\.jsonl|_labels\.csv|_judge"
)
_SECRET = re.compile(
    r"(?i)\.env(?!.*\.(example|sample|template|dist)$)(\..*)?|.+\.(pem|key|p12|pfx)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|\.netrc|\.pypirc|\.git-credentials|credentials(\.json)?"
)


class RefusedError(Exception):
    """The submission as a whole can't be read, so its verdicts are errors with this message."""


class TooLargeError(Exception):
    """A workspace is past a limit."""


@dataclass(frozen=True, kw_only=True)
class FileRules:
    ignore: tuple[str, ...] = ()
    allow_secrets: tuple[str, ...] = ()
    transcripts: tuple[str, ...] = ()
    images: bool = True


def read_submission(submission: Submission, rules: FileRules) -> Contents:
    """The agent's files, after those that it was given and before the reference."""
    assert submission.files is not None
    if submission.failure:
        raise RefusedError(submission.failure)
    try:
        own = read_workspace(
            submission.files, rules, outputs_only=submission.outputs_only, find_logs=True
        )
    except TooLargeError as error:
        raise RefusedError(
            f"The submission has {error}. Leave some out with `ignore:` in the config."
        ) from None
    contents = _with_references(
        with_logs_placed(_with_inputs(own, submission.rubric.inputs)), submission.rubric.references
    )
    contents = replace(contents, left_out=contents.left_out + submission.left_out)
    work_digest = digest(*(file.digest for file in contents.work))
    return replace(_within_image_limits(contents, rules), work_digest=work_digest)


def read_workspace(
    workspace: Workspace, rules: FileRules, *, outputs_only: bool = False, find_logs: bool = False
) -> Contents:
    entries = []
    for entry in _walk(workspace, rules):
        entries.append(entry)
        if len(entries) > MAX_FILES:
            raise TooLargeError(f"more files than the limit of {MAX_FILES:,}")
    files, left_out, size = [], [], 0
    alone = sum(isinstance(e, Entry) and e.name not in _SYSTEM_FILES for e in entries) == 1
    reader = _Reader(workspace, rules, outputs_only, find_logs, alone)
    for entry in entries:
        found = entry if isinstance(entry, LeftOut) else reader.read(entry)
        if isinstance(found, LeftOut):
            left_out.append(found)
        else:
            files.append(found)
            size += len(found.image.base64) if found.image else found.size
        if size > MAX_SUBMISSION_BYTES:
            raise TooLargeError("more text and images than the limit of 200 MB")
    return Contents(
        files=tuple(sorted(files, key=lambda file: file.path)),
        left_out=tuple(sorted(left_out, key=lambda item: item.file)),
    )


def read_reference(workspace: Workspace, rules: FileRules) -> tuple[File, ...]:
    try:
        contents = read_workspace(workspace, rules)
    except TooLargeError as error:
        raise InputError(f"the reference has {error}. Shorten it") from None
    for item in contents.left_out:
        if item.is_work:
            raise InputError(f"the reference {item.file} can't be shown: {item.reason}")
    return tuple(replace(f, role="reference", note=_REFERENCE_NOTE) for f in contents.files)


def _walk(workspace: Workspace, rules: FileRules) -> Iterator[Entry | LeftOut]:
    folders: list[Entry | None] = [None]
    while folders:
        folder = folders.pop()
        name = folder.path + "/" if folder else "./"
        try:
            entries, failure = workspace.entries(folder), None
        except OSError as error:
            entries, failure = [], LeftOut(file=name, reason=str(error.strerror), kind="unseen")
        if left_out := (folder and _why_not_entered(folder, entries, rules)) or failure:
            yield left_out
            continue
        for entry in entries:
            if entry.kind != "folder":
                yield entry
            elif entry.name in _TOOL_FOLDERS:
                yield LeftOut(file=entry.path + "/", reason="a tool's own folder")
            else:
                folders.append(entry)


def _why_not_entered(folder: Entry, entries: list[Entry], rules: FileRules) -> LeftOut | None:
    name, held = folder.path + "/", {entry.name for entry in entries}
    if folder.name == "_judge" or held >= RESULT_FILES:
        return LeftOut(file=name, reason="earlier grades", kind="hidden")
    if "pyvenv.cfg" in held or "conda-meta" in held:
        return LeftOut(file=name, reason="a tool's own folder")
    if rules.ignore and matcher(rules.ignore)(name):
        return LeftOut(file=name, reason="ignored by the config")
    return None


@dataclass(frozen=True)
class _Reader:
    workspace: Workspace
    rules: FileRules
    outputs_only: bool
    find_logs: bool
    alone: bool
    """The workspace has one file."""

    def read(self, entry: Entry) -> File | LeftOut:
        name, role = entry.path, self._role(entry)
        if _EARLIER_GRADES.fullmatch(entry.name):
            return LeftOut(file=name, reason="earlier grades or criteria", kind="hidden")
        if entry.name in _SYSTEM_FILES:
            return LeftOut(file=name, reason="a tool's own file", kind="hidden")
        if self.outputs_only and role == "output" and not name.startswith("outputs/"):
            found = self._allowed(entry, role)
            if isinstance(found, File) and found.log:
                return found
            return LeftOut(file=name, reason="outside outputs/", kind="hidden")
        return self._allowed(entry, role)

    def _allowed(self, entry: Entry, role: Role) -> File | LeftOut:
        name, rules = entry.path, self.rules
        if rules.ignore and matcher(rules.ignore)(name):
            return LeftOut(file=name, reason="ignored by the config")
        if _SECRET.fullmatch(entry.name) and not matcher(rules.allow_secrets)(name):
            return LeftOut(file=name, reason="withheld as a likely secret", kind="withheld")
        remarks: list[str] = []
        try:
            content = read(name, _data(self.workspace, entry), remarks.append)
        except UnreadableError as error:
            kind = "skipped" if role == "input" else error.kind
            return LeftOut(file=name, reason=str(error), kind=kind)
        except OSError as error:
            return LeftOut(file=name, reason=str(error.strerror), kind="unseen")
        if not isinstance(content, str):
            return File(path=name, role=role, image=content)
        named = role == "transcript"
        may_be_log = self.find_logs and role != "input"
        if may_be_log and (log := as_transcript(name, content, named=named, alone=self.alone)):
            return replace(log, remarks=(*remarks, *log.remarks))
        text = rendered(name, content, transcript=named)
        file = File(path=name, role=role, text=str(text), from_json=isinstance(text, RenderedJson))
        return replace(file, remarks=tuple(remarks)) if remarks else file

    def _role(self, entry: Entry) -> Role:
        if entry.path.startswith("inputs/"):
            return "input"
        if entry.name.lower().partition(".")[0] == "transcript":
            return "transcript"
        globs = self.rules.transcripts
        return "transcript" if globs and matcher(globs)(entry.path) else "output"


def _data(workspace: Workspace, entry: Entry) -> bytes | str:
    if entry.kind == "link":
        raise UnreadableError("a symbolic link, which is never followed")
    if entry.kind != "file":
        raise UnreadableError("not a regular file")
    if entry.size > MAX_FILE_BYTES:
        raise UnreadableError("over the limit of 50 MB a file", "unseen")
    return workspace.read(entry)


def _with_references(contents: Contents, references: tuple[File, ...]) -> Contents:
    taken = {file.path for file in contents.files} if references else set()
    files = list(contents.files)
    for file in references:
        while file.path in taken:
            file = replace(file, path=f"reference/{file.path}")
        files.append(file)
    return replace(contents, files=tuple(files))


def _with_inputs(own: Contents, given: tuple[File, ...]) -> Contents:
    """An unchanged copy of an input earns nothing, and an input changed in place is work."""
    if not given:
        return own
    originals = {file.path: file for file in given}
    by_content = {_content(file): file for file in given if file.image or file.text.strip()}
    files = []
    for file in own.files:
        original = by_content.get(_content(file))
        if original is not None and original.path != file.path:
            file = File(path=file.path, role="input", note=f"unchanged copy of {original.path}")
        elif original is not None:
            continue
        elif file.path in originals:
            originals[file.path] = replace(originals[file.path], path=f"given/{file.path}")
            file = replace(file, role="output", note="the agent changed this input")
        files.append(file)
    return replace(own, files=(*originals.values(), *files))


def _content(file: File) -> tuple[str, str]:
    content = file.image.base64 if file.image else file.text.strip()
    # A short text, such as an answer of "42", can equal an input without being its copy.
    return (PurePosixPath(file.path).name if len(content) < 200 else "", content)


def _within_image_limits(contents: Contents, rules: FileRules) -> Contents:
    files, left_out, images, size = [], list(contents.left_out), 0, 0
    for file in contents.files:
        if file.image:
            images, size = images + 1, size + len(file.image.base64)
            if not rules.images:
                reason = "an image, and this judge takes none"
                left_out.append(LeftOut(file=file.path, reason=reason, kind="unreadable"))
                continue
            if images > MAX_IMAGES or size > MAX_IMAGES_BASE64:
                reason = f"past the limit of {MAX_IMAGES} images or 15 MB of them"
                left_out.append(LeftOut(file=file.path, reason=reason, kind="unseen"))
                continue
        files.append(file)
    return Contents(files=tuple(files), left_out=tuple(left_out))
