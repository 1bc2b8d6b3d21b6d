"""The edits that a patch makes: whole files where the base is known, and else its hunks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from judge.core.files import LeftOut
from judge.core.text import digest
from judge.loading.changes.diffing import UNKNOWN, diff, lines_of
from judge.loading.changes.edits import Edit, Version
from judge.loading.changes.patch_syntax import FilePatch, Hunk, PatchError

MOST_LINES_SEARCHED = 2_000
MOST_UNKNOWN_LINES = 2_000_000

_NO_TEXT = {"120000": "a symbolic link, which is never followed", "160000": "a submodule"}
_SHOWN_FROM_A_FOLDER = re.compile(r"(?i).*\.(png|jpe?g|gif|webp|pdf|docx|xlsx|pptx)")
_MISFIT = "the patch does not apply to the base"
_MISCOUNTED = "the patch miscounts its lines, so git would refuse it"

Lookup = Callable[[str], Version | None]
"""A file in the base."""


@dataclass
class _History:
    """A file through a series of commits."""

    old: str | None
    new: str | None
    steps: list[FilePatch] = field(default_factory=list)


def edits_of(patches: Sequence[FilePatch], base: Lookup | None) -> list[Edit]:
    histories: list[_History] = []
    latest: dict[str | None, _History] = {}
    for patch in patches:
        history = None if patch.is_copy else latest.pop(patch.old or patch.new, None)
        if history is None:
            history = _History(patch.old, patch.new)
            histories.append(history)
        history.new = patch.new
        history.steps.append(patch)
        latest[patch.new or patch.old] = history
    later = [hunk for h in histories if len(h.steps) > 1 for s in h.steps for hunk in s.hunks[-1:]]
    if sum(hunk.start or 0 for hunk in later) > MOST_UNKNOWN_LINES:
        raise PatchError("its commits change files that are too long to follow")
    edits = [_edit(history, base) for history in histories if history.old or history.new]
    return [edit for edit in edits if not _is_undone(edit)]


def _edit(history: _History, base: Lookup | None) -> Edit:
    first, last = history.steps[0], history.steps[-1]
    old = _version(history.old, first.old_mode, history)
    new = _version(history.new, last.new_mode, history)
    note = _MISCOUNTED if any(step.miscounted for step in history.steps) else ""
    if (old and old.problem) or (new and new.problem):
        return _as_copy(Edit(old, new), first)
    lines = None
    if base and old:
        known = base(old.path)
        if known and known.text is not None:
            lines = _applied(history, lines_of(known.text))
        if lines is None and any(step.hunks for step in history.steps):
            note = _MISFIT
    if lines is None and old and new and len(history.steps) == 1:
        return _as_copy(Edit(old, new, _as_written(first.hunks), note), first)
    if lines is None and len(history.steps) == 1:
        before, after = ([x for hunk in first.hunks for x in hunk.side(mark)] for mark in "-+")
        lines = before, after
    if (lines := lines or _applied(history, None if old else [])) is None:
        raise PatchError(f"its changes to {history.new or history.old} contradict each other")
    if old and new and not (base and note != _MISFIT):
        return _as_copy(Edit(old, new, diff(*lines), note), first)
    return _as_copy(Edit(_with_text(old, lines[0]), _with_text(new, lines[1]), note=note), first)


def _version(path: str | None, mode: str | None, history: _History) -> Version | None:
    if path is None:
        return None
    problem = None
    if mode in _NO_TEXT:
        problem = LeftOut(file=path, reason=_NO_TEXT[mode], kind="unreadable")
    elif any(step.lacks_text for step in history.steps):
        problem = LeftOut(file=path, reason="binary", kind="unreadable")
        if _SHOWN_FROM_A_FOLDER.fullmatch(path):
            problem = LeftOut(file=path, reason="a patch does not show it", kind="unseen")
    # Where content changed unseen, no two versions are known to be equal.
    mark = digest(path) if problem else ""
    executable = None if mode is None else mode == "100755"
    return Version(path=path, problem=problem, digest=mark, executable=executable)


def _with_text(version: Version | None, lines: list[str]) -> Version | None:
    text = "".join(line + "\n" for line in lines)
    return version and replace(version, text=text, digest=digest(text))


def _as_copy(edit: Edit, first: FilePatch) -> Edit:
    """The original of a copy stays, so the copy is an added file."""
    if not (first.is_copy and edit.new and edit.old):
        return edit
    reason = f"a copy of {edit.old.path}, which a patch does not show"
    problem = LeftOut(file=edit.new.path, reason=reason, kind="unseen")
    return Edit(None, Version(path=edit.new.path, problem=problem))


def _is_undone(edit: Edit) -> bool:
    old, new = edit.old, edit.new
    if not (old and new) or old.problem or new.problem or edit.hunks:
        return False
    same_mode = {old.executable, new.executable} != {True, False}
    return same_mode and (old.path, old.text) == (new.path, new.text) and edit.hunks is not None


def _as_written(hunks: list[Hunk]) -> str:
    changing = [hunk for hunk in hunks if any(line[0] != " " for line in hunk.lines)]
    return "".join(line + "\n" for hunk in changing for line in (hunk.heading, *hunk.lines))


def _applied(history: _History, start: list[str] | None) -> tuple[list[str], list[str]] | None:
    """The lines before and after; None if a hunk does not fit.

    With no `start`, the old file is stand-ins for lines, until a hunk shows what they are.
    """
    old = list(start or ())
    lines, learnt = list(old), dict[str, str]()
    for step in history.steps:
        result: list[str] = []
        done = 0
        for hunk in step.hunks:
            wanted = hunk.side("-")
            while start is None and len(lines) < (hunk.start or 0) + len(wanted):
                old.append(f"{UNKNOWN}{len(old)}")
                lines.append(old[-1])
            at = _place(hunk, wanted, lines, done, search=start is not None)
            if at is None:
                return None
            learnt.update(x for x in zip(lines[at : at + len(wanted)], wanted, strict=True))
            result += lines[done:at] + hunk.side("+")
            done = at + len(wanted)
        lines = result + lines[done:] if step.new else []
    return [learnt.get(line, line) for line in old], lines


def _place(hunk: Hunk, wanted: list[str], lines: list[str], done: int, search: bool) -> int | None:
    """Where the hunk says, or else the nearest place that fits."""
    said = done if hunk.start is None else hunk.start
    for distance in range(MOST_LINES_SEARCHED if search else 1):
        for at in (said + distance, said - distance):
            if done <= at <= len(lines) - len(wanted) and all(
                lines[at + n] == line or lines[at + n].startswith(UNKNOWN)
                for n, line in enumerate(wanted)
            ):
                return at
    return None
