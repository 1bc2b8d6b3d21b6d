"""Read a folder as a change to a base (the starting files): find the base's copy and its edits."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from judge.core.files import Contents, File, Gap
from judge.core.notices import Code, how_judged
from judge.core.paths import matches_any
from judge.core.submission import Base, Entry, Submission, Workspace
from judge.evidence import walk
from judge.evidence.changes.differences import Differences, EntryPair, compare
from judge.evidence.changes.edits import (
    Edit,
    Version,
    change_set_for,
    combine_contents,
    show_edit,
    version_of,
    with_copies_marked,
    with_renames,
)
from judge.evidence.changes.read_patch import LIKE_A_PATCH_NAME, MOST_FILES_BESIDE_A_PATCH, patch_in
from judge.evidence.origin import is_agents_folder
from judge.evidence.transcripts import RESPONSE, as_transcript
from judge.evidence.walk import FileRules, RefusedError, TooLargeError
from judge.evidence.workspaces import Without
from judge.formats.unified_diff import PatchError, parse_patch

DEEPEST_COPY = 3

_NAMED_AS_LOG = re.compile(r"(?i)transcript(\.\d+)?(\.(md|txt|text|log|out|jsonl?|ndjson))?")


def read_checkout(
    submission: Submission, base: Base, rules: FileRules, untouched: frozenset[str]
) -> Contents | None:
    """Read a submission as a change to `base`, or return None if it is not a copy of the base.

    `untouched` holds the paths of the files that are still as the agent was given them.
    """
    work = submission.files
    assert work is not None
    if base.root is None and _is_patch_or_answer(work, base.files, rules):
        return None
    root = _root(submission, base, rules)
    prefix = root.path + "/" if root else ""
    outside, rules = rules, rules.in_change_to(base.files)
    found = compare(base.files, work, root, rules)
    for doubt in base.notices:
        if doubt.code == Code.BASE_IN_DOUBT and not _is_as_given(
            found, submission, untouched, prefix
        ):
            raise RefusedError(doubt.text)
    if submission.given or untouched:
        found = _by_the_agent(found, submission.given or {}, untouched, base, prefix)
    edits, others = _edits(found.changed, base.files, work, rules, prefix)
    is_copy = found.unchanged or any(edit.old and edit.new for edit in edits)
    if base.root is None and not is_copy:
        if base.only_for_copies:
            return None
        # The agent added no file of its own, so the base's files do not count as deleted.
        if not any(e.new and not rules.why_skipped(e.new.path) for e in edits):
            edits = [edit for edit in edits if edit.new]
        elif any(edit.old for edit in edits):
            reason = "it has none of the base's files, so they all count as deleted"
            found.notices.append(how_judged(reason, "the submission"))
    deleted = sum(edit.new is None for edit in edits)
    if base.root is None and is_copy and deleted > len(found.unchanged):
        reason = "it lacks much of the base, and what it lacks counts as deleted"
        found.notices.append(how_judged(reason, "the submission"))
    beside = Contents()
    if root:
        beside = walk.read_workspace(
            Without(work, {root.path, *untouched}),
            outside,
            outputs_only=submission.outputs_only,
            find_logs=True,
        )
    unchanged = {entry.path: entry for entry in found.unchanged}

    def read(path: str) -> Version:
        return version_of(work, unchanged[path], rules)

    edits = with_copies_marked(edits, unchanged, read)
    changes = [*(show_edit(edit, rules, prefix) for edit in edits), *others, *found.left_out]
    change_set = change_set_for(submission, unchanged, read, rules, prefix)
    return _without_its_own_patch(
        combine_contents(changes, beside.noting(*found.notices), change_set)
    )


def _is_as_given(
    found: Differences, submission: Submission, untouched: frozenset[str], prefix: str
) -> bool:
    """Return whether `submission.given` shows that the base contains none of the agent's work."""
    if submission.given is None:
        return False
    differing = {prefix + entry.path for pair in found.changed for entry in pair if entry}
    skipped = tuple(prefix + gap.file for gap in found.left_out)
    paths = {path for path in submission.given if path.startswith(prefix)}
    paths |= {prefix + entry.path for entry in found.unchanged}
    return all(path.startswith(skipped) for path in paths - untouched - differing)


def _by_the_agent(
    found: Differences, given: Mapping[str, str], untouched: frozenset[str], base: Base, prefix: str
) -> Differences:
    """Keep only the differences that the agent made.

    What it was given may already differ from the base, as a repository with uncommitted work does.
    """
    was_given_the_base = base.is_inputs or bool(prefix and any(p.startswith(prefix) for p in given))
    changed, unchanged = list[EntryPair](), list(found.unchanged)
    for old, new in found.changed:
        if new and prefix + new.path in untouched:
            unchanged.append(new)
        elif old and not new and was_given_the_base:
            places = {start + old.path for start in (prefix, "", "inputs/")}
            if any(place in given for place in places - untouched):
                changed.append((old, new))
        else:
            changed.append((old, new))
    return replace(found, changed=changed, unchanged=unchanged)


