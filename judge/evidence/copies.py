"""Find the unchanged copies of files that the agent's command names, such as a skill.

Such a copy was given to the agent, and earns nothing. But a command may also copy a prepared answer
into place, and an agent may be right to hand in a skill's logo. So a copy is left out for certain
only if something shows that it is not the work. Otherwise the verdicts that it could change are
open.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from judge.core.files import Contents, Gap
from judge.core.submission import Entry, Submission
from judge.core.text import some_of
from judge.evidence.doubts import has_made_a_file
from judge.evidence.origin import Origins
from judge.evidence.walk import FileRules, RefusedError, walk
from judge.evidence.workspaces import content_hash

_SKILL = "SKILL.md"
_COPY = "an unchanged copy of a file that the agent's command names"


def copies_among_work(
    own: Contents, submission: Submission, rules: FileRules
) -> dict[str, list[str]]:
    """Return the named files that each file of the work is a copy of, if it is a copy of any."""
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


def with_copies_left_out(
    rest: Contents, copies: Mapping[str, list[str]], submission: Submission
) -> Contents:
    """Add a gap for each copy to the contents that were read without them.

    Raise `RefusedError` if a copy may be the work, and the agent made no other file.
    """
    origins = Origins(submission.rubric)
    made = _files_made(rest, submission)
    asked_for = {PurePosixPath(path).name for path in made if origins.asks_for(path)}
    skills = _copies_of_skills(copies)

    def is_surely_given(path: str) -> bool:
        is_wanted = origins.asks_for(path) and PurePosixPath(path).name not in asked_for
        if is_wanted or path in (submission.given or ()):
            return False
        return path in skills or (bool(asked_for) and not origins.is_in_globs(path))

    doubted = {path for path in copies if not is_surely_given(path)}
    if doubted and not has_made_a_file(rest):
        raise RefusedError(
            f"The agent left only unchanged copies of files that its command names: "
            f"{some_of(sorted(doubted), 3)}. If they are a prepared answer, copy them in a script, "
            "and name only the script. If they are for the agent to use, put them in the "
            "scenario's inputs/ or in the agent's own folder, such as .agents/."
        )
    gaps = (
        Gap(file=path, reason=f"{_COPY}, though it may be the work", bears_on="any")
        if path in doubted
        else Gap(file=path, reason=_COPY, origin="installed", told="user")
        for path in sorted(copies)
    )
    return replace(rest, left_out=(*rest.left_out, *gaps))


def _files_made(contents: Contents, submission: Submission) -> set[str]:
    """Return the paths of the work, apart from what was printed, which is always the agent's."""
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
    """Return the copies of each SKILL.md, and of the files that were copied along with one."""
    originals = {path: list(map(PurePosixPath, found)) for path, found in copies.items()}
    folders = {file.parent for found in originals.values() for file in found if file.name == _SKILL}
    return {path for path, found in originals.items() if _any_inside(found, folders)}


def _any_inside(files: Iterable[PurePosixPath], folders: set[PurePosixPath]) -> bool:
    return any(not folders.isdisjoint(file.parents) for file in files)
