"""Leave a verdict open if work that the judge did not see could change it.

Where part of the work was left out, a verdict stands only if it rests on something that is present
in the rest. The criterion's wording can open a verdict, but never makes one conclusive.
"""

import re
from dataclasses import dataclass, replace

from judge.core.files import IMAGE_NOT_TAKEN, Contents, File, Gap
from judge.core.notices import Code
from judge.core.paths import DOCUMENTS, ending_of, matches_any
from judge.core.rubric import Criterion
from judge.core.text import some_of
from judge.core.verdict import PARTLY_READ, Decision, Omission
from judge.grading.prepared import PreparedSubmission, cap_omissions
from judge.grading.prompts import full_description
from judge.grading.proof import Assessment
from judge.rubrics.wording import hints_at_looks, hints_at_pictures


@dataclass(frozen=True)
class Unseen:
    """The parts of a submission that one judge can't see and that could affect one criterion."""

    gaps: tuple[Omission, ...] = ()
    """Work that was left out. Every verdict on the submission already lists it."""
    images: tuple[Omission, ...] = ()
    """Images that this judge does not take, though others on a panel may."""
    documents: tuple[File, ...] = ()
    """Documents, of which the judge sees the text but not the appearance."""
    logs: tuple[File, ...] = ()
    """Logs, whose pictures are not shown."""

    @property
    def has_gap(self) -> bool:
        """Whether the judge is missing work whose content is unknown."""
        return bool(self.gaps or self.images)


_NOTHING = Unseen()


def unseen_for(criterion: Criterion, prepared: PreparedSubmission, *, images: bool) -> Unseen:
    """Return what a judge can't see that could bear on the criterion."""
    contents = prepared.contents
    if not (contents.left_out or prepared.visual_work):
        return _NOTHING
    gaps = [gap for gap in contents.left_out if _bears_on(gap, criterion, contents)]
    visual = [f for f in prepared.visual_work if not _is_ruled_out(f.path, criterion, contents)]
    return Unseen(
        gaps=tuple(Omission(file=gap.file, reason=gap.reason) for gap in gaps),
        images=tuple(
            Omission(file=file.path, reason=IMAGE_NOT_TAKEN, code=Code.IMAGE)
            for file in visual
            if file.image and not images
        ),
        documents=tuple(file for file in visual if file.role == "output" and not file.image),
        logs=tuple(file for file in visual if file.role == "transcript" and not file.image),
    )


def unmet_need(criterion: Criterion, prepared: PreparedSubmission, *, images: bool) -> str | None:
    """Return why a criterion's `needs` rule out any verdict, or None if the judge can be asked."""
    if "transcript" in criterion.needs and not prepared.has_transcript:
        return "The criterion needs a transcript, and there is none."
    if "images" in criterion.needs:
        unseen = unseen_for(criterion, prepared, images=images)
        if unseen != _NOTHING or not any(file.image for file in prepared.visual_work):
            return "The criterion needs images, and the judge can't see all of how the work looks."
    return None


def reopen_if_incomplete(
    assessment: Assessment, criterion: Criterion, prepared: PreparedSubmission, *, images: bool
) -> Decision:
    """Return the decision, changed to `cannot_assess` if unseen work could change it.

    Our failure to show something must not cost the agent points, or earn it any.
    """
    decision, unseen = assessment.decision, unseen_for(criterion, prepared, images=images)
    if decision.verdict is None or unseen is _NOTHING:
        return decision
    lost = [*unseen.images]
    if not assessment.is_conclusive:
        lost += _looks_in_question(unseen, criterion, decision)
    if not (unseen.gaps or lost):
        return decision
    if not assessment.is_conclusive:
        names = some_of([f"{item.file} ({item.reason})" for item in (*unseen.gaps, *lost)], 3)
        said = (
            ""
            if decision.verdict == "cannot_assess"
            else f"From the rest it said {decision.verdict}: "
        )
        decision = decision.unsettled(
            f"The judge did not see {names}, which could change the verdict. "
            f"{said}{decision.explanation}"
        )
    return replace(decision, left_out=decision.left_out + cap_omissions(lost)).flagged(PARTLY_READ)


def _looks_in_question(unseen: Unseen, criterion: Criterion, decision: Decision) -> list[Omission]:
    """List the documents' appearance and the logs' pictures, if the verdict may depend on them.

    The judge was told that it can't see them. If it then could not assess the criterion, they are
    taken to be the reason.
    """
    missed = decision.verdict == "cannot_assess"
    lost = [
        Omission(file=file.path, reason="how it looks", code=Code.LOOKS)
        for file in unseen.documents
        if missed or hints_at_looks(criterion, _document_ending(file))
    ]
    if unseen.logs and (missed or hints_at_pictures(criterion)):
        lost += [
            Omission(file=file.path, reason="the pictures in it", code=Code.IMAGE)
            for file in unseen.logs
        ]
    return lost


def _bears_on(gap: Gap, criterion: Criterion, contents: Contents) -> bool:
    """Return whether a gap could change the verdict.

    Litter, such as compiled code, counts only if the criterion names it or its `files` match it.
    """
    if gap.change and not gap.change.has_new_content:
        return False
    if gap.bears_on == "any":
        return not _is_ruled_out(gap.file, criterion, contents)
    if gap.bears_on == "nothing":
        return gap.told == "nobody" and _is_named(gap.file, criterion)
    # A glob for a folder of sources is not meant to cover the binaries that were built in it.
    globs = tuple(glob for glob in criterion.files if not gap.textless or ending_of(glob))
    return _is_named(gap.file, criterion) or _matches(globs, gap.file)


def _is_ruled_out(path: str, criterion: Criterion, contents: Contents) -> bool:
    """Return whether the criterion's `files` make the file at `path` irrelevant.

    That is so if `files` matches other work that was shown, and neither that work nor the criterion
    mentions the file at `path`.
    """
    globs = criterion.files
    if not (globs and ending_of(path)) or _matches(globs, path) or _is_named(path, criterion):
        return False
    own = [f for f in contents.work if (f.text or f.image) and _matches(globs, f.path)]
    return bool(own) and not any(path.rpartition("/")[2] in file.text for file in own)


def _matches(globs: tuple[str, ...], path: str) -> bool:
    return matches_any(globs, path, path.removeprefix("outputs/"))


def _is_named(path: str, criterion: Criterion) -> bool:
    """Return whether the criterion mentions the file's name.

    A name with no dot never counts, since it may be an ordinary word.
    """
    name = path.rpartition("/")[2].lower()
    text = f"{criterion.name}\n{full_description(criterion)}".lower()
    if "." not in name or name not in text:
        return False
    return bool(re.search(rf"(?<![a-z0-9_]){re.escape(name)}(?!\.?[a-z0-9_])", text))


def _document_ending(file: File) -> str:
    ending = ending_of(file.path)
    return ending if ending in DOCUMENTS else file.document
