"""Add gaps for possible work that is not judged: edits to the agent's inputs, or skipped files.

Such work never earns credit. Its gap leaves open the verdicts that the file could change.
"""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from judge.core.files import Contents, File, Gap
from judge.core.notices import Code
from judge.core.paths import DOCUMENTS, PICTURES, ending_of
from judge.core.submission import Submission
from judge.core.text import some_of
from judge.evidence.answers import has_output
from judge.evidence.inputs import UNCHECKED
from judge.evidence.origin import is_agents_log_file, words_for
from judge.evidence.transcripts import RESPONSE
from judge.evidence.walk import RefusedError

_MAY_BE_EDITED = "what the agent may have changed in it; the rubric has no inputs/ to compare with"
_MAY_BE_WORK = "skipped, though it may be the work; name it in the task, or `ignore` it"
_LONGEST_NOTE = 2_000
_NOT_CODE = {"md", "txt", "csv", "tsv", "json", "jsonl", "log", *DOCUMENTS, *PICTURES}
_EDIT = re.compile(
    r"(?im)(?:^[ \t*#>-]{0,9}|[.!:] |\b(?:I|we)(?:['\u2019]ve| have)? |\bplease )"
    r"(?:(?:fix|edit|patch|refactor|correct)(?:ed)?|modif(?:y|ied)|updated?|rewr[io]te"
    r"|changed|implemented|added|removed|replaced|renamed) (?=(.{1,200}))"
)
_WRITING_TOOL = re.compile(r"(?i)(write|create)(_?file)?|(multi)?edit|apply_patch|file_change")


def has_made_a_file(contents: Contents) -> bool:
    """Return whether the agent made or changed any file, apart from its answer."""
    files = tuple(file for file in contents.files if file.path != RESPONSE)
    return bool(contents.changed_paths - {RESPONSE}) or has_output(replace(contents, files=files))


def with_skipped_work_doubted(contents: Contents, submission: Submission) -> Contents:
    """Add a gap if the agent made no file, but a skipped file might be the work it was asked for.

    Raise `RefusedError` if there is such a file, and not even an answer to judge beside it.
    """
    skipped = [gap for gap in contents.left_out if gap.origin in ("installed", "litter")]
    if not skipped or has_made_a_file(contents):
        return contents
    doubted = [gap for gap in skipped if _may_be_the_work(gap, contents, submission)]
    if doubted and not has_output(contents):
        raise RefusedError(
            f"The agent left only {some_of([gap.file for gap in doubted], 3)}, which may be its "
            "work or may come from its tools. Name it in the task or a criterion, or `ignore` it."
        )
    # The gap names no file, since an installed file's name could identify the agent.
    unseen = [Gap(file="a file", reason=_MAY_BE_WORK, bears_on="any")] if doubted else []
    return replace(contents, left_out=(*contents.left_out, *unseen))


def _may_be_the_work(gap: Gap, contents: Contents, submission: Submission) -> bool:
    """Return whether a log shows the agent writing a skipped file, or the task hints at it."""
    words = words_for(gap)
    if not words and gap.origin == "litter":
        return False
    calls = (call for file in contents.files if file.log for call in file.log.tool_calls)
    writes = (c for c in calls if c.origin == "own" and _WRITING_TOOL.fullmatch(c.name))
    if any(gap.file in call.arguments for call in writes):
        return True
    if gap.origin == "litter":
        if submission.execution and submission.execution.state != "finished":
            return False
        name = PurePosixPath(gap.file).name
        if answer := "".join(file.text for file in contents.files if file.path == RESPONSE):
            return name in answer
        if is_agents_log_file(gap) and not contents.change_set:
            words |= set(re.findall(r"[a-z]{3,}", name.lower()))
    in_task = set(re.findall(r"[a-z]+", submission.rubric.task.lower()))
    return any({word.removesuffix("s"), word.removesuffix("s") + "s"} & in_task for word in words)


def with_edits_doubted(contents: Contents, task: str) -> Contents:
    """Add a gap for each input that the agent may have edited in place.

    This applies when the rubric has no `inputs/` to compare with. If the only output is a short
    note, the real work may be in any input that is code. Any other input gets a gap only if a
    sentence speaks of editing it, since it is normal to name a file that was only read.
    """
    if UNCHECKED not in contents.notices:
        return contents
    outputs = [file for file in contents.files if file.role == "output"]
    notes = "\n".join(file.text for file in outputs if _is_prose(file))
    told, asked = ("\n".join(_EDIT.findall(text)) for text in (notes, task))
    is_short_note = all(map(_is_prose, outputs)) and len(notes) <= _LONGEST_NOTE
    handed_in = {PurePosixPath(file.path).name for file in outputs}

    def is_doubted(file: File) -> bool:
        name = PurePosixPath(file.path).name
        if file.role != "input" or file.note or name in handed_in:
            return False
        if not is_short_note:
            return file.path in told
        # For prose, a task that asks for an edit is not enough, since the note itself may hold the
        # corrected text.
        is_code = ending_of(name) not in _NOT_CODE
        return is_code or name in told or (name in asked and not _is_prose(file))

    doubted = (
        Gap(
            file=file.path,
            reason=_MAY_BE_EDITED,
            code=Code.INPUT_EDITED,
            bears_on="any",
            is_part=True,
        )
        for file in filter(is_doubted, contents.files)
    )
    return replace(contents, left_out=(*contents.left_out, *doubted))


def _is_prose(file: File) -> bool:
    return ending_of(file.path) in ("md", "txt")
