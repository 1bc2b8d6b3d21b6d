"""Choose what a check reads, and work out what it should have read but can't.

A check reads whole files or, of a change, the lines that were added or removed.
"""

import re
from dataclasses import replace

from judge.core.files import ADDED, CONTEXT, REMOVED, Change, Contents, File, Gap, How, stretches
from judge.core.notices import Code
from judge.core.paths import DOCUMENTS, ending_of, is_plain_path
from judge.core.rubric import Check, Criterion, Reads, Scope
from judge.core.text import in_natural_order
from judge.grading.checks.as_read import with_plain_letters
from judge.grading.checks.chosen_files import Chooser, ChosenFiles, Passage

_SUMMARY = re.compile(
    r"(?i)((summary|notes?|response|answer|message|description|stdout|stderr)\.(md|txt)|\.log)$"
)
# This matches a non-ASCII character, or a pattern's escape for one.
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]|\\[uUxpN]")


def choose_files(
    check: Check, criterion: Criterion, contents: Contents, *, is_built_in: bool
) -> ChosenFiles:
    """Return what the check reads of a submission, with the gaps that could change its result."""
    comparison, reads = contents.change_set, check.reads
    # A criterion's own `files` are about its output, so they don't narrow the logs.
    globs = check.files if reads == "tool_calls" else check.files or criterion.files
    chosen = Chooser(globs, comparison)
    forbidden = check.negate != (criterion.max_score < 0)
    if reads in ("changes", "tool_calls"):
        return ChosenFiles(chosen, contents, forbidden=forbidden, has_target=True)

    scope = check.scope(criterion.files)
    found = ChosenFiles(chosen, contents, forbidden=forbidden, has_target=reads == "paths")
    if comparison and reads != "whole_files":
        found.lines = scope
    # We can't know which characters matter to a third party's function, so all of them do.
    needs_exact_letters = not is_built_in or _seeks_beyond_ascii(check)
    files = [file for file in contents.work if not file.is_embedded]
    for file in sorted(files, key=lambda file: in_natural_order(file.path)):
        is_default = file.role == "output"
        if (chosen.globs or is_default) and _is_chosen(file, scope, chosen):
            _add_file(found, file, reads, scope, needs_exact_letters=needs_exact_letters)
            if file.image and reads != "paths" and chosen.names(file.path):
                found.unseen.append(Gap(file=file.path, reason="an image"))
    for gap in _left_out(contents, chosen):
        if _may_hold_changes(gap) and (comparison or _may_hold_match(gap, chosen, files)):
            found.unseen.append(gap)
        elif reads == "paths":
            _add_left_out_path(found, gap, scope, chosen)
        elif _would_be_read(gap, scope, chosen, is_change=comparison is not None):
            found.unseen.append(gap)
    if comparison:
        _add_unchanged(found, reads, scope, chosen, contents)
    kinds = {file.path: file.document for file in files if file.document}
    for place, passage in enumerate(found.passages):
        if passage.masks and reads != "paths":
            found.unseen.append(Gap(file=passage.path, reason="secret values in it are masked"))
        ending = ending_of(passage.path)
        if kind := kinds.get(passage.path, ending if ending in DOCUMENTS else ""):
            found.passages[place] = with_plain_letters(replace(passage, document=kind))
    return found


def summaries(contents: Contents) -> list[File]:
    """Return the output files that describe the agent's change and are not part of the change."""
    outside = (file for file in contents.work if file.role == "output" and not file.change)
    return [file for file in outside if contents.changed_paths and _SUMMARY.search(file.path)]


def find_changes(
    wanted: tuple[How, ...], chosen: Chooser, contents: Contents
) -> tuple[list[tuple[str, Change]], list[Gap]]:
    """Return (path, change) pairs for the wanted changes, and the gaps that could hide more."""
    found: list[tuple[str, Change]] = []
    unseen: list[Gap] = []
    items: list[File | Gap] = [*contents.files]
    items += [item for item in _left_out(contents, chosen) if not item.is_part]
    for item in items:
        path = item.path if isinstance(item, File) else item.file
        if item.change:
            hows = _kinds_of_change(item.change, chosen(item.change.old_path), chosen(path))
            if not (hows.intersection(wanted) if wanted else hows):
                continue
            if isinstance(item, File) or item.is_work or not item.is_listed:
                found.append((path, item.change))
            elif chosen.globs:
                unseen.append(item)
        elif isinstance(item, Gap) and (_may_hold_changes(item) or chosen.leads_into(item)):
            unseen.append(item)
    return found, unseen


