"""What a check reads: whole files, or of a change, the lines that were added or removed."""

from dataclasses import dataclass, field, replace

from judge.core.change import ADDED, CONTEXT, REMOVED, Change, How, stretches
from judge.core.files import Comparison, Contents, File, LeftOut
from judge.core.globs import is_plain_path, matches_any
from judge.core.rubric import Check, Scope
from judge.core.text import some_of

Changed = tuple[str, Change]


@dataclass(frozen=True)
class Text:
    path: str
    text: str
    line: int | None = 1
    """Where it starts in what the judge is shown; None if that is a diff of it."""
    from_json: bool = False
    new_lines: frozenset[str] | None = None
    """If given, only a heading that is one of these counts."""


@dataclass
class Searched:
    texts: list[Text] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """The files that `exists` finds."""
    unseen: list[LeftOut] = field(default_factory=list)
    has_target: bool = False
    """The files are there, even if none of their lines is to be read."""
    lines: Scope = "all"

    @property
    def where(self) -> str:
        names = some_of(list(dict.fromkeys(text.path for text in self.texts)), 3)
        if self.lines == "all":
            return names
        return f"the {self.lines} lines of {names}" if names else f"any {self.lines} line"


class Chooser:
    def __init__(self, globs: tuple[str, ...], comparison: Comparison | None) -> None:
        self._folder = comparison.folder if comparison else ""
        patches = comparison.patches if comparison else ()
        self.globs = globs
        # A check on the patch's file is on all that the patch does.
        self.patches = [name for name in patches if any(_names_patch(g, name) for g in globs)]

    def __call__(self, path: str | None) -> bool:
        if path is None:
            return False
        if not self.globs or self.patches:
            return True
        return matches_any(self.globs, path, path.removeprefix("outputs/"), self._folder + path)

    def leads_into(self, item: LeftOut) -> bool:
        places = (item.file, self._folder + item.file)
        return any(glob.startswith(places) for glob in self.globs)


def searched(check: Check, scope: Scope, chosen: Chooser, contents: Contents) -> Searched:
    comparison = contents.comparison
    found = Searched(lines=scope if comparison and check.type != "json" else "all")
    for file in contents.work:
        is_default = file.role == "output" and not (comparison and file.from_log)
        if (chosen.globs or is_default) and _is_chosen(file, scope, chosen):
            _add_file(found, file, check, scope)
    for item in _left_out(contents):
        is_folder = item.file.endswith("/")
        if comparison and item.kind == "unseen" and not item.change:
            found.unseen.append(item)  # any file may have changed there
        elif not chosen(item.file):
            if chosen.leads_into(item):
                found.unseen.append(item)
        elif _has_side(item.change, scope):
            is_skipped = comparison and is_folder and not chosen.leads_into(item)
            parent = item.file.rstrip("/").rpartition("/")[0]
            # tests/__pycache__/ is nothing that the agent added to tests/.
            if not (is_skipped and parent and chosen(parent + "/")):
                found.paths.append(item.file)
            only_moved = item.change and not item.change.edited and scope != "all"
            is_read = check.type != "exists" and not (is_skipped or only_moved)
            if is_read and (chosen.globs or _is_text_withheld(item)):
                found.unseen.append(item)
    if comparison:
        _add_unchanged(found, check, scope, chosen, contents)
    return found


def changed(
    check: Check, chosen: Chooser, contents: Contents
) -> tuple[list[Changed], list[LeftOut]]:
    """The matching files, each with what was done to it; and what could hold more of them."""
    found, unseen = list[Changed](), list[LeftOut]()
    items: list[File | LeftOut] = [*contents.files, *_left_out(contents)]
    for item in items:
        path = item.path if isinstance(item, File) else item.file
        if item.change:
            hows = _hows(item.change, chosen(item.change.old_path), chosen(path))
            if not (hows.intersection(check.how) if check.how else hows):
                continue
            if isinstance(item, File) or item.is_work:
                found.append((path, item.change))
            elif chosen.globs:
                unseen.append(item)
        elif isinstance(item, LeftOut) and (item.kind == "unseen" or chosen.leads_into(item)):
            unseen.append(item)
    return found, unseen


