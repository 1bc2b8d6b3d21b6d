"""Prepare a submission for grading: build the views that prompts show, and limit their memory."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from judge.core.files import Contents, File, Gap
from judge.core.paths import DOCUMENTS, ending_of
from judge.core.rubric import Criterion, Rubric
from judge.core.text import digest
from judge.core.verdict import MOST_OMISSIONS, Decision, Omission
from judge.grading.passages import Excerpt, Passages, cost_of
from judge.grading.prompts import Prompts, Stage, list_files
from judge.grading.quotes import LooseText, QuoteFinder
from judge.llm.calls import Prefix

MOST_BYTES_OF_OWN_PROMPTS = 20_000_000
MOST_BYTES_OF_IMAGES_IN_CALLS = 30_000_000

COPIES_OF_TEXT = 3  # the file, the prompt, and its search index or normalised form

_FILE_HEADING = re.compile(r"(?:===== \w+ )?(?:FILE|IMAGE) \w+: ")
_PICTURE_IN_LOG = re.compile(r"\[(?:image|binary data) not shown\]")
_REMARK_IN_LISTING = re.compile(
    r" \((?:output|transcript|not shown|added|modified|renamed|deleted)\b"
)


@dataclass(frozen=True, kw_only=True)
class PromptView:
    """The files, or parts of files, that one call shows to the judge."""

    prefix: Prefix
    stage: Stage
    excerpts: Sequence[Excerpt]
    listing: Sequence[str]
    pictures: frozenset[str]
    """The paths of the agent's images that the call shows."""
    quotes: QuoteFinder
    digest: str
    """A hash of the text shown, which does not depend on the template around it."""


