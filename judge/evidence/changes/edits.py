"""Hold a file's old and new versions, find renames, and turn edits into what the judge sees.

Checkouts and patches are both read into a list of `Edit`, and are handled alike after that.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from judge.core.files import (
    WHOLLY_DELETED,
    Change,
    ChangeSet,
    Contents,
    File,
    Gap,
    How,
    Image,
    MissingPart,
    Picture,
)
from judge.core.notices import Notice, how_judged
from judge.core.paths import DOCUMENTS, STORES, ending_of, matches_any
from judge.core.submission import Entry, Submission, Workspace
from judge.core.text import digest, plural
from judge.evidence import walk
from judge.evidence.key_files import with_values_masked
from judge.evidence.walk import WITHHELD, FileRules, why_not_read
from judge.evidence.workspaces import raw_bytes
from judge.formats.file_readers import rendered
from judge.formats.file_text import MAX_FILE_BYTES, FileText, UnreadableError
from judge.formats.unified_diff import diff, lines_of

DELETED_CHARACTERS_SHOWN = 6_000

MOST_FILES_PER_LINE = 20
"""A line found in more deleted files than this suggests no rename. This keeps the search linear."""
CANDIDATES_PER_FILE = 5

_BACKUP_ENDING = re.compile(r"(\.(orig|bak|backup|old|save)|~)$")


@dataclass(frozen=True, kw_only=True)
class Version:
    """A file as it was before, or after, the agent's change."""

    path: str
    text: str | None = None
    """None if the file has no text, or if a patch holds only a part of it."""
    image: Image | None = None
    problem: Gap | None = None
    """Why the file can't be shown, or None if it can."""
    digest: str = ""
    executable: bool | None = None
    notices: tuple[Notice, ...] = ()
    pictures: tuple[Picture, ...] = ()
    gaps: tuple[MissingPart, ...] = ()

    def rendered_text(self, *, transcript: bool = False) -> FileText:
        """Return the file's text as it is rendered for the judge."""
        plain = FileText(
            text=self.text or "", pictures=self.pictures, gaps=self.gaps, notices=self.notices
        )
        return rendered(self.path, plain, transcript=transcript)

    def refusal(self, rules: FileRules, prefix: str) -> Gap | None:
        """Return a gap if the rules withhold this file from the judge."""
        return why_not_read(self.path, rules, prefix, self.text)


@dataclass(frozen=True)
class Edit:
    """A change to one file. `old` is None if it was added, and `new` is None if it was deleted."""

    old: Version | None
    new: Version | None
    hunks: str | None = None
    """The hunks from a patch, if the whole texts are not known."""
    note: str = ""
    copy_of: str | None = None
    """The path of the old file that this added file is a copy of."""


def show_edit(edit: Edit, rules: FileRules, prefix: str = "") -> File | Gap:
    """Return an edit as the judge sees it: a new file, a diff, or a gap if it can't be shown."""
    # Both paths are tested, because a file of secrets is still secret after a rename.
    if not any(v and rules.holds_secrets(v.path, prefix) for v in (edit.old, edit.new)):
        return rules.as_work(_shown(edit, rules, prefix))
    masked = replace(edit, old=_masked(edit.old), new=_masked(edit.new, edit.old))
    shown = _shown(masked, rules, prefix)
    if isinstance(shown, File):
        shown = replace(shown, unmasked_digest=digest(((edit.new and edit.new.text) or "").strip()))
    return rules.as_work(shown)


def _masked(version: Version | None, earlier: Version | None = None) -> Version | None:
    """Return a file of secrets with its values masked, or as withheld if that can't be done.

    A patch's hunks can't be masked, since one may start in the middle of a value.
    """
    if version is None:
        return None
    text = version.text
    if text is not None:
        text = with_values_masked(text, earlier.text if earlier else None)
    problem = Gap(file=version.path, reason=WITHHELD, bears_on="any") if text is None else None
    return Version(
        path=version.path,
        text=text,
        problem=problem,
        digest=version.digest,
        executable=version.executable,
    )


