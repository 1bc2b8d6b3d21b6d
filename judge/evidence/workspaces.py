"""The kinds of `Workspace`: a folder, one file, files in memory, and views of other workspaces."""

import hashlib
import os
import stat
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from judge.core.errors import InputError
from judge.core.submission import Entry, Workspace
from judge.core.text import file_name


class FolderWorkspace:
    """A folder on disk. Links inside it are never followed."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """List a folder on disk."""
        prefix, place = (folder.path + "/", folder.source) if folder else ("", self.root)
        with os.scandir(place) as found:
            return [_on_disk(prefix + file_name(item.name), item.path) for item in found]

    def read(self, file: Entry) -> bytes:
        """Read a file's bytes from disk."""
        with open(file.source, "rb") as opened:
            return opened.read()


class FileWorkspace(FolderWorkspace):
    """One file, under the name that the judge is to see."""

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path.parent)
        self._path, self._name = path, name

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """List the one file."""
        return [_on_disk(self._name, str(self._path))]


class MemoryWorkspace:
    """Files held in memory, given as a mapping from path to content."""

    def __init__(self, files: Mapping[str, str | bytes]) -> None:
        self._top: dict[str, Any] = {}
        for name, content in files.items():
            parts = file_name(name).replace("\\", "/").split("/")
            parts = [part for part in parts if part not in ("", ".")]
            if not parts or ".." in parts or name.startswith("/"):
                raise InputError(f"{name!r} is no name for a file. Use one such as src/app.py")
            folder = self._top
            for part in parts[:-1]:
                folder = folder.setdefault(part, {})
                if not isinstance(folder, dict):
                    break
            if not isinstance(folder, dict) or parts[-1] in folder:
                raise InputError(f"the name {name!r} clashes with another file's. Rename one")
            folder[parts[-1]] = content

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """List a folder, as the files' paths imply it."""
        prefix, held = (folder.path + "/", folder.source) if folder else ("", self._top)
        return [
            Entry(path=prefix + name, kind="folder", source=content)
            if isinstance(content, dict)
            else Entry(path=prefix + name, kind="file", size=len(content), source=content)
            for name, content in held.items()
        ]

    def read(self, file: Entry) -> bytes | str:
        """Return a file's content as it was given."""
        content: bytes | str = file.source
        return content


class Overlay:
    """Several workspaces merged into one. A duplicate name gets a number, so no file is hidden."""

    def __init__(self, layers: Sequence[Workspace]) -> None:
        self._layers = layers

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """List the top of every workspace, or a folder of one of them."""
        prefix = folder.path + "/" if folder else ""
        inside = [folder.source] if folder else [(layer, None) for layer in self._layers]
        found: dict[str, Entry] = {}
        for layer, own in inside:
            for entry in layer.entries(own):
                stem, dot, ending = entry.name.partition(".")
                name, number = entry.name, 1
                while name in found:
                    number += 1
                    name = f"{stem}.{number}{dot}{ending}"
                found[name] = replace(entry, path=prefix + name, source=(layer, entry))
        return list(found.values())

    def read(self, file: Entry) -> bytes | str:
        """Read a file from the workspace that holds it."""
        layer: Workspace = file.source[0]
        return layer.read(file.source[1])


class Without:
    """A view of a workspace that hides some paths."""

    def __init__(self, workspace: Workspace, paths: Collection[str]) -> None:
        self._workspace, self._paths = workspace, paths

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """List a folder, leaving out the hidden paths."""
        return [e for e in self._workspace.entries(folder) if e.path not in self._paths]

    def read(self, file: Entry) -> bytes | str:
        """Read a file from the underlying workspace."""
        return self._workspace.read(file)


def raw_bytes(workspace: Workspace, entry: Entry) -> bytes:
    """Return a file's bytes or, for a link, the path that it points to."""
    if entry.target is not None:
        return os.fsencode(entry.target)
    data = workspace.read(entry)
    return data if isinstance(data, bytes) else data.encode(errors="replace")


def content_hash(workspace: Workspace, entry: Entry) -> str:
    """Return the SHA-256 of what `raw_bytes` gives, without holding a file from disk in memory."""
    if entry.kind == "file" and entry.location:
        return hash_of_file(Path(entry.location))
    return hashlib.sha256(raw_bytes(workspace, entry)).hexdigest()


def hash_of_file(path: Path) -> str:
    """Return the SHA-256 of a file of any size."""
    with path.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _on_disk(path: str, location: str) -> Entry:
    try:
        status = os.lstat(location)
        target = os.readlink(location) if stat.S_ISLNK(status.st_mode) else None
    except OSError:
        return Entry(path=path, kind="file", source=location)  # reading it reports the error
    kinds: dict[int, Literal["file", "folder", "link"]] = {
        stat.S_IFREG: "file",
        stat.S_IFDIR: "folder",
        stat.S_IFLNK: "link",
    }
    kind = kinds.get(stat.S_IFMT(status.st_mode))
    return Entry(
        path=path,
        kind=kind or "special",
        size=status.st_size,
        executable=bool(status.st_mode & stat.S_IXUSR) if os.name == "posix" else None,
        target=target,
        location=location,
        source=location,
    )