def _seeks_beyond_ascii(check: Check) -> bool:
    sought = "".join([check.text, check.pattern, *check.patterns, *check.headings])
    return bool(_BEYOND_ASCII.search(sought))


def _may_hold_match(gap: Gap, chosen: Chooser, others: list[File]) -> bool:
    """Tell whether the gap may be a folder, or a link to one, with a chosen file inside."""
    may_be_folder = gap.file.endswith("/") or not ending_of(gap.file)
    return may_be_folder and not chosen(gap.file) and (not others or chosen.may_match_in(gap.file))


def _add_left_out_path(found: ChosenFiles, gap: Gap, scope: Scope, chosen: Chooser) -> None:
    """Add a left-out file or folder to `found`, as a match or as a gap that may hide one."""
    is_folder = gap.file.endswith("/")
    is_tools_folder = is_folder and gap.textless
    inside = [path for path in gap.matching_paths or () if chosen.names(path)]
    if gap.is_part:
        return
    if gap.code == Code.INPUTS_UNCHECKED:  # it is there, but may not be the agent's work
        found.unseen.append(gap)
    elif chosen.names(gap.file) if is_folder else chosen(gap.file):
        if _exists_in_scope(gap.change, scope):
            found.paths.append(gap.file)
    elif inside and found.lines == "all" and gap.file.endswith("__pycache__/"):
        found.paths += inside
    elif chosen.leads_into(gap):
        found.unseen.append(gap)
    elif (inside or gap.matching_paths is None) and (found.forbidden or not is_tools_folder):
        # A match in a tool's folder counts only against the agent, since a dependency's README is
        # not the one that was asked for.
        found.unseen.append(gap)


def _would_be_read(gap: Gap, scope: Scope, chosen: Chooser, *, is_change: bool) -> bool:
    """Tell whether the check would have read the file or folder, had it not been left out."""
    if gap.is_part:
        return not gap.textless and chosen(gap.file) and scope != "removed"
    if not chosen(gap.file):
        return chosen.leads_into(gap)
    only_moved = gap.change and not gap.change.edited and scope != "all"
    if only_moved or not _exists_in_scope(gap.change, scope):
        return False
    if gap.file.endswith("/") and (is_change or gap.textless):
        return chosen.leads_into(gap)
    if gap.textless:
        return chosen.names(gap.file)
    return bool(chosen.globs) or _is_text_withheld(gap)


def _kinds_of_change(change: Change, was_chosen: bool, is_chosen: bool) -> set[How]:
    """Return what the change did to the chosen files.

    Renaming a chosen file to a path that is not chosen also counts as deleting it, and the reverse
    as adding it.
    """
    if change.how != "renamed":
        return {change.how} if is_chosen else set()
    if was_chosen and is_chosen:
        return {"renamed", "modified"} if change.edited else {"renamed"}
    if was_chosen or is_chosen:
        return {"renamed", "deleted" if was_chosen else "added"}
    return set()


def _left_out(contents: Contents, chosen: Chooser) -> list[Gap]:
    """Return the gaps that concern the check.

    A gap that is not in the judge's list of files counts only if the check asks for it by name.
    """

    def counts(gap: Gap) -> bool:
        if gap.bears_on == "named" and not gap.is_work:
            return False  # litter that the rubric does not name
        if not gap.is_listed:
            name = gap.file.removesuffix("/").rpartition("/")[2]
            is_named = any(glob.removesuffix("/").endswith(name) for glob in chosen.globs)
            return is_named and chosen(gap.file) and gap.code != Code.NOT_HANDED_IN
        is_given = gap.file.startswith("inputs/") and gap.bears_on != "any"
        return gap.change is not None or not is_given

    unchecked = (
        Gap(file=notice.place, reason=notice.text, code=notice.code, told="user")
        for notice in contents.notices
        if notice.code == Code.INPUTS_UNCHECKED
    )
    return [*filter(counts, contents.left_out), *filter(chosen.leads_into, unchecked)]


def _is_chosen(file: File, scope: Scope, chosen: Chooser) -> bool:
    old_path = file.change.old_path if file.change and scope == "removed" else None
    return chosen(file.path) or chosen(file.saved_as) or chosen(old_path)


