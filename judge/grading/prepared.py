"""One submission made ready for judging: read, hashed and rendered once for all its criteria."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from judge.core.files import Contents, LeftOut
from judge.core.rubric import Criterion, Rubric
from judge.core.text import digest
from judge.core.verdict import Decision, Omission
from judge.grading.prompt import Prompts, list_files
from judge.grading.quotes import QuoteFinder
from judge.grading.select import Excerpt, Passages, cost_of
from judge.llm.calls import Prefix

MOST_OMISSIONS = 20


@dataclass(frozen=True, kw_only=True)
class PromptView:
    """What one call shows."""

    prefix: Prefix
    excerpts: Sequence[Excerpt]
    quotes: QuoteFinder
    digest: str
    """Of the text shown, whatever the template around it."""


class PreparedSubmission:
    def __init__(self, rubric: Rubric, contents: Contents, prompts: Prompts, priority: int) -> None:
        self.rubric, self.contents, self.prompts = rubric, contents, prompts
        self._priority = priority
        self._whole: dict[tuple[int, bool], PromptView | None] = {}

    @cached_property
    def size(self) -> int:
        return sum(cost_of(file) for file in self.contents.files)

    @cached_property
    def images(self) -> set[str]:
        return {file.path for file in self.contents.files if file.image}

    @cached_property
    def task_digest(self) -> str:
        return digest(self.rubric.context, self.rubric.task)[:12]

    @cached_property
    def omissions(self) -> tuple[Omission, ...]:
        ordered = sorted(self.contents.left_out, key=lambda item: item.kind != "unseen")
        omissions = [Omission(file=item.file, reason=item.reason) for item in ordered]
        for file in self.contents.files:
            omissions += [Omission(file=file.saved_as or file.path, reason=r) for r in file.remarks]
        return shortened(omissions)

    def whole(self, budget: int, *, images: bool) -> PromptView | None:
        """Everything in one reading, if it fits, so that all criteria share one prefix."""
        if (budget, images) not in self._whole:
            view = None
            if self.size <= budget:
                excerpts = [Excerpt.whole(f) for f in self.contents.files if not f.image]
                excerpts = [e for e in excerpts if e.text or not e.file.note]
                listing = self._listing(max(budget // 4, budget - self.size), images)
                view = self._view(excerpts, listing, images=images, complete=True)
            self._whole[budget, images] = view
        return self._whole[budget, images]

    def in_parts(self, criterion: Criterion, budget: int, *, images: bool) -> Iterator[PromptView]:
        listing = self._listing(budget // 5, images)
        room = budget - sum(map(len, listing))
        for number, excerpts in enumerate(self._passages.views(criterion, room)):
            yield self._view(excerpts, listing, images=images and not number, complete=False)

    def unread(self, views: Sequence[PromptView], why: str) -> list[Omission]:
        read: Counter[str] = Counter()
        for excerpt in (excerpt for view in views for excerpt in view.excerpts):
            read[excerpt.file.path] += excerpt.end - excerpt.start
        missed = [(len(f.text) - read[f.path], f) for f in self.contents.files]
        return [
            Omission(
                file=file.path, reason=f"{count:,} of {len(file.text):,} characters unread: {why}"
            )
            for count, file in sorted(missed, key=lambda item: -item[0])
            if count
        ]

    @cached_property
    def _passages(self) -> Passages:
        return Passages(self.contents.files, self.rubric.task)

    def _listing(self, budget: int, images: bool) -> list[str]:
        contents = self.contents
        if not images and (hidden := [file for file in contents.files if file.image]):
            # On a panel, some judges take images and some don't.
            unshown = (LeftOut(file=file.path, reason="an image") for file in hidden)
            files = tuple(file for file in contents.files if not file.image)
            contents = replace(contents, files=files, left_out=(*contents.left_out, *unshown))
        return list_files(contents, budget)

    def _view(
        self, excerpts: list[Excerpt], listing: list[str], *, images: bool, complete: bool
    ) -> PromptView:
        pictures = [file for file in self.contents.files if images and file.image]
        spans = () if complete else (f"{e.file.path}:{e.start}:{e.end}" for e in excerpts)
        unshown = (item.file for item in self.contents.left_out if item.is_listed)
        return PromptView(
            prefix=self.prompts.prefix(
                self.rubric, listing, excerpts, pictures, complete=complete, priority=self._priority
            ),
            excerpts=excerpts,
            quotes=QuoteFinder(excerpts),
            digest=digest(self.contents.digest, *unshown, *spans, str(len(pictures)))[:16],
        )


class Grader(Protocol):
    async def grade(
        self,
        prepared: PreparedSubmission,
        criteria: Sequence[Criterion],
        *,
        speculative: bool = False,
    ) -> list[Decision]:
        """A decision for each criterion. `speculative` marks calls that may prove unnecessary."""


def shortened(omissions: Sequence[Omission]) -> tuple[Omission, ...]:
    """Every verdict repeats these, so thousands are summed up."""
    if len(omissions) <= MOST_OMISSIONS:
        return tuple(omissions)
    rest = omissions[MOST_OMISSIONS:]
    reasons = {item.reason.rpartition("characters ")[2] for item in rest}
    summed = Omission(file=f"{len(rest):,} more files", reason="; ".join(sorted(reasons)))
    return (*omissions[:MOST_OMISSIONS], summed)
