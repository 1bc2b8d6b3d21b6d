"""Find the unchanged copies of files that the agent's command names, such as a skill.

Such a copy may have been given to the agent, and then earns nothing. But a command may also copy a
prepared answer into place. Where nothing shows which it is, the verdicts that it could change are
open.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from judge.core.files import Contents, Gap
from judge.core.notices import Code
from judge.core.submission import Entry, Submission
from judge.evidence.origin import Origins
from judge.evidence.walk import FileRules, walk
from judge.evidence.workspaces import content_hash

_SKILL = "SKILL.md"
_COPY = "an unchanged copy of a file that the agent's command names"


def copies_to_leave_out(own: Contents, submission: Submission, rules: FileRules) -> list[Gap]:
    """Return a gap for each copied file that was, or may have been, given to the agent."""
    if not (copies := _copies_among_work(own, submission, rules)):
        return []
    origins, skills = Origins(submission.rubric), _copies_of_skills(copies)
    made = _files_made(own, submission) - copies.keys()
    asked_for = {PurePosixPath(path).name for path in made if origins.asks_for(path)}
    log = submission.execution.log if submission.execution else None
    has_printed = any(f.text.strip() for f in own.files if (f.saved_as or f.path) == log)

    def gap_for(path: str) -> Gap | None:
        is_wanted = origins.asks_for(path) and PurePosixPath(path).name not in asked_for
        if is_wanted or path in (submission.given or ()):
            return None
        if path in skills or (asked_for and not origins.is_in_globs(path)):
            return Gap(file=path, reason=_COPY, origin="installed", told="user")
        if made or has_printed:
            reason = f"{_COPY}, though it may be the work"
            return Gap(file=path, reason=reason, code=Code.MAY_BE_GIVEN, bears_on="any")
        return None

    return list(filter(None, map(gap_for, sorted(copies))))


def _copies_among_work(
    own: Contents, submission: Submission, rules: FileRules
) -> dict[str, list[str]]:
    """Map each file of the work to the files in the agent's command that it is a copy of.

    Files that are not copies are left out.
    """
    if not submission.named or submission.files is None:
        return {}
    originals: dict[str, list[str]] = {}
    for path, mark in submission.named.items():
        originals.setdefault(mark, []).append(path)
    paths = _files_made(own, submission)
    marks = {
        entry.path: content_hash(submission.files, entry)[:16]
        for entry in walk(submission.files, rules)
        if isinstance(entry, Entry) and entry.path in paths
        if entry.kind == "file" and entry.size > 1  # blank files are alike without being copies
    }
    return {path: originals[mark] for path, mark in marks.items() if mark in originals}


def _files_made(contents: Contents, submission: Submission) -> set[str]:
    """Return the paths of the work, except standard output, which is always the agent's own."""
    printed = {submission.execution.log} if submission.execution else set()
    return set(_paths_of_work(contents)) - printed


def _paths_of_work(contents: Contents) -> Iterator[str]:
    """Yield the path in the submission of each file whose content counts as the agent's."""
    change_set = contents.change_set
    found = [(file.saved_as or file.path, file.change) for file in contents.work]
    found += [(gap.file, gap.change) for gap in contents.left_out if gap.is_work]
    for path, change in found:
        if not (change and change_set):
            yield path
        elif change.has_new_content and not change.is_copy:
            yield change_set.folder + path
    yield from change_set.patches if change_set else ()


def _copies_of_skills(copies: Mapping[str, list[str]]) -> Collection[str]:
    """Return the copies that belong to a skill: a SKILL.md, or a file from the same skill folder.

    A folder counts only if its SKILL.md was copied under that same name.
    """
    originals = {path: list(map(PurePosixPath, found)) for path, found in copies.items()}
    skills = (found for path, found in originals.items() if PurePosixPath(path).name == _SKILL)
    folders = {file.parent for found in skills for file in found if file.name == _SKILL}
    return {path for path, found in originals.items() if _any_inside(found, folders)}


def _any_inside(files: Iterable[PurePosixPath], folders: set[PurePosixPath]) -> bool:
    return any(not folders.isdisjoint(file.parents) for file in files)