def _exists_in_scope(change: Change | None, scope: Scope) -> bool:
    """Tell whether the file exists before the change (scope `removed`) or after it."""
    if scope == "removed":
        return change is not None and change.how != "added"
    return change is None or change.how != "deleted"


def _add_file(
    found: ChosenFiles, file: File, reads: Reads, scope: Scope, *, needs_exact_letters: bool
) -> None:
    """Add the file's path, and those of its passages that are in scope."""
    change, path = file.change, file.path
    if not _exists_in_scope(change, scope):
        return
    if not file.from_log and (scope != "removed" or (change and change.how != "modified")):
        found.paths.append(path)
    if file.image:
        return
    found.has_target = True
    if needs_exact_letters and any(notice.code == Code.GARBLED for notice in file.notices):
        found.unseen.append(Gap(file=path, reason="not valid UTF-8, so it may be garbled"))
    if file.log and not change:
        log_lines = file.text.split("\n")
        for first, last in file.log.own_lines(1, len(log_lines), for_credit=not found.forbidden):
            text = "".join(line + "\n" for line in log_lines[first - 1 : last])
            found.passages.append(Passage(path, text, first, file.from_json))
    elif change and change.is_copy:
        if scope == "all" or reads == "whole_files" or path in found.chooser.globs:
            found.passages.append(Passage(path, change.whole_text or "", None, file.from_json))
    elif change is None or change.how == "added":
        found.passages.append(Passage(path, file.text, from_json=file.from_json))
    elif change.how == "deleted":
        found.passages.append(Passage(path, change.deleted_text, line=2))
    elif scope == "all" or reads == "whole_files":
        if change.whole_text is not None:
            found.passages.append(Passage(path, change.whole_text, None, file.from_json))
        elif reads != "paths":
            found.unseen.append(Gap(file=path, reason="the patch holds only a part of it"))
            if reads != "whole_files":
                found.passages += _marked_lines(file, CONTEXT + ADDED)
    elif reads == "text_in_context":
        # Whether a line is a heading, or a comment in a block of code, depends on nearby lines.
        mark = REMOVED if scope == "removed" else ADDED
        marked = _marked_lines(file, mark)
        lines = frozenset(line.strip() for part in marked for line in part.text.split("\n"))
        around = _marked_lines(file, CONTEXT + mark)
        if mark == ADDED and change.whole_text is not None:
            around = [Passage(path, change.whole_text)]
        found.passages += [replace(part, line=None, new_lines=lines) for part in around]
    else:
        found.passages += _marked_lines(file, REMOVED if scope == "removed" else ADDED)


def _marked_lines(file: File, marks: str) -> list[Passage]:
    """Return a passage for each run of diff lines that start with a character in `marks`."""
    return [Passage(file.path, text, line) for text, line in stretches(file.text, marks)]


def _add_unchanged(
    found: ChosenFiles, reads: Reads, scope: Scope, chosen: Chooser, contents: Contents
) -> None:
    """Update `found` for the files that the change did not touch."""
    comparison = contents.change_set
    assert comparison is not None
    if reads == "paths" and chosen.patches:
        found.paths, found.unseen = chosen.patches, []
    elif chosen.patches:
        found.has_target = True
    elif scope == "all" and comparison.unchanged is None:
        named = contents.changed_paths
        if not chosen.globs or not all(is_plain_path(g) and g in named for g in chosen.globs):
            found.unseen.append(Gap(file="files outside the patch", reason="give --base"))
    elif scope == "all" and reads == "paths":
        found.paths += filter(chosen, comparison.unchanged or ())
    elif scope == "all":
        for item in comparison.unchanged_files:
            if isinstance(item, File) and chosen(item.path):
                found.passages.append(Passage(item.path, item.text, from_json=item.from_json))
                found.has_target = True
            elif isinstance(item, Gap) and chosen(item.file) and _is_text_withheld(item):
                found.unseen.append(item)
    elif reads != "whole_files" and not found.has_target:
        # A file with no added line can still be checked. A file that is missing can't.
        paths = (*contents.changed_paths, *(comparison.unchanged or ()))
        is_unknown = comparison.unchanged is None or scope == "removed"
        found.has_target = is_unknown or any(map(chosen, paths))


def _is_text_withheld(gap: Gap) -> bool:
    return gap.bears_on not in ("nothing", "named") and not gap.textless


def _may_hold_changes(gap: Gap) -> bool:
    return gap.bears_on == "any" and not (gap.change or gap.textless or gap.is_part)
