"""Distinguish the files that the agent was given from the files that it made."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from judge.core.files import Contents, File, Gap
from judge.core.notices import Code, Notice, how_judged
from judge.core.submission import Entry, Submission, Workspace
from judge.core.text import digest
from judge.evidence.key_files import is_secret
from judge.evidence.walk import FileRules, walk
from judge.evidence.workspaces import content_hash, hash_of_file
from judge.formats.file_text import MAX_FILE_BYTES

UNCHECKED = Notice(
    Code.INPUTS_UNCHECKED,
    "inputs/ is taken as given and earns no credit; the rubric has none to compare it with",
    "inputs/",
)


def with_inputs(own: Contents, given: tuple[File, ...], submission: Submission) -> Contents:
    """Add the rubric's inputs to the contents, and compare the agent's files with them.

    An unchanged copy of an input earns nothing. An input that was changed or added is work.
    """
    folder = submission.rubric.inputs_folder
    knows_all_inputs = folder is not None or submission.given is not None
    if not given and submission.given is None:
        return _taken_as_given(own)
    originals = {file.path: file for file in given}
    by_content = {_copy_key(file): file for file in given if file.image or file.text.strip()}
    files = []
    for file in own.files:
        original = None if file.is_diff else by_content.get(_copy_key(file))
        if original is not None and original.path != file.path:
            note = f"unchanged copy of {original.path}"
            file = File(path=file.path, role="input", note=note, change=file.change)
        elif original is not None:
            continue
        elif file.path in originals:
            originals[file.path] = replace(originals[file.path], path=f"given/{file.path}")
            file = replace(file, role="output", note="the agent changed this input")
        elif file.role == "input" and knows_all_inputs:
            remark = "not among the rubric's inputs, so counted as the agent's work"
            file = replace(file, role="output").noting(how_judged(remark))
        files.append(file)
    left_out = own.left_out
    if folder or not knows_all_inputs:
        left_out = tuple(_as_input_if_copy(item, submission) for item in left_out)
    if any(file.role == "input" and not file.note for file in files):
        own = own.noting(UNCHECKED)
    return replace(own, files=(*originals.values(), *files), left_out=left_out)


def with_copies_named(contents: Contents, untouched: Collection[str]) -> Contents:
    """List the untouched files outside `inputs/` as copies, without their text.

    A file that a task embeds is given to the agent under its own name, and the judge already sees
    it under `inputs/`.
    """
    copies = (
        File(path=path, role="input", note=f"unchanged copy of inputs/{path}")
        for path in sorted(untouched)
        if not path.startswith("inputs/")
    )
    return replace(contents, files=(*contents.files, *copies))


def _taken_as_given(own: Contents) -> Contents:
    """Treat everything in `inputs/` as given, since there is nothing to compare it with."""
    left_out = [_as_input(item) if _is_in_inputs(item) else item for item in own.left_out]
    if any(file.role == "input" for file in own.files):
        own = own.noting(UNCHECKED)
    return replace(own, left_out=tuple(left_out))


def _as_input_if_copy(item: Gap, submission: Submission) -> Gap:
    """Mark a file's gap as an input if the file's bytes match one of the rubric's inputs.

    If the bytes can't be compared, a file in `inputs/` counts as an input.
    """
    if not item.is_work or (item.change and item.change.how != "added"):
        return item
    folder = submission.rubric.inputs_folder
    original = folder / item.file.removeprefix("inputs/") if folder else None
    if original is None or not original.is_file():
        return _as_input(item) if _is_in_inputs(item) and not folder else item
    own_hash = item.digest or _hash_if_too_large(item.file, submission.files)
    if not own_hash:
        return _as_input(item) if _is_in_inputs(item) else item
    return _as_input(item) if hash_of_file(original) == own_hash else item


def _hash_if_too_large(path: str, workspace: Workspace | None) -> str:
    """Return the hash of the file at `path` if it was too large to be read, or else ""."""
    if workspace is None:
        return ""
    large = (e for e in _files(workspace) if e.path == path and e.size > MAX_FILE_BYTES)
    return next((content_hash(workspace, entry) for entry in large), "")


def _is_in_inputs(item: Gap) -> bool:
    return item.file.startswith("inputs/") and not item.change


def _as_input(item: Gap) -> Gap:
    return replace(item, bears_on="nothing", origin="given")


def _copy_key(file: File) -> tuple[object, ...]:
    """Return a key that is equal for two files if one is a copy of the other."""
    content = file.image.base64 if file.image else file.text.strip()
    if file.unmasked_digest or is_secret(PurePosixPath(file.path).name):  # masks hide differences
        content = file.unmasked_digest or digest(content)
    # A short text, such as an answer of "42", can equal an input without being its copy.
    return (PurePosixPath(file.path).name if len(content) < 200 else "", content, file.pictures)


def fingerprints(workspace: Workspace) -> dict[str, str]:
    """Return a fingerprint of each file in a workspace, by path."""
    return {entry.path: _fingerprint(workspace, entry) for entry in _files(workspace)}


def untouched(workspace: Workspace, given: Mapping[str, str] | None) -> frozenset[str]:
    """Return the paths of the given files that the agent has not changed."""
    if not given:
        return frozenset()
    kept = (entry for entry in _files(workspace) if entry.path in given)
    marks = {entry.path: _fingerprint(workspace, entry) for entry in kept}
    return frozenset(path for path, mark in marks.items() if given[path] in (mark, by_size(mark)))


def by_size(fingerprint: str) -> str:
    """Convert a fingerprint to version 0.2's format, in which a file over 50 MB has only a size."""
    return fingerprint.partition(", ")[0]


def _files(workspace: Workspace) -> Iterator[Entry]:
    return (entry for entry in walk(workspace, FileRules()) if isinstance(entry, Entry))


def _fingerprint(workspace: Workspace, entry: Entry) -> str:
    if entry.kind == "special":
        return f"{entry.size} bytes"
    try:
        content = content_hash(workspace, entry)[:16]
    except OSError:
        return "unreadable"
    if entry.size > MAX_FILE_BYTES:
        return f"{entry.size} bytes, {content}"
    return f"{content} executable" if entry.executable else content