class PreparedSubmission:
    """A submission's files and rubric, with the derived data that all its criteria share."""

    def __init__(
        self,
        rubric: Rubric,
        contents: Contents,
        prompts: Prompts,
        priority: int,
        memory: "PromptMemory",
    ) -> None:
        self.rubric, self.contents, self.prompts = rubric, contents, prompts
        self._priority, self.memory = priority, memory
        self.shared_parts: dict[tuple[int, bool, int], list[PromptView]] = {}
        """The views that `Parts.shared` has built, kept here so that all criteria use them."""
        self._whole: dict[tuple[int, bool], PromptView | None] = {}

    @cached_property
    def size(self) -> int:
        """The bytes that the files' text takes in a prompt."""
        return sum(cost_of(file) for file in self.contents.files)

    @cached_property
    def bytes_held(self) -> int:
        """Roughly how much memory the submission takes while it is graded."""
        images = [file.image for file in self.contents.files if file.image]
        images += [tile for image in images for tile in image.tiles]
        text = self.size * COPIES_OF_TEXT + self.contents.size_for_checks
        return text + sum(len(image.base64) for image in images)

    @cached_property
    def visual_work(self) -> list[File]:
        """The agent's files that text can't show in full: images, documents, logs with pictures."""
        return [file for file in self.contents.work if _is_visual(file)]

    @property
    def has_transcript(self) -> bool:
        """Whether there is a record of what the agent did."""
        return any(file.role == "transcript" for file in self.contents.files)

    @cached_property
    def loose_task(self) -> LooseText:
        """The task's text, in a form in which quotes can be looked up."""
        return LooseText(self.rubric.task)

    @cached_property
    def passages(self) -> Passages:
        """The text cut into passages, except the reference, which every call shows whole."""
        files = [file for file in self.contents.files if file.role != "reference"]
        return Passages(files, self.rubric.task)

    @cached_property
    def task_digest(self) -> str:
        """A hash of the task and its context."""
        return digest(self.rubric.context, self.rubric.task)[:12]

    @cached_property
    def omissions(self) -> tuple[Omission, ...]:
        """The omissions that every verdict lists, with the most important gaps first."""
        ordered = sorted(self.contents.left_out, key=lambda x: (x.bears_on != "any", not x.is_work))
        omissions = [
            Omission(file=x.file, reason=x.reason, code=x.code if x.is_listed else None)
            for x in ordered
        ]
        omissions += [Omission(file=x.place, reason=x.text) for x in self.contents.notices]
        for file in self.contents.files:
            omissions += [
                Omission(file=file.saved_as or file.path, reason=x.text) for x in file.notices
            ]
        of_rubric = (Omission(file="the rubric", reason=str(x)) for x in self.rubric.notices)
        return (*cap_omissions(omissions), *of_rubric)

    def whole(self, budget: int, *, images: bool) -> PromptView | None:
        """Return the view of everything, which all criteria share, or None if it is over budget."""
        if (budget, images) not in self._whole:
            view = None
            if self.size <= budget:
                excerpts = [Excerpt.whole(f) for f in self.contents.files if not f.image]
                excerpts = [e for e in excerpts if e.text or not e.file.note]
                listing = self.listing(max(budget // 4, budget - self.size), images)
                view = self.view(excerpts, listing, images=images, stage="whole")
            self._whole[budget, images] = view
        return self._whole[budget, images]

    def work_listed_as(self, quote: str) -> str | None:
        """Return the path of the agent's file that the quote merely names, or None.

        A quote names a file if it is the file's path, its heading in the prompt, or its line in the
        list of files.
        """
        path = quote.strip().strip("`")
        if heading := _FILE_HEADING.match(path):
            path = path[heading.end() :]
        path = _REMARK_IN_LISTING.split(path, maxsplit=1)[0].removeprefix("./")
        return path if path in self._work_paths else None

    @cached_property
    def _work_paths(self) -> set[str]:
        unshown = {item.file for item in self.contents.left_out if item.is_work}
        return unshown | {file.path for file in self.contents.work}

    def listing(self, budget: int, images: bool) -> list[str]:
        """Return the lines that list the files for the judge, within `budget` bytes."""
        contents = self.contents
        if not images and (hidden := [file for file in contents.files if file.image]):
            # On a panel, some judges take images and some don't.
            unshown = (Gap(file=f.path, reason="an image", change=f.change) for f in hidden)
            files = tuple(file for file in contents.files if not file.image)
            contents = replace(contents, files=files, left_out=(*contents.left_out, *unshown))
        return list_files(contents, budget)

    def view(
        self, excerpts: list[Excerpt], listing: list[str], *, images: bool, stage: Stage
    ) -> PromptView:
        """Render a view that shows these excerpts and this list of files."""
        pictures = [file for file in self.contents.files if images and file.image]
        spans = [] if stage == "whole" else [f"{e.file.path}:{e.start}:{e.end}" for e in excerpts]
        if stage in ("gather", "decide"):
            # Without the stage, a replay could answer one stage with another's reply.
            spans.append(stage)
        listed = (item for item in self.contents.left_out if item.is_listed)
        unshown = (f"{x.file} {x.change}" if x.change else x.file for x in listed)
        return PromptView(
            prefix=self.prompts.prefix(
                self.rubric,
                listing,
                excerpts,
                pictures,
                stage=stage,
                priority=self._priority,
                is_change=self.contents.change_set is not None,
            ),
            stage=stage,
            excerpts=excerpts,
            listing=listing,
            pictures=frozenset(file.path for file in pictures if file.is_work),
            quotes=QuoteFinder(excerpts),
            digest=digest(self.contents.digest, *unshown, *spans, str(len(pictures)))[:16],
        )


def _is_visual(file: File) -> bool:
    if file.role == "transcript" and not file.image:
        return bool(_PICTURE_IN_LOG.search(file.text))
    return bool(file.image) or file.document in DOCUMENTS or ending_of(file.path) in DOCUMENTS


class PromptMemory:
    """Limits the memory used by prompts that await a reply. Submissions in flight share it."""

    def __init__(self) -> None:
        self._own_prompts = _ByteSemaphore(MOST_BYTES_OF_OWN_PROMPTS)
        self._images = _ByteSemaphore(MOST_BYTES_OF_IMAGES_IN_CALLS)

    def for_own_prompt(self, size: int) -> AbstractAsyncContextManager[None]:
        """Reserve `size` bytes while a criterion has a prompt that no other criterion shares."""
        return self._own_prompts.hold(size)

    def for_images(self, prefix: Prefix) -> AbstractAsyncContextManager[None]:
        """Reserve room for a call's images, since the request's body is a copy of them."""
        if not prefix.images:
            return nullcontext()
        return self._images.hold(sum(image.shown_size for _, image in prefix.images))


class _ByteSemaphore:
    """A semaphore that counts bytes, in order of arrival. A request over the limit runs alone."""

    def __init__(self, most: int) -> None:
        self._most, self._held = most, 0
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def hold(self, size: int) -> AsyncIterator[None]:
        async with self._turn:
            while self._held and self._held + size > self._most:
                self._freed.clear()
                await self._freed.wait()
            self._held += size
        try:
            yield
        finally:
            self._held -= size
            self._freed.set()


class Grader(Protocol):
    """Anything that decides criteria for a submission."""

    async def grade(
        self,
        prepared: PreparedSubmission,
        criteria: Sequence[Criterion],
        *,
        speculative: bool = False,
    ) -> list[Decision]:
        """Return a decision for each criterion. If `speculative`, calls are only counted."""


def cap_omissions(omissions: Sequence[Omission], reason_for_rest: str = "") -> tuple[Omission, ...]:
    """Keep the first `MOST_OMISSIONS` omissions, and replace the others with one summary.

    The list is capped because every verdict repeats it. The summary gives `reason_for_rest`, or
    else each distinct reason among the omissions that it replaces.
    """
    if len(omissions) <= MOST_OMISSIONS:
        return tuple(omissions)
    rest = omissions[MOST_OMISSIONS:]
    reasons = sorted({item.reason for item in rest})
    summary = Omission(
        file=f"{len(rest):,} more files",
        reason=reason_for_rest or "; ".join(reasons),
        code=rest[0].code if len(reasons) == 1 else None,
    )
    return (*omissions[:MOST_OMISSIONS], summary)
