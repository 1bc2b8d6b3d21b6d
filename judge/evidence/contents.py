"""Read a whole submission: its work or its change, its logs, and what it was given."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from judge.core.errors import InputError
from judge.core.files import Contents, File, Gap
from judge.core.notices import Code, how_judged
from judge.core.rubric import Criterion
from judge.core.secrets import mask_keys
from judge.core.submission import Submission
from judge.core.text import digest
from judge.evidence.answers import PRINTED, has_output, with_answer, without_thinking
from judge.evidence.changes.checkouts import read_checkout
from judge.evidence.changes.differences import closing_base
from judge.evidence.changes.read_patch import as_patch, with_unused_patches_noted
from judge.evidence.copies import copies_to_leave_out
from judge.evidence.doubts import has_made_a_file, with_edits_doubted, with_skipped_work_doubted
from judge.evidence.gaps import with_gaps_recorded, with_skipped_folders_searched
from judge.evidence.inputs import UNCHECKED, untouched, with_copies_named, with_inputs
from judge.evidence.key_files import keys_in_diffs
from judge.evidence.origin import Origins, is_agents_log_file
from judge.evidence.transcripts import with_logs_placed
from judge.evidence.walk import (
    FileRules,
    NoResultError,
    OtherTaskError,
    RefusedError,
    TooLargeError,
    keys_in_files,
    read_workspace,
    walk,
)
from judge.evidence.workspaces import FolderWorkspace, Without


def read_submission(submission: Submission, rules: FileRules) -> Contents:
    """Read a submission into what the judge is shown: its inputs, its work and any reference.

    Raise `RefusedError` if the submission as a whole can't be read.
    """
    rules = replace(rules, origins=Origins(submission.rubric, rules.transcripts))
    if submission.failure:
        raise NoResultError(mask_keys(submission.failure, rules.keys))
    if submission.changed_since == "task":
        raise OtherTaskError(
            "The task has changed since `judge run` made this attempt. Make it "
            "anew with `judge run --again`, or score it with the task that it got."
        )
    try:
        with closing_base(submission.base.files if submission.base else None):
            contents = _read(submission, rules)
            if copied := _copied_keys(submission, contents, rules):
                masked = _read(submission, replace(rules, keys_in_files=copied))
                # Stored labels are tied to the hash of the work, which masking must not change.
                return replace(masked, work_digest=contents.work_digest)
            return contents
    except TooLargeError as error:
        raise RefusedError(
            f"The submission has {error}. Leave some out with `ignore:` in the config."
        ) from None
    except InputError as error:
        # A repository broke after the run began, which fails only this submission.
        raise RefusedError(str(error)) from None
    except OSError as error:
        raise RefusedError(f"{error.filename}: {error.strerror}.") from None


def _copied_keys(
    submission: Submission, contents: Contents, rules: FileRules
) -> tuple[tuple[str, str], ...]:
    """Return (secret key, mask name) for each key from a secret file that other text repeats.

    Keys in quoted diffs of secret files count too.
    """
    keys: dict[str, str] = {}
    for file in contents.files:
        keys |= keys_in_diffs(file.text, rules.is_searched_for_keys)
    paths = [*(file.path for file in contents.files), *(gap.file for gap in contents.left_out)]
    paths += (contents.change_set and contents.change_set.unchanged) or ()
    if any(map(rules.is_searched_for_keys, paths)):
        base, inputs = submission.base, submission.rubric.inputs_folder
        sources = (base.files if base else None, FolderWorkspace(inputs) if inputs else None)
        patches = contents.change_set.patches if contents.change_set else ()
        for workspace in filter(None, (*sources, submission.files)):
            keys |= keys_in_files(workspace, rules, patches)
    kept = "\n".join(_all_text(contents)) if keys else ""
    return tuple(item for item in keys.items() if item[0] in kept)


def _all_text(contents: Contents) -> Iterator[str]:
    """Yield the text that the judge is shown, and the text that only a check may quote."""
    unchanged = contents.change_set.unchanged_files if contents.change_set else ()
    for file in (*contents.files, *unchanged):
        if isinstance(file, File):
            yield file.text
            if file.change:
                yield file.change.whole_text or file.change.deleted_text


def _read(submission: Submission, rules: FileRules) -> Contents:
    """Read the submission once, masking the keys that `rules` knows of."""
    base, rubric = submission.base, submission.rubric
    own = _work_and_inputs(submission, rules)
    if logs := _logs_that_are_work(own, submission):
        rules = replace(rules, origins=Origins(rubric, rules.transcripts, own_logs=logs))
        own = _work_and_inputs(submission, rules)
    if copies := copies_to_leave_out(own, submission, rules):
        own = _work_and_inputs(submission, rules, [gap.file for gap in copies])
        own = replace(own, left_out=(*own.left_out, *copies))
    own = with_logs_placed(own)
    if outage := next((f.log.outage for f in own.files if f.log and f.log.outage), None):
        raise NoResultError(outage)
    own = replace(own, left_out=own.left_out + submission.left_out)
    notices = (n for n in (base.notices if base else ()) if n.code != Code.BASE_IN_DOUBT)
    own = own.noting(*submission.notices, *notices)
    printed = submission.execution.log if submission.execution else PRINTED
    if own.change_set:
        own = _change_or_answer(own, printed, submission)
    else:
        own = _with_work_found(with_answer(own, printed, rubric), submission)
        if not submission.outputs_only:
            own = with_edits_doubted(own, rubric.task)
    own = with_skipped_work_doubted(own, submission)
    if any(file.path == printed and not file.log for file in own.files):
        files = (
            without_thinking(f, rubric, is_answer=True) if f.path == printed else f
            for f in own.files
        )
        own = replace(own, files=tuple(files))
    contents = _with_references(own, submission.rubric.references)
    contents = with_skipped_folders_searched(contents, submission)
    work_digest = _work_digest(contents)
    pictures = [picture.image.base64 for file in contents.work for picture in file.pictures]
    pictures += [file.digest for file in contents.files if file.image and file.role == "input"]
    contents = with_gaps_recorded(contents, rules)
    return replace(contents, work_digest=work_digest, pictures_digest=digest(*pictures))


def _logs_that_are_work(own: Contents, submission: Submission) -> set[str]:
    """Return the skipped `*.log` files that count as the agent's work.

    They do if the agent made other files too, or if a plain folder holds no other work.
    """
    if not own.left_out:
        return set()
    is_alone = not (own.work or own.change_set or submission.execution or has_output(own))
    if not (is_alone or has_made_a_file(own)):
        return set()
    return {gap.file for gap in own.left_out if is_agents_log_file(gap, is_alone=is_alone)}


def _work_digest(contents: Contents) -> str:
    """Return the hash that stored labels are tied to. A masked file counts as one not shown."""
    shown = [file.digest for file in contents.work if not file.unmasked_digest]
    unshown = [(gap.file, gap.change) for gap in contents.left_out if gap.is_work]
    unshown += [(file.path, file.change) for file in contents.work if file.unmasked_digest]
    unshown.sort(key=lambda item: item[0])
    return digest(*shown, *(f"{path} {change}" for path, change in unshown if change))


def _work_and_inputs(
    submission: Submission, rules: FileRules, copies: Collection[str] = ()
) -> Contents:
    """Read the work as a checkout, a patch or plain files, and add the agent's inputs.

    The files at the paths in `copies` are passed over.
    """
    assert submission.files is not None
    base = submission.base
    # The files that a task embeds have not been through a reader.
    inputs = tuple(
        file
        if (text := mask_keys(file.text, rules.keys)) is file.text
        else replace(file, text=text)
        for file in submission.rubric.inputs
    )
    as_given = untouched(submission.files, submission.given)
    not_own = as_given.union(copies)
    change = read_checkout(submission, base, rules, not_own) if base else None
    if change is None:
        own = read_workspace(
            Without(submission.files, not_own),
            rules,
            outputs_only=submission.outputs_only,
            find_logs=True,
        )
        change = as_patch(own, submission, rules)
        if change is None:
            if base and own.work:
                reason = "no copy of the base, and so judged whole"
                own = own.noting(how_judged(reason, "the submission"))
            own = with_inputs(with_unused_patches_noted(own, rules), inputs, submission)
            return with_copies_named(own, as_given)
    elif _is_clean_but_for_notes(change):  # a patch may lie in or beside a clean checkout
        change = as_patch(change, submission, rules) or change
    if base and base.error_if_unchanged and not change.changed_paths:
        raise RefusedError(base.error_if_unchanged)
    if base and base.is_inputs:
        in_base = {
            entry.file if isinstance(entry, Gap) else entry.path
            for entry in walk(base.files, replace(rules, origins=None))
        }
        inputs = tuple(f for f in inputs if f.path.removeprefix("inputs/") not in in_base)
    return with_inputs(change, inputs, submission)


def _is_clean_but_for_notes(change: Contents) -> bool:
    """Return whether a checkout is unchanged, apart from files added to its top folder."""
    added = {file.path for file in change.files if not file.is_diff and "/" not in file.path}
    has_own_patch = change.change_set is not None and bool(change.change_set.patches)
    return change.changed_paths <= added and not has_own_patch


def _change_or_answer(contents: Contents, printed: str, submission: Submission) -> Contents:
    """If the base is unchanged, choose what is judged: other files, an answer, or nothing.

    An answer does not stand in for a change that the rubric's checks expect.
    """
    if contents.changed_paths or any(item.is_work for item in contents.left_out):
        return contents
    may_answer = not any(map(_expects_a_change, submission.rubric.criteria))
    answered = with_answer(contents, printed, submission.rubric) if may_answer else contents
    if has_output(answered):
        reason = "it changes no file, so only its answer or the files beside the change are judged"
        return answered.noting(how_judged(reason, "the submission"))
    if may_answer and any(file.log and not file.log.complete for file in contents.files):
        return contents  # the answer may be in the part that is missing
    reason = "a log, and no file was changed"
    logs = [Gap(file=f.path, reason=reason) for f in contents.work if f.role == "transcript"]
    given = tuple(file for file in contents.files if not file.is_work)
    return replace(contents, files=given, left_out=(*contents.left_out, *logs))


def _expects_a_change(criterion: Criterion) -> bool:
    """Return whether the criterion has a check that requires or restricts a change to the files."""
    check = criterion.check
    if check is None or check.reads != "changes":
        return check is not None and check.in_ in ("added", "removed")
    return bool(check.how) or check.negate == (criterion.max_score < 0)


def _with_references(contents: Contents, references: tuple[File, ...]) -> Contents:
    """Add the reference files, renaming any whose path is already taken."""
    taken = {file.path for file in contents.files} if references else set()
    files = list(contents.files)
    for file in references:
        while file.path in taken:
            file = replace(file, path=f"reference/{file.path}")
        files.append(file)
    return replace(contents, files=tuple(files))


def _with_work_found(contents: Contents, submission: Submission) -> Contents:
    """Look for the work elsewhere if no file counts as output by its name and place.

    A file that the task asks for becomes output. If the work can only be in `inputs/`, and there is
    nothing to compare that with, the submission is refused.
    """
    has_output_file = any(file.role == "output" for file in contents.files)
    if has_output_file or any(item.is_work for item in contents.left_out):
        return contents
    task = submission.rubric.task
    if asked_for := [f for f in contents.work if not f.log and f.path.rpartition("/")[2] in task]:
        remark = "the task asks for it and there is no other output, so it is judged as output"
        files = [
            replace(file, role="output").noting(how_judged(remark)) if file in asked_for else file
            for file in contents.files
        ]
        return replace(contents, files=tuple(files))
    if not submission.outputs_only and UNCHECKED in contents.notices:
        raise RefusedError(
            "The submission has no output but what is in inputs/, and nothing tells if the agent "
            "changed that. Put the files that it was given in inputs/ beside the rubric."
        )
    return contents
