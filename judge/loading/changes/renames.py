"""Pair a deleted file with an added one that has half of its text or more, as git does."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from judge.loading.changes.edits import Edit, Version

MOST_FILES_PER_LINE = 20
"""A line that more deleted files have suggests none of them, which keeps the search linear."""
CANDIDATES_PER_FILE = 5


def with_renames(edits: list[Edit]) -> list[Edit]:
    deleted = {edit.old.path: edit.old for edit in edits if edit.old and not edit.new}
    added = {edit.new.path: edit.new for edit in edits if edit.new and not edit.old}
    if not (deleted and added):
        return edits
    paired = [edit for edit in edits if edit.old and edit.new]
    for find in (_identical, _similar):
        for old, new in list(find(deleted, added)):
            if old in deleted and new in added:
                paired.append(Edit(deleted.pop(old), added.pop(new)))
    return [
        *paired,
        *(Edit(old, None) for old in deleted.values()),
        *(Edit(None, new) for new in added.values()),
    ]


def _identical(deleted: dict[str, Version], added: dict[str, Version]) -> Iterator[tuple[str, str]]:
    """Those that keep their name first. An empty file must keep it."""
    taken: set[str] = set()
    for by_name in (True, False):
        waiting = defaultdict(list)
        for old in reversed(deleted.values()):
            if old.digest and old.path not in taken and (by_name or old.text != ""):
                waiting[old.digest, _name(old.path) if by_name else ""].append(old.path)
        for new in added.values():
            olds = waiting[new.digest, _name(new.path) if by_name else ""]
            if olds and new.path not in taken:
                taken |= {olds[-1], new.path}
                yield olds.pop(), new.path


def _similar(deleted: dict[str, Version], added: dict[str, Version]) -> list[tuple[str, str]]:
    """The most alike first."""
    old_lines = {path: _lines(old) for path, old in deleted.items()}
    sizes = {path: _size(lines) for path, lines in old_lines.items()}
    holders = defaultdict(list)
    for path, lines in old_lines.items():
        for line in lines:
            holders[line].append(path)
    found = []
    for path, new in added.items():
        lines, votes = _lines(new), Counter[str]()
        for line in lines:
            if len(holders.get(line, ())) <= MOST_FILES_PER_LINE:
                votes.update(holders.get(line, ()))
        for old, _ in votes.most_common(CANDIDATES_PER_FILE):
            share = _size(lines & old_lines[old]) / max(_size(lines), sizes[old])
            if share >= 0.5:
                found.append((-share, _name(old) != _name(path), old, path))
    return [(old, new) for _, _, old, new in sorted(found)]


def _lines(version: Version) -> Counter[str]:
    return Counter(line for line in (version.text or "").split("\n") if line.strip())


def _size(lines: Counter[str]) -> int:
    return sum(len(line) * count for line, count in lines.items())


def _name(path: str) -> str:
    return path.rpartition("/")[2]
