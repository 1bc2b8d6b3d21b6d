"""Turn a parsed patch into edits: whole files where the base is known, and hunks otherwise."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from judge.core.files import Gap
from judge.core.paths import STORES, ending_of
from judge.core.text import digest
from judge.evidence.changes.edits import Edit, Version
from judge.formats.file_text import why_not_shown
from judge.formats.unified_diff import UNKNOWN, FilePatch, Hunk, PatchError, diff, lines_of

MOST_LINES_SEARCHED = 2_000
MOST_UNKNOWN_LINES = 2_000_000
MOST_COMMITS_PER_FILE = 1_000

_NO_TEXT = {"120000": "a symbolic link, which is never followed", "160000": "a submodule"}
_MISFIT = "the patch does not apply to the base"
_MISCOUNTED = "the patch miscounts its lines, so git would refuse it"

Lookup = Callable[[str], Version | None]
"""A function that returns the base's file at a path, or None."""


@dataclass
class _History:
    """The patches that a series of commits makes to one file, with its first and last paths."""

    old: str | None
    new: str | None
    steps: list[FilePatch] = field(default_factory=list)


def edits_of(patches: Sequence[FilePatch], base: Lookup | None) -> list[Edit]:
    """Return one edit for each file that the patches change, or raise `PatchError`."""
    histories: list[_History] = []
    latest: dict[str | None, _History] = {}
    for patch in patches:
        history = None if patch.is_copy else latest.pop(patch.old or patch.new, None)
        if history is None:
            history = _History(patch.old, patch.new)
            histories.append(history)
        elif patch.from_log:
            raise PatchError(f"it is a log that changes {patch.new or patch.old} more than once")
        history.new = patch.new
        history.steps.append(patch)
        if len(history.steps) > MOST_COMMITS_PER_FILE:
            raise PatchError(f"it changes one file more than {MOST_COMMITS_PER_FILE:,} times")
        latest[patch.new or patch.old] = history
    paths = Counter(history.new or history.old for history in histories)
    if twice := [path for path, count in paths.items() if path and count > 1]:
        raise PatchError(f"it has two files called {twice[0]}")
    steps = [step for history in histories if len(history.steps) > 1 for step in history.steps]
    reaches = (max((hunk.start or 0 for hunk in step.hunks), default=0) for step in steps)
    if sum(reaches) > MOST_UNKNOWN_LINES:
        raise PatchError("its commits change files that are too long to follow")
    edits = [(_edit(history, base), history) for history in histories if history.old or history.new]
    return [edit for edit, history in edits if not _is_undone(edit, history)]


def _edit(history: _History, base: Lookup | None) -> Edit:
    """Combine one file's patches into an edit, applying them to the base if there is one."""
    first, last = history.steps[0], history.steps[-1]
    if first is last and first.may_be_whole:
        history = _added_or_deleted(history, base)
    old = _version(history.old, first.old_mode, history)
    new = _version(history.new, last.new_mode, history)
    note = _MISCOUNTED if any(step.miscounted for step in history.steps) else ""
    fits_base = base is not None
    if (old and old.problem) or (new and new.problem):
        return _as_copy(Edit(old, new), first)
    lines = None
    if base and new and not old and base(new.path):
        note, fits_base = _MISFIT, False
    if base and old:
        known = base(old.path)
        if known and known.text is not None:
            lines = _applied(history, lines_of(known.text))
        if lines is None and any(step.hunks for step in history.steps):
            note, fits_base = _MISFIT, False
    if lines is None and old and new and len(history.steps) == 1:
        return _as_copy(Edit(old, new, _as_written(first.hunks), note), first)
    if lines is None and len(history.steps) == 1:
        before, after = (
            [line for hunk in first.hunks for line in hunk.side(mark)] for mark in "-+"
        )
        lines = before, after
    lines = lines or _applied(history, None if old else [])
    if lines is None:
        raise PatchError(f"its changes to {history.new or history.old} contradict each other")
    if old and new and not fits_base:
        return _as_copy(Edit(old, new, diff(*lines), note), first)
    old, new = _with_text(old, lines[0]), _with_text(new, lines[1], last.ends_mid_line)
    return _as_copy(Edit(old, new, note=note), first)


