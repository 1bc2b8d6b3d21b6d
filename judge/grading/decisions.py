"""Turn a grader's decision into a verdict, and decide submissions that have no work to show."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from judge.config import Settings
from judge.core.files import Contents
from judge.core.rubric import Criterion, Rubric
from judge.core.scoring import Counting
from judge.core.submission import Submission
from judge.core.text import digest, some_of
from judge.core.verdict import EMPTY_SUBMISSION, PARTLY_READ, Decision, Subject, Verdict, Worth
from judge.grading.checks.run_check import run_check
from judge.grading.prepared import PreparedSubmission
from judge.rubrics.check_types import CHECKS

_ASKED = {"name", "description", "check", "levels", "rests_on", "needs", "applies_if"}
"""The fields of a criterion that say what is asked, and not what the answer is worth."""

_questions: WeakKeyDictionary[PreparedSubmission, dict[str, str]] = WeakKeyDictionary()


def subject_of(submission: Submission, criterion: Criterion) -> Subject:
    """Return the fields that say which submission and criterion a verdict is about."""
    return Subject(
        agent=submission.id.agent,
        scenario=submission.id.scenario,
        trial=submission.id.trial,
        criterion=criterion.name,
        description=criterion.description,
        category=criterion.category,
        tags=submission.tags + criterion.tags,
        **Worth.of(criterion, submission.rubric)._asdict(),
        method=_method(criterion),
        levels=tuple((level.description, level.credit) for level in criterion.levels),
    )


def to_verdict(
    subject: Subject, decision: Decision, prepared: PreparedSubmission, settings: Settings
) -> Verdict:
    """Make a verdict from a decision, with the status and credit that the settings give it."""
    status, credit = Counting(settings.cannot_assess, settings.unproven).of(
        decision, subject.is_fault
    )
    if (questions := _questions.get(prepared)) is None:
        questions = _questions[prepared] = question_hashes(prepared.rubric, prepared.contents)
    fields = vars(subject) | vars(decision.in_diffs(prepared.contents.diffs))
    fields |= {"credit": credit, "left_out": prepared.omissions + decision.left_out}
    return Verdict(
        **fields,
        status=status,
        hash=work_hash(subject, prepared.contents.work_digest),
        question=questions[subject.criterion],
    )


def work_hash(subject: Subject, work_digest: str) -> str:
    """Return a verdict's `hash`, which covers the criterion's name and description and the work."""
    # The letter keeps a spreadsheet from reading the hash as a number.
    return "h" + digest(subject.criterion, subject.description, work_digest)[:15]


def decide_without_work(criteria: Sequence[Criterion], contents: Contents) -> list[Decision] | None:
    """Return the decisions if there is nothing to show a judge, and otherwise None."""
    if any(file.image or file.text.strip() for file in contents.work):
        return None
    unread = [x for x in contents.left_out if x.is_work]
    # A change with no text, such as an empty file, a move or a deletion, can still be judged,
    # because the list of files describes it fully.
    if any(file.change for file in contents.work):
        return None
    if any(x.change and not x.change.has_new_content for x in unread):
        return None
    if not unread:
        why = "Nothing was changed." if contents.change_set else "The submission has no output."
        empty = Decision(
            verdict="fail", explanation=why, flags=(EMPTY_SUBMISSION,), decided_by="check"
        )
        # A negated criterion earns its points on a fail, so empty work gets a pass there.
        unearned = replace(empty, verdict="pass", explanation=f"{why} So it earns no points.")
        # Checks for penalties still run. Empty work must incur a penalty for something that is
        # missing, or doing nothing would score better.
        return [
            run_check(c, contents).flagged(EMPTY_SUBMISSION)
            if c.check and c.max_score < 0
            else (unearned if c.negate else empty)
            for c in criteria
        ]
    names = some_of([f"{item.file} ({item.reason})" for item in unread], 3)
    unknown = Decision(
        verdict="cannot_assess",
        explanation=f"None of the output could be read: {names}.",
        flags=(PARTLY_READ,),
        decided_by="check",
    )
    # A check can still find that a file exists.
    return [run_check(c, contents) if c.check else unknown for c in criteria]


def question_hashes(rubric: Rubric, contents: Contents) -> dict[str, str]:
    """Map each criterion's name to a hash of its question, the task and the work.

    The hash does not depend on the judge, or on a criterion's weight, category or tags.
    """
    shared, hashes = _shared_part(rubric, contents), {}
    for criterion in rubric.criteria:
        # `files` is what a check reads. For a judge, it only says where to start.
        fields = _ASKED | {"files"} if criterion.check else _ASKED
        asked = criterion.model_dump_json(include=fields, exclude_defaults=True)
        sign = "-" if criterion.is_fault else "+"
        context = () if criterion.check else (branch.words for branch in criterion.branches)
        hashes[criterion.name] = "q" + digest(shared, asked, sign, *context)[:15]
    return hashes


def _shared_part(rubric: Rubric, contents: Contents) -> str:
    """Return a hash of the work, shown or not, and of the task and the files that came with it."""
    own_inputs = (f for f in contents.files if f.path.startswith("inputs/") and not f.image)
    given = {file.digest for file in (*rubric.inputs, *rubric.references, *own_inputs)}
    # A picture is a gap only for some judges, so it must not change the hash. Such a gap is
    # textless and has no digest.
    unread = (
        f"{gap.file} {gap.digest}"
        for gap in contents.left_out
        if gap.is_work and gap.bears_on == "any" and not gap.is_part
        if gap.digest or not gap.textless
    )
    masked = (file.digest for file in contents.work if file.unmasked_digest)
    work = (contents.work_digest, contents.pictures_digest, *masked, *unread)
    return digest(rubric.context, rubric.task, *sorted(given), *work)


def _method(criterion: Criterion) -> str:
    """Return a hash of the criterion's check or levels, or "" if it has neither.

    For a plug-in's check, the hash covers the plug-in's code too.
    """
    if not (criterion.check or criterion.levels):
        return ""
    written = criterion.model_dump_json(include={"check", "levels"}, exclude_defaults=True)
    plugin = CHECKS.get(criterion.check.type) if criterion.check else None
    return digest(written, *([plugin.version] if plugin and plugin.version else []))[:8]
