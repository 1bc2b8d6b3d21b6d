"""Read a workspace: give each file a role, and a reason to each one left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from judge.core.errors import InputError
from judge.core.files import Contents, File, LeftOut, Role
from judge.core.globs import matcher, matches_any
from judge.core.rubric import Rubric
from judge.core.workspace import Entry, Workspace
from judge.loading.readers import MAX_FILE_BYTES, RenderedJson, UnreadableError, read, rendered
from judge.loading.transcripts import as_transcript, chats_beside_a_log

MAX_FILES = 20_000
MAX_SUBMISSION_BYTES = 200_000_000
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
    longest_image_side: int = 2_000
    rubric: Rubric | None = None
    """The submission's own, which tells what the agent was asked to make."""


def read_workspace(
    workspace: Workspace, rules: FileRules, *, outputs_only: bool = False, find_logs: bool = False
) -> Contents:
    entries = []
    for entry in walk(workspace, rules):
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
    if chats := chats_beside_a_log(files):
        again = (e for e in entries if isinstance(e, Entry) and e.path in chats)
        plain = (replace(reader, find_logs=False).read(entry) for entry in again)
        as_work = {f.path: f for f in plain if isinstance(f, File) and f.role == "output"}
        files = [as_work.get(file.path, file) for file in files]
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


def walk(workspace: Workspace, rules: FileRules) -> Iterator[Entry | LeftOut]:
    folders: list[Entry | None] = [None]
    while folders:
        folder = folders.pop()
        name = folder.path + "/" if folder else "./"
        try:
            entries, failure = workspace.entries(folder), None
        except OSError as error:
            entries, failure = [], LeftOut(file=name, reason=str(error.strerror), kind="unseen")
        if left_out := (folder and why_not_entered(folder, entries, rules)) or failure:
            yield left_out
            continue
        for entry in entries:
            if entry.kind != "folder":
                yield entry
            elif entry.name in _TOOL_FOLDERS:
                yield LeftOut(file=entry.path + "/", reason="a tool's own folder")
            else:
                folders.append(entry)


def why_not_entered(
    folder: Entry, entries: list[Entry], rules: FileRules, prefix: str = ""
) -> LeftOut | None:
    """`prefix` is the folder that holds the repository, which the user's globs may name or not."""
    name, held = folder.path + "/", {entry.name for entry in entries}
    if folder.name == "_judge" or held >= RESULT_FILES:
        return LeftOut(file=name, reason="earlier grades", kind="hidden")
    if folder.name in _TOOL_FOLDERS or "pyvenv.cfg" in held or "conda-meta" in held:
        return LeftOut(file=name, reason="a tool's own folder")
    if matches_any(rules.ignore, name, prefix + name):
        return LeftOut(file=name, reason="ignored by the config")
    return None


def why_not_read(path: str, rules: FileRules, prefix: str = "") -> LeftOut | None:
    name, paths = path.rpartition("/")[2], (path, prefix + path)
    if _EARLIER_GRADES.fullmatch(name):
        return LeftOut(file=path, reason="earlier grades or criteria", kind="hidden")
    if name in _SYSTEM_FILES:
        return LeftOut(file=path, reason="a tool's own file", kind="hidden")
    if matches_any(rules.ignore, *paths):
        return LeftOut(file=path, reason="ignored by the config")
    if _SECRET.fullmatch(name) and not matches_any(rules.allow_secrets, *paths):
        return LeftOut(file=path, reason="withheld as a likely secret", kind="withheld")
    return None


def read_file(workspace: Workspace, entry: Entry, rules: FileRules) -> File | LeftOut:
    return _Reader(workspace, rules, outputs_only=False, find_logs=False, alone=False).read(entry)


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
        if self.outputs_only and role == "output" and not name.startswith("outputs/"):
            found = self._allowed(entry, role)
            if isinstance(found, File) and found.log:
                return found
            return LeftOut(file=name, reason="outside outputs/", kind="hidden")
        return self._allowed(entry, role)

    def _allowed(self, entry: Entry, role: Role) -> File | LeftOut:
        name = entry.path
        if refusal := why_not_read(name, self.rules):
            return refusal
        remarks: list[str] = []
        try:
            content = read(name, data_of(self.workspace, entry), remarks.append)
        except UnreadableError as error:
            kind = "skipped" if role == "input" else error.kind
            return LeftOut(file=name, reason=str(error), kind=kind)
        except OSError as error:
            return LeftOut(file=name, reason=str(error.strerror), kind="unseen")
        if not isinstance(content, str):
            return File(path=name, role=role, image=content)
        named = role == "transcript"
        may_be_log = self.find_logs and role != "input"
        rubric, alone = self.rules.rubric, self.alone
        if may_be_log and (log := as_transcript(name, content, rubric, named=named, alone=alone)):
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


def data_of(workspace: Workspace, entry: Entry) -> bytes | str:
    if entry.kind == "link":
        raise UnreadableError("a symbolic link, which is never followed")
    if entry.kind != "file":
        raise UnreadableError("not a regular file")
    if entry.size > MAX_FILE_BYTES:
        raise UnreadableError("over the limit of 50 MB a file", "unseen")
    return workspace.read(entry)