def _shown(edit: Edit, rules: FileRules, prefix: str) -> File | Gap:
    old, new = edit.old, edit.new
    latest = new or old
    assert latest is not None
    path, change = latest.path, _change(edit)
    refusal = latest.refusal(rules, prefix) or (old and old.refusal(rules, prefix))
    if problem := refusal or latest.problem:
        if problem.bears_on == "any" and not change.has_new_content:
            problem = replace(problem, bears_on="named")  # there is no new content to miss
        return replace(problem, file=path, change=change)
    if latest.image and not change.has_new_content:
        return Gap(file=path, reason="an image", bears_on="named", change=change, textless=True)
    if latest.image:
        return File(path=path, role="output", image=latest.image, change=change)
    before = old.rendered_text() if old else FileText()
    if new is None:
        return _deleted(path, before.text)
    after, had = new.rendered_text(), {picture.image for picture in before.pictures}
    if edit.copy_of:
        change = replace(change, is_copy=True, whole_text=after.text)
        note = f"a copy of {edit.copy_of}"
        return File(path=path, role="output", note=note, from_json=after.from_json, change=change)
    if old is None:
        text = after.text
    elif edit.hunks is not None:
        text = edit.hunks
    else:
        text = diff(lines_of(before.text), lines_of(after.text))
    return File(
        path=path,
        role="output",
        text=text,
        note=edit.note or _note(edit, change, text),
        notices=(*new.notices, how_judged(edit.note)) if edit.note else new.notices,
        from_json=after.from_json,
        change=replace(change, whole_text=None if new.text is None else after.text),
        pictures=tuple(picture for picture in after.pictures if picture.image not in had),
        gaps=after.gaps if change.has_new_content else (),
    )


def _change(edit: Edit) -> Change:
    old, new = edit.old, edit.new
    if old and new and old.path != new.path:
        edited = bool(edit.hunks) or old.digest != new.digest
        return Change(how="renamed", old_path=old.path, edited=edited)
    how: How = "added" if old is None else "deleted" if new is None else "modified"
    return Change(how=how)


def _note(edit: Edit, change: Change, text: str) -> str:
    """Describe what the diff does not show, such as a change of mode."""
    old, new = edit.old, edit.new
    if old and new and {old.executable, new.executable} == {True, False}:
        return "made executable" if new.executable else "no longer executable"
    if text:
        return ""
    if old is None:
        return "empty"
    if change.edited and ending_of(old.path) in DOCUMENTS:
        return "not in its text"
    return "only in line ends, encoding or metadata" if change.edited else "the same content"


def _deleted(path: str, text: str) -> File:
    """Return a diff that shows the start of a deleted file."""
    start = text[:DELETED_CHARACTERS_SHOWN]
    if len(start) < len(text) and "\n" in start:
        start = start[: start.rindex("\n") + 1]
    lines = [WHOLLY_DELETED, *("-" + line for line in lines_of(start))]
    notices: tuple[Notice, ...] = ()
    if rest := len(lines_of(text[len(start) :])):
        lines.append(f"@@ and {plural(rest, 'more line')} @@")
        notices = (how_judged("the judge sees only the start of a long deleted file"),)
    change = Change(how="deleted", deleted_text=text)
    return File(
        path=path, role="output", text="\n".join(lines) + "\n", change=change, notices=notices
    )


def _pair_renames(edits: list[Edit]) -> list[Edit]:
    """Join each deleted file with an identical or similar added file, as one rename."""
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
    """Yield the old and new paths of files that moved without a change.

    Files that keep their name are paired first. An empty file is paired only if it keeps its name.
    """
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
    """Return (old path, new path) of files that share half or more of their text, best first."""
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


def version_of(workspace: Workspace, entry: Entry, rules: FileRules) -> Version:
    """Read a file as a `Version`. If it can't be read, `problem` says why."""
    version = partial(Version, path=entry.path, executable=entry.executable)
    content_hash = ""
    data: bytes | str = b""
    try:
        if entry.kind == "link":
            content_hash = hashlib.sha256(b"link" + raw_bytes(workspace, entry)).hexdigest()
        data = walk.data_of(workspace, entry)
        # A file in git has no known size until it is read.
        if len(data) > MAX_FILE_BYTES:
            raise UnreadableError("over the limit of 50 MB a file")
        plain = data if isinstance(data, bytes) else data.encode(errors="replace")
        content_hash = hashlib.sha256(plain.replace(b"\r\n", b"\n")).hexdigest()
        content = walk.read_text(entry.path, data, rules)
    except UnreadableError as error:
        return version(problem=error.about(entry.path, data), digest=content_hash)
    except OSError as error:
        return version(problem=Gap(file=entry.path, reason=str(error.strerror), bears_on="any"))
    if content.image:
        return version(image=content.image, digest=content_hash)
    return version(
        text=content.text,
        digest=content_hash,
        notices=content.notices,
        pictures=content.pictures,
        gaps=content.gaps,
    )


