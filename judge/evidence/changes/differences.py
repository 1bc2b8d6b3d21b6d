"""Walk the base and the work side by side, and find the files that differ."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

from judge.core.files import Change, Gap
from judge.core.notices import Notice, how_judged
from judge.core.submission import Entry, Workspace
from judge.evidence.walk import MAX_FILES, FileRules, TooLargeError, why_not_entered
from judge.evidence.workspaces import raw_bytes

MAX_COMPARED_BYTES = 500_000_000
MAX_COMPARED_FILES = 1_000_000

_BOTH = {True, False}

EntryPair = tuple[Entry | None, Entry | None]
"""(entry in the base, entry in the work) for one path. A side that lacks the path is None."""


@runtime_checkable
class _GitBase(Protocol):
    """A base that is kept in git, described here so that dulwich need not be imported."""

    def holds(self, file: Entry, data: bytes) -> bool:
        """Return whether the file's content is `data`."""

    def close(self) -> None:
        """Close the repository."""


@contextmanager
def closing_base(base: Workspace | None) -> Iterator[None]:
    """Close the base's repository, if it has one, when the block ends."""
    try:
        yield
    finally:
        if base is not None and isinstance(base, _GitBase):
            base.close()


@dataclass
class Differences:
    """What differs between the base and the work. Paths are relative to the top of the base."""

    changed: list[EntryPair] = field(default_factory=list)
    unchanged: list[Entry] = field(default_factory=list)
    left_out: list[Gap] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def compare(base: Workspace, work: Workspace, root: Entry | None, rules: FileRules) -> Differences:
    """Find the files that differ. `root` is the folder of `work` that started as `base`."""
    return _Walk(base, work, root, rules).run()


