"""Recognise a submission that is a patch, and read it as the change that it makes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from judge.core.files import ChangeSet, Contents, File, Gap, MissingPart
from judge.core.notices import how_judged
from judge.core.submission import Entry, Submission, Workspace
from judge.evidence import walk
from judge.evidence.changes.apply_patch import edits_of
from judge.evidence.changes.edits import (
    Edit,
    Version,
    change_set_for,
    combine_contents,
    half_of_rename,
    show_edit,
    version_of,
    with_copies_marked,
    with_renames,
)
from judge.evidence.transcripts import RESPONSE
from judge.evidence.walk import WITHHELD, FileRules, RefusedError, TooLargeError
from judge.formats.unified_diff import MalformedPatchError, PatchError, is_patch, parse_patch

MOST_FILES_BESIDE_A_PATCH = 30

PATCH_NAME = re.compile(r"(?i).*\.(patch|diff)")
LIKE_A_PATCH_NAME = re.compile(r"(?i)(.*[/._-])?(patch|diff)(\.txt)?")

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_STARTS_AS_PATCH = re.compile(r"\s*(diff -|--- |Index: |From [0-9a-f]{40} )")
_FENCE = re.compile(r"(```+)(diff|patch)?\s*")
_FILE_HEADING = re.compile(r"(diff|---|\+\+\+|Index:) (.*)")
_NOTES = re.compile(r"(?i).*\.(md|txt|log|out|jsonl?|ya?ml|pred|traj)")


def as_patch(own: Contents, submission: Submission, rules: FileRules) -> Contents | None:
    """Read the output as a change if it is a patch with at most some notes. Else return None."""
    outputs = [file for file in own.files if file.role == "output"]
    patches = {file.path: text for file in outputs if (text := patch_in(file)) is not None}
    others = [file for file in own.files if file.path not in patches]
    base = submission.base
    if base and not patches and [file.path for file in outputs] == [RESPONSE]:
        # A diff in an answer counts as the change only if there is a base. Without one, the task
        # may have asked for an explanation of a diff.
        prose, patch = prose_and_patch(outputs[0].text)
        patches = {RESPONSE: patch} if patch else {}
        others = [replace(file, text=prose) if file in outputs else file for file in others]
    notes = [file.path for file in outputs if file.path not in patches]
    if not patches or len(notes) > MOST_FILES_BESIDE_A_PATCH:
        return None
    if not all(_NOTES.fullmatch(path) or PATCH_NAME.fullmatch(path) for path in notes):
        return None
    entries = _all_files(base.files, replace(rules, origins=None)) if base else {}
    rules = rules.in_change_to(base.files if base else None)

    @cache
    def in_base(path: str) -> Version | None:
        return version_of(base.files, entries[path], rules) if base and path in entries else None

    try:
        texts = dict.fromkeys(patches.values())
        parsed = [patch for text in texts for patch in parse_patch(text)]
        if len(parsed) > walk.MAX_FILES:
            raise TooLargeError(f"more changed files than the limit of {walk.MAX_FILES:,}")
        edits = edits_of(parsed, in_base if base else None)
    except PatchError as error:
        # Fall back on plain text where that is safe. An answer may be prose that merely begins with
        # a diff, and any other work can be judged without the patch.
        if RESPONSE in patches or notes or _is_sound_as_text(error, texts, submission):
            return None
        names = ", ".join(patches)
        raise RefusedError(
            f"The patch {names} can't be read: {error}. Make it again with `git diff BASE`."
        ) from None
    edits, skipped = _outside_skipped_folders(edits, rules)
    touched = {version.path for edit in edits for version in (edit.old, edit.new) if version}
    unchanged = [path for path in entries if path not in touched]
    edits = with_copies_marked(with_renames(edits, rules, ""), unchanged, in_base)
    changes = [*(show_edit(edit, rules) for edit in edits), *skipped]
    if any(patch.cut_off for patch in parsed):
        changes.append(Gap(file="the patch's end", reason="it is cut off", bears_on="any"))
    change_set = ChangeSet()
    if base:
        change_set = change_set_for(submission, unchanged, in_base, rules, "")
    beside = replace(own, files=tuple(others))
    return combine_contents(changes, beside, replace(change_set, patches=tuple(patches)))


def _is_sound_as_text(error: PatchError, patches: Iterable[str], submission: Submission) -> bool:
    """Return whether a patch that can't be parsed can be judged as plain text instead.

    A judge can read a hand-written one, but a check would take its removed lines for new work.
    """
    removes_lines = any(re.search(r"(?m)^-(?!-- )", text) for text in patches)
    checks = (criterion.check for criterion in submission.rubric.criteria)
    searches_text = any(c and c.reads not in ("changes", "paths", "tool_calls") for c in checks)
    return isinstance(error, MalformedPatchError) and not (removes_lines and searches_text)


def with_unused_patches_noted(own: Contents, rules: FileRules) -> Contents:
    """Add a notice to each file that looks like a patch but is shown as plain text."""
    outputs = sum(file.role == "output" for file in own.files)

    def named(file: File) -> File:
        if file.path == RESPONSE and prose_and_patch(file.text)[1]:
            remark = "its diff is shown as text, old lines and all; with a base it is the change"
            return file.noting(how_judged(remark))
        if file.role != "output" or not PATCH_NAME.fullmatch(file.path):
            return file
        cause = "it holds no unified diff"
        if patch_in(file) is not None:
            cause = "other work is beside it" if outputs > 1 else "git would refuse it"
        return file.noting(how_judged(f"shown as text, since {cause}"))

    return replace(own, files=tuple(_with_parts_withheld(named(file), rules) for file in own.files))


def _with_parts_withheld(file: File, rules: FileRules) -> File:
    """Remove the diffs of secret files and installed skills from a patch that is shown as text."""
    if file.role != "output" or not LIKE_A_PATCH_NAME.fullmatch(file.path):
        return file
    lines, gaps = list[str](), list(file.gaps)
    is_secret = is_installed = False
    for line in file.text.split("\n"):
        if heading := _FILE_HEADING.match(_COLOUR.sub("", line)):
            paths = [word.strip('"') for word in heading[2].split() if word != "/dev/null"]
            goes_on = heading[1] == "+++"  # the old name is in the line before
            is_secret = (goes_on and is_secret) or any(map(rules.holds_secrets, paths))
            skipped = filter(None, map(rules.why_skipped, paths))
            is_installed = any(gap.origin == "installed" for gap in skipped) or (
                is_installed and not paths
            )
        if is_secret and not heading:
            gaps.append(MissingPart(f"a file inside it, {WITHHELD}"))
        elif not is_installed:
            lines.append(line)
    return replace(file, text="\n".join(lines), gaps=tuple(dict.fromkeys(gaps)))


def patch_in(file: File) -> str | None:
    """Return the patch if the whole file is one, or else None. An empty patch gives empty text."""
    if file.image or file.role != "output":
        return None
    if file.path != RESPONSE and not LIKE_A_PATCH_NAME.fullmatch(file.path):
        return None
    text = _COLOUR.sub("", file.text) if "\x1b[1mdiff -" in file.text else file.text
    if PATCH_NAME.fullmatch(file.path):
        return text if is_patch(text) or not text.strip() else None
    if _STARTS_AS_PATCH.match(text) and is_patch(text):
        return text
    prose, patch = prose_and_patch(text)
    return patch if patch and not prose.strip() else None


def prose_and_patch(answer: str) -> tuple[str, str]:
    """Split an answer into its prose and its patch.

    The patch is the code blocks that hold diffs or, if there are none, a bare diff at the end.
    """
    prose, patch, block = list[str](), list[str](), list[str]()
    fence = ""
    for line in answer.split("\n"):
        if not block and not line.startswith("```"):
            prose.append(line)
            continue
        block.append(line)
        if len(block) == 1:
            fence = line[: len(line) - len(line.lstrip("`"))]
        elif line.rstrip() == fence:
            if _FENCE.fullmatch(block[0]) and is_patch("\n".join(block)):
                patch += block[1:-1]
            else:
                prose += block
            block = []
    if not patch and (bare := re.search(r"(?m)^diff --git ", answer)):
        return answer[: bare.start()], answer[bare.start() :]
    return "\n".join(prose + block), "".join(line + "\n" for line in patch)


def _outside_skipped_folders(edits: list[Edit], rules: FileRules) -> tuple[list[Edit], list[Gap]]:
    """Return (the edits outside skipped folders, a gap for each skipped folder with edits)."""
    added: dict[str, list[Entry]] = {}
    for edit in edits:
        if edit.new and not edit.old:
            entry = Entry(path=edit.new.path, kind="file")
            added.setdefault(entry.path.rpartition("/")[0], []).append(entry)
    names = defaultdict(set)
    for path in (version.path for edit in edits for version in (edit.old, edit.new) if version):
        for folder in _folders_above(path):
            names[folder].add(path[len(folder) + 1 :].partition("/")[0])
    olds = (edit.old.path for edit in edits if edit.old)
    existing = {folder for path in olds for folder in _folders_above(path)}

    @cache
    def why_not(folder: str) -> Gap | None:
        held = [] if folder in existing else added.get(folder, [])
        skipped = walk.why_not_entered(Entry(path=folder, kind="folder"), held, rules)
        return skipped or rules.why_skipped(folder + "/", names[folder])

    kept, skipped = [], dict[str, Gap]()
    for edit in edits:
        old, new = (
            version and next(filter(None, map(why_not, _folders_above(version.path))), None)
            for version in (edit.old, edit.new)
        )
        skipped |= {item.file: item for item in (old, new) if item}
        if not (old or new):
            kept.append(edit)
        elif edit.old and not old:
            kept.append(Edit(half_of_rename(edit.old), None))
        elif edit.new and not new:
            kept.append(Edit(None, half_of_rename(edit.new)))
    return kept, list(skipped.values())


def _folders_above(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/", path[:4_096])]


def _all_files(base: Workspace, rules: FileRules) -> dict[str, Entry]:
    return {entry.path: entry for entry in walk.walk(base, rules) if isinstance(entry, Entry)}
