"""Split a submission that is too large for one call into parts, and judge a criterion on them.

`PartsReader` is the one loop over the parts. Each kind of judge subclasses it with its rule for
combining the answers: `QuoteCombiner` for written verdicts, and `ProbabilityCombiner`.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from judge.core.files import File
from judge.core.notices import Code
from judge.core.rubric import Criterion
from judge.core.text import byte_size, some_of
from judge.core.verdict import PARTLY_READ, READ_IN_PARTS, Decision, Omission
from judge.grading.asker import Asker
from judge.grading.passages import HEADER_BYTES, Excerpt, cost_of, joined
from judge.grading.prepared import PreparedSubmission, PromptView, cap_omissions
from judge.grading.proof import Assessment
from judge.grading.quotes import TextSpan

MOST_SHARE_OF_REFERENCE = 2 / 3
MOST_SHARE_OF_REPEATED_OUTPUT = 1 / 4
SHARE_OF_BEST_MATCHES = 0.15
CHARACTERS_AROUND_QUOTE = (400, 100, 0)

_PAST_THE_LIMIT = "past max_reads"

_Step = tuple[PromptView, Sequence[Excerpt]]
"""A view to ask about, and the text that no longer counts as unread afterwards."""


class Parts:
    """Builds the views of a submission's parts, each limited to `budget` bytes.

    Every view has the list of files and the reference. Images go in the first part and in the
    deciding view, which is the one that the final call shows.
    """

    def __init__(self, prepared: PreparedSubmission, budget: int, *, images: bool) -> None:
        self._prepared, self._budget, self._images = prepared, budget, images
        self._listing = prepared.listing(budget // 5, images)
        texts = [file for file in prepared.contents.files if file.text]
        references = [file for file in texts if file.role == "reference"]
        self._reference = [Excerpt.whole(file) for file in references]
        room = budget - sum(map(len, self._listing))
        self.reference_fits = not references or _cost(references) <= room * MOST_SHARE_OF_REFERENCE
        self._room = room - _cost(references)
        # A short output is repeated in every part, since a log or a table of data means little
        # without the report that it supports.
        self._short_output = [file for file in texts if file.role == "output"]
        if _cost(self._short_output) > self._room * MOST_SHARE_OF_REPEATED_OUTPUT:
            self._short_output = []

    def shared(self, most: int) -> list[PromptView]:
        """Return all the text in order, as views that every criterion shares.

        The list is empty if that would take more than `most` views.
        """
        views, key = self._prepared.shared_parts, (self._budget, self._images, most)
        if key not in views:
            parts = self._in_order(self._short_output, most) or self._in_order([], most)
            views[key] = [
                self._prepared.view(
                    self._with_reference(excerpts),
                    self._listing,
                    images=self._images and not number,
                    stage="gather",
                )
                for number, excerpts in enumerate(parts)
            ]
        return views[key]

    def best_first(self, criterion: Criterion) -> Iterator[list[Excerpt]]:
        """Yield the excerpts of each part, starting with the most relevant to the criterion."""
        return self._prepared.passages.best_first(criterion, self._room)

    def search_view(self, excerpts: list[Excerpt], *, first: bool) -> PromptView:
        """Return the view of one part that `best_first` gave."""
        return self._prepared.view(
            self._with_reference(excerpts),
            self._listing,
            images=self._images and first,
            stage="search",
        )

    def deciding(
        self, criterion: Criterion, quoted: Sequence[TextSpan], *, all_read: bool
    ) -> PromptView | None:
        """Return the final call's view of the quotes in context, or None if they don't fit.

        Any room that is left goes to a short output and to the passages that best match the
        criterion.
        """
        for margin in CHARACTERS_AROUND_QUOTE:
            excerpts = self._joined([_around(span, margin) for span in quoted])
            if _size(excerpts) <= self._room:
                break
        else:
            return None
        if _size(excerpts) + _cost(self._short_output) <= self._room:
            excerpts += map(Excerpt.whole, self._short_output)
        room = min(self._room - _size(excerpts), int(self._room * SHARE_OF_BEST_MATCHES))
        excerpts += self._prepared.passages.best_matches(criterion, room)
        return self._prepared.view(
            self._with_reference(self._joined(excerpts)),
            self._listing,
            images=self._images,
            stage="decide" if all_read else "search",
        )

    def like_deciding(self, criterion: Criterion) -> PromptView:
        """Return a stand-in for the deciding view, for estimating its cost.

        It is as large as a deciding view can be, and like one it is shared with no other criterion.
        """
        excerpts = self._with_reference(next(self.best_first(criterion)))
        listing = [*self._listing, criterion.name]
        return self._prepared.view(excerpts, listing, images=self._images, stage="decide")

    def unread(self, excerpts: Sequence[Excerpt], why: str) -> list[Omission]:
        """List the files that the excerpts don't fully cover, with the most unread text first."""
        read: Counter[str] = Counter()
        for excerpt in (*excerpts, *self._reference):
            read[excerpt.file.path] += excerpt.end - excerpt.start
        files = self._prepared.contents.files
        missed = [(len(file.text) - read[file.path], file) for file in files]
        return [
            Omission(
                file=file.path,
                reason=f"{count:,} of {len(file.text):,} characters unread: {why}",
                code=Code.READ_LIMIT,
            )
            for count, file in sorted(missed, key=lambda item: -item[0])
            if count
        ]

    def _in_order(self, repeated: list[File], most: int) -> list[list[Excerpt]]:
        room = self._room - _cost(repeated)
        parts = list(islice(self._prepared.passages.in_order(room, but=repeated), most + 1))
        if len(parts) > most:
            return []
        return [self._joined([*part, *map(Excerpt.whole, repeated)]) for part in parts]

    def _joined(self, excerpts: list[Excerpt]) -> list[Excerpt]:
        return joined(excerpts, self._prepared.contents.files)

    def _with_reference(self, excerpts: list[Excerpt]) -> list[Excerpt]:
        return [*excerpts, *self._reference]