def _added_or_deleted(history: _History, base: Lookup | None) -> _History:
    """Use the base to decide whether a hunk without context adds or deletes the whole file.

    In the patch alone, that looks the same as a change at the top of the file.
    """
    (step,) = history.steps
    known = base(history.old) if base and history.old else None
    if step.starts_from_nothing and not known:
        return replace(history, old=None)
    lines_before = len(lines_of(known.text or "")) if known else 0
    if step.ends_as_nothing and lines_before <= len(step.hunks[0].lines):
        return replace(history, new=None)
    return history


def _version(path: str | None, mode: str | None, history: _History) -> Version | None:
    """Return one side of an edit without its text, with a `problem` if the patch can't show it."""
    if path is None:
        return None
    problem = None
    if mode in _NO_TEXT:
        problem = Gap(file=path, reason=_NO_TEXT[mode], bears_on="named")
    elif any(step.lacks_text for step in history.steps):
        problem = why_not_shown(path, b"\0").about(path)
        # A checkout would show a picture or a document, so the patch is given as the reason. A
        # program's data could not be shown either way.
        if problem.bears_on == "any" and ending_of(path) not in {"", *STORES}:
            problem = replace(problem, reason="a patch does not show it")
    # The content is unknown, so a hash of the path keeps it from matching any other file.
    content_hash = digest(path) if problem else ""
    executable = None if mode is None else mode == "100755"
    return Version(path=path, problem=problem, digest=content_hash, executable=executable)


def _with_text(
    version: Version | None, lines: list[str], ends_mid_line: bool = False
) -> Version | None:
    text = "".join(line + "\n" for line in lines if not line.startswith(UNKNOWN))
    return version and replace(
        version, text=text[:-1] if ends_mid_line else text, digest=digest(text)
    )


def _as_copy(edit: Edit, first: FilePatch) -> Edit:
    """If the patch copies a file, return the copy as an added file, since the original stays."""
    if not (first.is_copy and edit.new and edit.old):
        return edit
    reason = f"a copy of {edit.old.path}, which a patch does not show"
    problem = Gap(file=edit.new.path, reason=reason, bears_on="any")
    return Edit(None, Version(path=edit.new.path, problem=problem))


def _is_undone(edit: Edit, history: _History) -> bool:
    """Return whether the patches leave the file as it was."""
    old, new = edit.old, edit.new
    if not (old and new) or old.problem or new.problem or edit.hunks:
        return False
    same_mode = {old.executable, new.executable} != {True, False}
    # If a single patch leaves the same lines, it must have changed the file's final newline.
    may_cancel = edit.hunks is not None or len(history.steps) > 1
    return may_cancel and same_mode and (old.path, old.text) == (new.path, new.text)


def _as_written(hunks: list[Hunk]) -> str:
    """Return the text of the hunks that change something."""
    changing = [hunk for hunk in hunks if any(line[0] != " " for line in hunk.lines)]
    return "".join(line + "\n" for hunk in changing for line in (hunk.heading, *hunk.lines))


def _applied(history: _History, start: list[str] | None) -> tuple[list[str], list[str]] | None:
    """Apply a file's patches. Return its lines before and after, or None if a hunk does not fit.

    With no `start`, the old file is made of placeholder lines, which are filled in as the hunks
    show what they are.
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
            learnt.update(zip(lines[at : at + len(wanted)], wanted, strict=True))
            result += lines[done:at] + hunk.side("+")
            done = at + len(wanted)
        lines = result + lines[done:] if step.new else []
    return [learnt.get(line, line) for line in old], lines


def _place(hunk: Hunk, wanted: list[str], lines: list[str], done: int, search: bool) -> int | None:
    """Return the index where a hunk applies: its stated one or, with `search`, the nearest fit.

    Return None if it does not apply. `wanted` is the hunk's old lines, and the first `done` lines
    belong to earlier hunks.
    """
    said = done if hunk.start is None else hunk.start
    for distance in range(MOST_LINES_SEARCHED if search else 1):
        for at in (said + distance, said - distance):
            if done <= at <= len(lines) - len(wanted) and all(
                lines[at + n] == line or lines[at + n].startswith(UNKNOWN)
                for n, line in enumerate(wanted)
            ):
                return at
    return None
