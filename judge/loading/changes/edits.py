"""A file before and after, and how that is shown to a judge."""

from dataclasses import dataclass, replace

from judge.core.change import Change, How
from judge.core.files import File, Gap, Image, LeftOut, Picture
from judge.core.formats import DOCUMENTS, ending_of
from judge.core.text import plural
from judge.loading.changes.diffing import diff, lines_of
from judge.loading.files import FileRules, why_not_read
from judge.loading.readers import Reading, rendered

DELETED_CHARACTERS_SHOWN = 6_000


@dataclass(frozen=True, kw_only=True)
class Version:
    """A file at one time."""

    path: str
    text: str | None = None
    """None where it has none, or where a patch holds only a part."""
    image: Image | None = None
    problem: LeftOut | None = None
    """Why it can't be shown."""
    digest: str = ""
    executable: bool | None = None
    remarks: tuple[str, ...] = ()
    pictures: tuple[Picture, ...] = ()
    gaps: tuple[Gap, ...] = ()

    def reading(self, *, transcript: bool = False) -> Reading:
        plain = Reading(
            text=self.text or "", pictures=self.pictures, gaps=self.gaps, remarks=self.remarks
        )
        return rendered(self.path, plain, transcript=transcript)

    def refusal(self, rules: FileRules, prefix: str) -> LeftOut | None:
        return why_not_read(self.path, rules, prefix, self.text)


@dataclass(frozen=True)
class Edit:
    old: Version | None
    new: Version | None
    hunks: str | None = None
    """From a patch, where the whole texts are not known."""
    note: str = ""
    copy_of: str | None = None
    """The file of the base that an added one only repeats."""


def shown(edit: Edit, rules: FileRules, prefix: str = "") -> File | LeftOut:
    old, new = edit.old, edit.new
    latest = new or old
    assert latest is not None
    path, change = latest.path, _change(edit)
    # A secret stays one under a new name.
    refusal = latest.refusal(rules, prefix) or (old and old.refusal(rules, prefix))
    if problem := refusal or latest.problem:
        kind = problem.kind
        if kind == "unseen" and not change.has_new_content:
            kind = "unreadable"  # there is no new content to miss
        return replace(problem, file=path, kind=kind, change=change)
    if latest.image and not change.has_new_content:
        return LeftOut(
            file=path, reason="an image", kind="unreadable", change=change, textless=True
        )
    if latest.image:
        return File(path=path, role="output", image=latest.image, change=change)
    before = old.reading() if old else Reading()
    if new is None:
        return _deleted(path, before.text)
    after, had = new.reading(), {picture.image for picture in before.pictures}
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
        remarks=(*new.remarks, edit.note) if edit.note else new.remarks,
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
    start = text[:DELETED_CHARACTERS_SHOWN]
    if len(start) < len(text) and "\n" in start:
        start = start[: start.rindex("\n") + 1]
    lines = ["@@ the whole file is deleted @@", *("-" + line for line in lines_of(start))]
    remarks: tuple[str, ...] = ()
    if rest := len(lines_of(text[len(start) :])):
        lines.append(f"@@ and {plural(rest, 'more line')} @@")
        remarks = ("the judge sees only the start of a long deleted file",)
    change = Change(how="deleted", deleted_text=text)
    return File(
        path=path, role="output", text="\n".join(lines) + "\n", change=change, remarks=remarks
    )