def _around(span: TextSpan, margin: int) -> Excerpt:
    """Widen a span by up to `margin` characters on each side, to whole lines where possible."""
    text = span.file.text
    start, end = max(0, span.start - margin), min(len(text), span.end + margin)
    if start:
        start = text.find("\n", start - 1, span.start) + 1 or start
    if end < len(text):
        end = text.rfind("\n", span.end, end) + 1 or end
    return Excerpt(span.file, start, end, span.line - text.count("\n", start, span.start))


def _cost(files: Sequence[File]) -> int:
    return sum(map(cost_of, files))


def _size(excerpts: Sequence[Excerpt]) -> int:
    return sum(byte_size(e.text) + len(e.file.path) + HEADER_BYTES for e in excerpts)


@dataclass(frozen=True)
class Unsettled:
    """The outcome when the answers on the parts don't decide the criterion, with the reason."""

    explanation: str


class PartsReader(ABC):
    """Asks about each part in turn, and combines the answers. Use an instance only once.

    If all of the text fits in `max_reads` calls, it is read in order, in parts that all criteria
    share. Otherwise the reader searches: it reads the parts most relevant to the criterion first.
    """

    def __init__(self, asker: Asker, criterion: Criterion, budget: int, max_reads: int) -> None:
        self.asker, self.criterion = asker, criterion
        self.budget, self.max_reads = budget, max_reads
        self.parts = Parts(asker.prepared, budget, images=asker.takes_images)
        self.is_searching = False
        self.pending: Assessment | None = None
        """The first answer whose reply is still to come, in a dry run or a batch job."""
        self._read: list[Excerpt] = []

    async def read(self) -> Assessment:
        """Read as much of the submission as `max_reads` allows, and return the assessment."""
        if not self.parts.reference_fits:
            why = (
                "The reference leaves too little room for the work. "
                "Shorten it, or raise evidence_tokens."
            )
            return self.finish(Unsettled(why))
        if views := self.parts.shared(self.max_reads):
            return await self._loop((view, ()) for view in views)
        return await self.search()

    async def search(self) -> Assessment:
        """Read the most relevant parts first, up to `max_reads` of them."""
        self.is_searching = True
        async with self.asker.prepared.memory.for_own_prompt(self.bytes_held_in_search()):
            return await self._loop(self._search_steps())

    def _search_steps(self) -> Iterator[_Step]:
        best = islice(self.parts.best_first(self.criterion), self.max_reads)
        for number, excerpts in enumerate(best, 1):
            if number == self.max_reads and (view := self.view_for_last_call()):
                yield view, ()
            else:
                yield self.parts.search_view(excerpts, first=number == 1), excerpts

    async def _loop(self, steps: Iterable[_Step]) -> Assessment:
        for view, excerpts in steps:
            answer = await self.ask_part(view)
            if answer.decision.verdict is None and not answer.decision.pending:
                return answer
            self._read += excerpts
            if answer.decision.pending:
                self.pending = self.pending or answer
            elif self.is_searching and self.ends_search(answer):
                return self.finish(answer, "a quote had settled the criterion")
            else:
                self.keep(answer, view)
        return await self._conclude()

    async def _conclude(self) -> Assessment:
        """Combine the answers. If text went unread, accept only a verdict it could not change."""
        unread = self.unread()
        if self.pending:
            await self.count_later_calls(all_read=not unread)
            return self.pending
        if not unread:
            return self.finish(await self.combine())
        names = some_of([item.file for item in unread], 3)
        return self.finish(await self.finding_despite_unread(names))

    def unread(self, why: str = _PAST_THE_LIMIT) -> list[Omission]:
        """List the files that the search has not read in full, with `why` as the reason."""
        return self.parts.unread(self._read, why) if self.is_searching else []

    def finish(
        self, outcome: Assessment | Unsettled, why_unread: str = _PAST_THE_LIMIT
    ) -> Assessment:
        """Record on the outcome that the work was read in parts, and what went unread."""
        left_out = cap_omissions(self.unread(why_unread), reason_for_rest=f"unread: {why_unread}")
        if isinstance(outcome, Unsettled):
            decision = Decision(judge=self.asker.judge, left_out=left_out)
            return Assessment(decision.unsettled(outcome.explanation).flagged(PARTLY_READ))
        if outcome.decision.verdict is None:
            return outcome
        decision = replace(outcome.decision, left_out=left_out)
        flag = PARTLY_READ if left_out else READ_IN_PARTS
        return replace(outcome, decision=decision.flagged(flag))

    # The rest is the combining rule, which each kind of judge supplies.

    @abstractmethod
    async def ask_part(self, view: PromptView) -> Assessment:
        """Ask the judge about one part."""

    @abstractmethod
    def keep(self, answer: Assessment, view: PromptView) -> None:
        """Store what `combine` will need from the answer on one part."""

    @abstractmethod
    async def combine(self) -> Assessment | Unsettled:
        """Decide the criterion, given that every part was read."""

    @abstractmethod
    async def finding_despite_unread(self, unread_files: str) -> Assessment | Unsettled:
        """Return a part's verdict that the unread text could not change, if there is one."""

    @abstractmethod
    async def count_later_calls(self, *, all_read: bool) -> None:
        """Count, without sending them, the calls that may follow once pending replies come."""

    @abstractmethod
    def bytes_held_in_search(self) -> int:
        """Return how many bytes of prompts a search keeps in memory at once."""

    def ends_search(self, answer: Assessment) -> bool:
        """Return whether this answer makes it unnecessary to read further."""
        return False

    def view_for_last_call(self) -> PromptView | None:
        """Return what to show in the last call that the limit allows, or None for the next part."""
        return None