def _hows(change: Change, was_chosen: bool, is_chosen: bool) -> set[How]:
    """A file that is renamed out of the chosen ones is deleted from them."""
    if change.how != "renamed":
        return {change.how} if is_chosen else set()
    if was_chosen and is_chosen:
        return {"renamed", "modified"} if change.edited else {"renamed"}
    if was_chosen or is_chosen:
        return {"renamed", "deleted" if was_chosen else "added"}
    return set()


def _names_patch(glob: str, name: str) -> bool:
    is_specific = glob == name or glob.lower().endswith((".patch", ".diff"))
    return is_specific and matches_any((glob,), name)


def _left_out(contents: Contents) -> list[LeftOut]:
    listed = [item for item in contents.left_out if item.is_listed]
    return [item for item in listed if item.change or not item.file.startswith("inputs/")]


def _is_chosen(file: File, scope: Scope, chosen: Chooser) -> bool:
    old_path = file.change.old_path if file.change and scope == "removed" else None
    return chosen(file.path) or chosen(file.saved_as) or chosen(old_path)


def _has_side(change: Change | None, scope: Scope) -> bool:
    if scope == "removed":
        return change is not None and change.how != "added"
    return change is None or change.how != "deleted"


def _add_file(found: Searched, file: File, check: Check, scope: Scope) -> None:
    change, path = file.change, file.path
    if not _has_side(change, scope):
        return
    if not file.from_log and (scope != "removed" or (change and change.how != "modified")):
        found.paths.append(path)
    if file.image:
        return
    found.has_target = True
    if change is None or change.how == "added":
        found.texts.append(Text(path, file.text, from_json=file.from_json))
    elif change.how == "deleted":
        found.texts.append(Text(path, change.deleted_text, line=2))
    elif scope == "all" or check.type == "json":
        if change.whole_text is not None:
            found.texts.append(Text(path, change.whole_text, None, file.from_json))
        elif check.type != "exists":
            found.unseen.append(LeftOut(file=path, reason="the patch holds only a part of it"))
            if check.type != "json":
                found.texts += _parts(file, CONTEXT + ADDED)
    elif check.type == "headings":
        # Whether a line is a heading, or a comment in a block of code, turns on those around it.
        mark = REMOVED if scope == "removed" else ADDED
        lines = frozenset(x.strip() for part in _parts(file, mark) for x in part.text.split("\n"))
        around = _parts(file, CONTEXT + mark)
        if mark == ADDED and change.whole_text is not None:
            around = [Text(path, change.whole_text)]
        found.texts += [replace(part, line=None, new_lines=lines) for part in around]
    else:
        found.texts += _parts(file, REMOVED if scope == "removed" else ADDED)


def _parts(file: File, marks: str) -> list[Text]:
    return [Text(file.path, text, line) for text, line in stretches(file.text, marks)]


def _add_unchanged(
    found: Searched, check: Check, scope: Scope, chosen: Chooser, contents: Contents
) -> None:
    comparison = contents.comparison
    assert comparison is not None
    if check.type == "exists" and chosen.patches:
        found.paths, found.unseen = chosen.patches, []
    elif chosen.patches:
        found.has_target = True
    elif scope == "all" and comparison.unchanged is None:
        named = contents.changed_paths
        if not chosen.globs or not all(is_plain_path(g) and g in named for g in chosen.globs):
            found.unseen.append(LeftOut(file="files outside the patch", reason="give --base"))
    elif scope == "all" and check.type == "exists":
        found.paths += filter(chosen, comparison.unchanged or ())
    elif scope == "all":
        for item in comparison.for_checks:
            if isinstance(item, File) and chosen(item.path):
                found.texts.append(Text(item.path, item.text, from_json=item.from_json))
                found.has_target = True
            elif isinstance(item, LeftOut) and chosen(item.file) and _is_text_withheld(item):
                found.unseen.append(item)
    elif check.type != "json" and not found.has_target:
        # To add no line to a file is an answer, where to hand in no file is not.
        paths = (*contents.changed_paths, *(comparison.unchanged or ()))
        is_unknown = comparison.unchanged is None or scope == "removed"
        found.has_target = is_unknown or any(map(chosen, paths))


def _is_text_withheld(item: LeftOut) -> bool:
    return item.kind in ("unseen", "withheld")
