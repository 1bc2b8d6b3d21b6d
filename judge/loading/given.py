"""The files that `judge run` put in an agent's folder, so that none is taken for its work."""

import hashlib
from collections.abc import Iterator, Mapping

from judge.core.workspace import Entry, Workspace
from judge.loading.changes.trees import raw
from judge.loading.files import FileRules, walk
from judge.loading.readers import MAX_FILE_BYTES


def fingerprints(workspace: Workspace) -> dict[str, str]:
    """By path."""
    return {entry.path: _fingerprint(workspace, entry) for entry in _files(workspace)}


def untouched(workspace: Workspace, given: Mapping[str, str] | None) -> frozenset[str]:
    """The paths of the given files that are still as they were."""
    if not given:
        return frozenset()
    kept = (entry for entry in _files(workspace) if entry.path in given)
    return frozenset(e.path for e in kept if _fingerprint(workspace, e) == given[e.path])


def _files(workspace: Workspace) -> Iterator[Entry]:
    return (entry for entry in walk(workspace, FileRules()) if isinstance(entry, Entry))


def _fingerprint(workspace: Workspace, entry: Entry) -> str:
    if entry.kind == "special" or entry.size > MAX_FILE_BYTES:
        return f"{entry.size} bytes"
    try:
        content = hashlib.sha256(raw(workspace, entry)).hexdigest()[:16]
    except OSError:
        return "unreadable"
    return f"{content} executable" if entry.executable else content