def _without_its_own_patch(contents: Contents) -> Contents:
    """Drop any patch file that only repeats the checkout's own change."""
    assert contents.change_set is not None
    patches = tuple(
        file.path for file in contents.files if _repeats_the_change(file, contents.changed_paths)
    )
    reason = "a patch of the checkout's own change is not shown twice"
    return replace(
        contents.noting(*(how_judged(reason, path) for path in patches)),
        files=tuple(file for file in contents.files if file.path not in patches),
        change_set=replace(contents.change_set, patches=patches),
    )


def _repeats_the_change(file: File, changed: set[str]) -> bool:
    """Return whether a file is a patch of the checkout's own change, as from `git diff > x.patch`.

    If it were shown as text, its old lines and any secrets in it would look like new work.
    """
    is_in_a_source_folder = file.change is not None and "/" in file.path
    patch = None if file.is_diff or is_in_a_source_folder else patch_in(file)
    try:
        parts = parse_patch(patch or "")
    except PatchError:
        return False
    return any({part.old, part.new} & (changed - {file.path}) for part in parts)


def _is_patch_or_answer(work: Workspace, base: Workspace, rules: FileRules) -> bool:
    """Return whether the work is a patch or an answer, rather than a checkout.

    Only names are looked at, so that a large checkout is never read whole.
    """
    walked = (entry.path for entry in walk.walk(work, rules) if isinstance(entry, Entry))
    walked = (path for path in walked if not rules.why_skipped(path))
    paths = set(islice(walked, 2 * MOST_FILES_BESIDE_A_PATCH))
    in_base = {entry.path for entry in base.entries()}
    tops = {path.partition("/")[0] for path in paths}
    if len(paths) == 2 * MOST_FILES_BESIDE_A_PATCH or 2 * len(tops & in_base) > len(in_base):
        return False
    is_answer = {path for path in paths if not _NAMED_AS_LOG.fullmatch(path)} == {RESPONSE}
    return is_answer or any(map(LIKE_A_PATCH_NAME.fullmatch, paths))


def _root(submission: Submission, base: Base, rules: FileRules) -> Entry | None:
    """Return the submission's folder that started as the base.

    That is the base's repository, or else the folder most like the base.

    None stands for the top of the submission.
    """
    work = submission.files
    assert work is not None
    if base.root is not None:
        folder = None
        for name in filter(None, base.root.split("/")):
            folder = next(entry for entry in work.entries(folder) if entry.name == name)
        return folder
    names = {entry.name for entry in base.files.entries()} - {".git"}

    def inside(folder: Entry | None) -> list[Entry]:
        try:
            return sorted(work.entries(folder), key=lambda entry: entry.path)
        except OSError:
            return []

    def shared(folder: Entry | None) -> set[str]:
        return names.intersection(entry.name for entry in inside(folder))

    if submission.outputs_only:
        return next((e for e in inside(None) if (e.name, e.kind) == ("outputs", "folder")), None)
    best, most = None, shared(None)
    level: list[Entry | None] = [None]
    for _ in range(DEEPEST_COPY):
        if 2 * len(most) > len(names):
            break
        below = [e for folder in level for e in inside(folder) if e.kind == "folder"]
        below = [e for e in below if not is_agents_folder(e.path)]
        below = [e for e in below if e.name not in most and not walk.why_not_entered(e, [], rules)]
        for folder in below:
            held = shared(folder)
            # A folder that shares only one name with the base, or lacks one that the top has, more
            # likely holds moved files than a copy of the base.
            if held > most and (len(held) > 1 or folder.path in ("inputs", "outputs", "repo")):
                best, most = folder, held
        level = [*below]
    return best


def _edits(
    pairs: list[EntryPair], base: Workspace, work: Workspace, rules: FileRules, prefix: str
) -> tuple[list[Edit], list[File | Gap]]:
    """Read the changed files, and return (edits, added files that are logs or inputs)."""
    edits, size = [], 0
    others: list[File | Gap] = []
    base_has_inputs = any(entry.path == "inputs" for entry in base.entries())
    for old, new in pairs:
        if new and not old and not prefix and not base_has_inputs and _is_input(new):
            others.append(walk.read_file(work, new, rules))
            continue
        edit = Edit(
            version_of(base, old, rules) if old else None,
            version_of(work, new, rules) if new else None,
        )
        for version in filter(None, (edit.old, edit.new)):
            size += len(version.image.base64 if version.image else version.text or "")
        if size > walk.MAX_SUBMISSION_BYTES:
            raise TooLargeError("more changed text and images than the limit of 200 MB")
        if edit.new and not old and (log := _as_log(edit.new, rules, prefix)):
            others.append(log)
        else:
            edits.append(edit)
    return with_renames(edits, rules, prefix), others


def _is_input(entry: Entry) -> bool:
    return entry.path.startswith("inputs/")


def _as_log(version: Version, rules: FileRules, prefix: str) -> File | None:
    """Return an added file as a transcript if it is one, or else None."""
    path = version.path
    if version.text is None or version.refusal(rules, prefix) or rules.holds_secrets(path, prefix):
        return None
    named = bool(_NAMED_AS_LOG.fullmatch(path))
    named = named or matches_any(rules.transcripts, path, prefix + path)
    log = as_transcript(path, version.text, rules.rubric, named=named, alone=False)
    if log is None and named:
        return version.rendered_text(transcript=True).as_file(path, "transcript")
    return log
