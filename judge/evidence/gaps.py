"""Record, as gaps, the parts of files, the images and the folders that the judge is not shown."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from judge.core.files import IMAGE_NOT_TAKEN, Contents, File, Gap, MissingPart
from judge.core.notices import Code
from judge.core.paths import matches_any
from judge.core.secrets import MASK
from judge.core.submission import Entry, Submission, Workspace
from judge.evidence.images import with_images_fitted
from judge.evidence.walk import FileRules

MAX_SKIPPED_NAMES = 200_000

_MOST_MATCHES = 5
_MASKED = "its values, which are masked"


def with_gaps_recorded(contents: Contents, rules: FileRules) -> Contents:
    """Choose the images to show, and add a gap for each image or part of a file that is not shown.

    Images are shown while there is room: image files first, then the pictures inside documents.
    """
    gaps = [(file, gap) for file in contents.files for gap in file.gaps]
    files = [replace(file, pictures=()) if file.pictures else file for file in contents.files]
    holders: dict[str, File] = {}
    for file in contents.files:
        for number, image in file.pictures:
            if file.role == "output":
                path = f"{file.path}#picture-{number}"
                files.append(File(path=path, role="output", image=image, is_embedded=True))
                holders[path] = file
            else:
                gaps.append((file, MissingPart("a picture inside it", textless=True)))
    contents = replace(contents, files=tuple(files))
    if rules.images:
        contents = with_images_fitted(contents, rules.longest_image_side)
    else:
        contents = _without_images(contents)
    for item in contents.left_out:
        if item.file in holders:
            gaps.append(
                (holders[item.file], MissingPart(f"inside it: {item.reason}", textless=True))
            )
    whole = [item for item in contents.left_out if item.file not in holders]
    parts = dict.fromkeys(_part_left_out(file, gap) for file, gap in gaps)
    return replace(contents, left_out=(*whole, *parts, *_masked_or_missing(contents, rules)))


def _masked_or_missing(contents: Contents, rules: FileRules) -> Iterator[Gap]:
    """Yield a gap for the masked values in each file of secrets, and for each incomplete log."""
    for file in contents.files:
        if file.unmasked_digest and not file.is_work:
            yield Gap(file=file.path, reason=_MASKED, origin="given", told="user", is_part=True)
        elif file.unmasked_digest and MASK.search(file.text):
            yield Gap(
                file=file.path,
                reason=_MASKED,
                bears_on="named",
                is_part=True,
                change=file.change,
            )
        elif file.log and not file.log.complete:
            yield Gap(
                file=file.path,
                reason="a part of the log, which is missing",
                code=Code.LOG_INCOMPLETE,
                bears_on="any",
                is_part=True,
                textless=not _is_searched(file, contents, rules),
            )


def _is_searched(log: File, contents: Contents, rules: FileRules) -> bool:
    """Return whether text checks read this log, because it gave the answer or a check names it."""
    if not any(file.role == "output" and not file.from_log for file in contents.files):
        return True
    return any(
        matches_any(criterion.check.files or criterion.files, log.path, log.saved_as or log.path)
        for criterion in (rules.rubric.criteria if rules.rubric else ())
        if criterion.check and criterion.check.reads != "tool_calls"
    )


def _without_images(contents: Contents) -> Contents:
    """Turn every image into a gap, for a judge that takes no images."""
    unshown = (
        Gap(
            file=file.path,
            reason=IMAGE_NOT_TAKEN,
            code=Code.IMAGE,
            bears_on="any" if file.is_work else "nothing",
            change=file.change,
            textless=True,
        )
        for file in contents.files
        if file.image
    )
    files = tuple(file for file in contents.files if not file.image)
    return replace(contents, files=files, left_out=(*contents.left_out, *unshown))


def _part_left_out(file: File, gap: MissingPart) -> Gap:
    return Gap(
        file=file.path,
        reason=gap.reason,
        told="judge" if file.role == "output" else "user",
        bears_on="any" if file.role == "output" else "nothing",
        textless=gap.textless,
        is_part=True,
        change=file.change,
    )


def with_skipped_folders_searched(contents: Contents, submission: Submission) -> Contents:
    """Record which paths in skipped folders match the rubric's `exists` checks.

    Without this, a check would be sure that there is no `*.pyc` when `__pycache__` was skipped.
    """
    wanted = [
        check.files or criterion.files
        for criterion in submission.rubric.criteria
        if (check := criterion.check) and check.reads == "paths"
    ]
    if not wanted or submission.files is None:
        return contents
    prefix = contents.change_set.folder if contents.change_set else ""
    left_out = list(contents.left_out)
    for place, item in enumerate(left_out):
        name = item.file.removesuffix("/")
        is_skipped_folder = (
            item.file.endswith("/") and item.is_listed and item.bears_on == "nothing"
        )
        if not is_skipped_folder or name.rpartition("/")[2] == ".git":
            continue
        paths = _paths_in(submission.files, prefix + name)
        paths_seen = list(islice(paths, MAX_SKIPPED_NAMES))
        held = [
            path.removeprefix(prefix)
            for globs in wanted
            for path in islice(_matching(paths_seen, globs, prefix), _MOST_MATCHES)
        ]
        left_out[place] = replace(item, matching_paths=None if next(paths, None) else tuple(held))
    return replace(contents, left_out=tuple(left_out))


def _matching(paths: list[str], globs: tuple[str, ...], prefix: str) -> Iterator[str]:
    for path in paths:
        if matches_any(globs, *{path, path.removeprefix(prefix or "outputs/")}):
            yield path


def _paths_in(workspace: Workspace, path: str) -> Iterator[str]:
    """Yield every path below the folder at `path`. A folder's path ends in a slash."""
    folder: Entry | None = None
    for name in path.split("/"):
        folder = next((entry for entry in _entries(workspace, folder) if entry.name == name), None)
        if folder is None or folder.kind != "folder":
            return  # the folder exists only in a patch or in the base
    folders = [folder]
    while folders:
        for entry in _entries(workspace, folders.pop()):
            if entry.kind == "folder":
                folders.append(entry)
            yield entry.path + "/" if entry.kind == "folder" else entry.path


def _entries(workspace: Workspace, folder: Entry | None) -> list[Entry]:
    try:
        return workspace.entries(folder)
    except OSError:
        return []