def with_renames(edits: list[Edit], rules: FileRules, prefix: str) -> list[Edit]:
    """Find the renames among the edits.

    A file that moves to or from a path that the rules skip counts as deleted or added.
    """

    def is_skipped(version: Version | None) -> bool:
        return bool(version and version.refusal(rules, prefix))

    skipped = [edit for edit in edits if is_skipped(edit.old) or is_skipped(edit.new)]
    others = [edit for edit in edits if not (is_skipped(edit.old) or is_skipped(edit.new))]
    apart = []
    for edit in skipped:
        if edit.old and edit.new and is_skipped(edit.old) != is_skipped(edit.new):
            apart += [Edit(half_of_rename(edit.old), None), Edit(None, half_of_rename(edit.new))]
        else:
            apart.append(edit)
    return _pair_renames(others) + apart


def half_of_rename(version: Version) -> Version:
    """Return one side of a rename, marked as unreadable if the patch does not hold its text."""
    if version.text is not None or version.problem:
        return version
    problem = Gap(file=version.path, reason="a patch does not show it", bears_on="any")
    return replace(version, problem=problem)


def change_set_for(
    submission: Submission,
    paths: Iterable[str],
    read_path: Callable[[str], Version | None],
    rules: FileRules,
    prefix: str,
) -> ChangeSet:
    """Return the `ChangeSet` for these unchanged paths, reading only those that a check needs."""
    wanted = [
        check.files or criterion.files or ("*",)
        for criterion in submission.rubric.criteria
        if (check := criterion.check) and check.reads != "paths"
        if check.scope(criterion.files) == "all"
    ]

    def as_shown(path: str) -> Version | None:
        return _masked(read_path(path)) if rules.holds_secrets(path, prefix) else read_path(path)

    unchanged, size = tuple(paths), 0
    unchanged_files: list[File | Gap] = []
    for path in unchanged:
        if not any(matches_any(globs, path, prefix + path) for globs in wanted):
            continue
        if size > walk.MAX_SUBMISSION_BYTES:
            unchanged_files.append(
                Gap(file=path, reason="past the limit of 200 MB", bears_on="any")
            )
        elif refusal := walk.why_not_read(path, rules, prefix):
            unchanged_files.append(refusal)
        elif (version := as_shown(path)) and version.problem:
            # Most repositories hold some binary data. A text search is not about it, so it must not
            # leave every check open.
            is_data = version.problem.digest and ending_of(path) in {"", *STORES}
            unchanged_files.append(
                replace(version.problem, bears_on="named") if is_data else version.problem
            )
        elif version and version.text is not None:
            file = replace(version.rendered_text().as_file(path, "output"), pictures=())
            unchanged_files.append(file)
            unchanged_files += [
                Gap(file=path, reason=gap.reason, bears_on="any")
                for gap in file.gaps
                if not gap.textless
            ]
            size += len(file.text)
    return ChangeSet(folder=prefix, unchanged=unchanged, unchanged_files=tuple(unchanged_files))


def combine_contents(
    changes: Sequence[File | Gap], beside: Contents, change_set: ChangeSet
) -> Contents:
    """Combine the changed files with the files that lie beside the repository or the patch."""
    shown_files = [item for item in changes if isinstance(item, File)]
    left_out = [item for item in changes if isinstance(item, Gap)]
    taken = {file.path for file in shown_files}
    for file in beside.files:
        while file.path in taken:
            file = replace(file, path=f"beside/{file.path}")
        shown_files.append(file)
    return Contents(
        files=tuple(sorted(shown_files, key=lambda file: file.path)),
        left_out=tuple(sorted((*left_out, *beside.left_out), key=lambda item: item.file)),
        notices=beside.notices,
        change_set=change_set,
    )


def with_copies_marked(
    edits: list[Edit], unchanged: Iterable[str], read: Callable[[str], Version | None]
) -> list[Edit]:
    """Mark added files that only repeat an old file, as `build/lib/app.py` or `app.py.orig` may."""
    namesakes = defaultdict(list)
    for path in unchanged:
        namesakes[_original_name(path)].append(path)
    edited = {
        (_original_name(edit.new.path), version.digest): edit.new.path
        for edit in edits
        if edit.old and edit.new
        for version in (edit.old, edit.new)
    }

    @cache
    def originals(name: str) -> dict[str, str]:
        versions = filter(None, map(read, sorted(namesakes[name], reverse=True)))
        return {version.digest: version.path for version in versions}

    def marked(edit: Edit) -> Edit:
        new = edit.new
        if edit.old or new is None or not (new.text or "").strip():
            return edit
        name = _original_name(new.path)
        original = edited.get((name, new.digest)) or originals(name).get(new.digest)
        return replace(edit, copy_of=original)

    return list(map(marked, edits))


def _original_name(path: str) -> str:
    return _BACKUP_ENDING.sub("", path.rpartition("/")[2])