class _Walk:
    """One walk through the base and the work, side by side."""

    def __init__(
        self, base: Workspace, work: Workspace, root: Entry | None, rules: FileRules
    ) -> None:
        self._base, self._work, self._root, self._rules = base, work, root, rules
        self._commit = base if isinstance(base, _GitBase) else None
        self._prefix = root.path + "/" if root else ""
        self._found = Differences()
        self._same: list[tuple[Entry, Entry]] = []

    def run(self) -> Differences:
        found = self._found
        folders = self._match(self._base.entries(), self._in_work(self._root))
        while folders:
            folders += self._enter(*folders.pop())
            if len(found.changed) > MAX_FILES:
                break
            if len(self._same) > MAX_COMPARED_FILES:
                raise TooLargeError(f"more files than the limit of {MAX_COMPARED_FILES:,}")
        self._compare_modes()
        if len(found.changed) > MAX_FILES:
            raise TooLargeError(f"more changed files than the limit of {MAX_FILES:,}")
        return found

    def _in_work(self, folder: Entry | None) -> list[Entry]:
        """List a folder of the work, with paths relative to the top of the base."""
        entries = self._work.entries(folder)
        if not self._prefix:
            return entries
        return [replace(entry, path=entry.path.removeprefix(self._prefix)) for entry in entries]

    def _enter(self, old: Entry | None, new: Entry | None) -> list[EntryPair]:
        """Compare the files in one folder, unless it is skipped, and return its subfolders."""
        folder = old or new
        assert folder is not None
        left_out, after = self._found.left_out, None
        if skipped := why_not_entered(folder, [], self._rules, self._prefix):
            left_out.append(replace(skipped, told="nobody") if folder.name == ".git" else skipped)
            return []
        try:
            after = self._in_work(replace(new, path=self._prefix + new.path)) if new else []
            before = self._base.entries(old) if old else []
        except OSError as error:
            is_submodule = self._commit is not None and after is not None
            if is_submodule and new is None:
                gone = Change(how="deleted")
                left_out.append(
                    Gap(file=folder.path, reason="a submodule", bears_on="named", change=gone)
                )
            elif after or not is_submodule:  # else it was never checked out
                reason = str(error.strerror)
                left_out.append(Gap(file=folder.path + "/", reason=reason, bears_on="any"))
            return []
        if old is None and any(map(self._links_a_worktree, after)):
            reason = "another worktree, which is not compared with the base"
            left_out.append(Gap(file=folder.path + "/", reason=reason, bears_on="any"))
            return []
        # Use the base's listing. Otherwise adding a pyvenv.cfg to tests/ would hide its changes.
        entries, workspace = (before, self._base) if old else (after, self._work)
        skipped = why_not_entered(folder, entries, self._rules, workspace=workspace)
        # In a folder that the base has, each changed file is tested by itself later.
        if not (skipped or old):
            skipped = self._rules.why_skipped(folder.path + "/", [entry.name for entry in after])
        if skipped:
            left_out.append(skipped)
            return []
        return self._match(before, after)

    def _links_a_worktree(self, entry: Entry) -> bool:
        if (entry.name, entry.kind) != (".git", "file") or entry.size > 4_096:
            return False
        return raw_bytes(self._work, entry).strip().split(b"/")[-2:-1] == [b"worktrees"]

    def _match(self, before: list[Entry], after: list[Entry]) -> list[EntryPair]:
        """Match two folders' entries by name, compare the files, and return the subfolders."""
        olds = {(entry.path, entry.kind == "folder"): entry for entry in before}
        news = {(entry.path, entry.kind == "folder"): entry for entry in after}
        folders: list[EntryPair] = []
        for key in sorted(olds.keys() | news.keys()):
            old, new = olds.get(key), news.get(key)
            if key[1]:
                folders.append((old, new))
            elif old and new:
                self._compare(old, new)
            else:
                self._found.changed.append((old, new))
        return folders

    def _compare(self, old: Entry, new: Entry) -> None:
        reason = None
        try:
            if max(old.size, new.size) > MAX_COMPARED_BYTES:
                reason = "over the limit of 500 MB for comparing a file"
            elif self._is_same(old, new):
                self._same.append((old, new))
            else:
                self._found.changed.append((old, new))
        except OSError as error:
            reason = str(error.strerror)
        if reason:
            self._found.left_out.append(Gap(file=new.path, reason=reason, bears_on="any"))

    def _is_same(self, old: Entry, new: Entry) -> bool:
        """Compare two files by content, since times and git's index can be wrong.

        What git changes on checkout does not count: line ends, and the content behind an LFS
        pointer.
        """
        if "special" in (old.kind, new.kind):
            return old.kind == new.kind
        data = raw_bytes(self._work, new)
        if self._commit is None:
            before = raw_bytes(self._base, old)
            return before == data or _with_lf(before) == _with_lf(data)
        if self._commit.holds(old, data) or self._commit.holds(old, _with_lf(data)):
            return True
        before = raw_bytes(self._base, old)
        is_lfs_pointer = before.startswith(b"version https://git-lfs") and len(before) < 1_024
        return is_lfs_pointer and hashlib.sha256(data).hexdigest().encode() in before

    def _compare_modes(self) -> None:
        """Count a changed executable bit as a change, unless a copy seems to have reset the modes.

        A zip file drops every executable bit, and some disks set them all. So modes are ignored if
        several changed and every file now has the same one.
        """
        files = [(old, new) for old, new in self._same if old.kind == new.kind == "file"]
        flipped = {new.path for old, new in files if {old.executable, new.executable} == _BOTH}
        if len(flipped) > 1 and len({new.executable for _, new in files}) == 1:
            reason = "every file has the same mode, as after a copy, so modes are not compared"
            self._found.notices.append(how_judged(reason, "file modes"))
            flipped = set()
        for old, new in self._same:
            if new.path in flipped:
                self._found.changed.append((old, new))
            else:
                self._found.unchanged.append(new)


def _with_lf(data: bytes) -> bytes:
    """Convert CRLF line ends to LF, unless the data is binary."""
    return data if b"\0" in data[:8_000] else data.replace(b"\r\n", b"\n")
