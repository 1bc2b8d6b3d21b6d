"""A round's calls wait on disk, so that memory holds no more prompts than go in one job."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from judge.core.errors import StorageError
from judge.engine.budget import worst_case
from judge.engine.dry_run import PENDING
from judge.llm.batches import BatchApi, batch_item
from judge.llm.calls import Call, Reply
from judge.llm.models import Model
from judge.llm.prices import Pricing


class Wanted(NamedTuple):
    id: str
    priority: int
    tokens: int
    worst_cost: float
    offset: int
    size: int


class BatchSender:
    """Gives a round the replies that have come, and notes the calls that have none yet."""

    def __init__(self, model: Model, pricing: Pricing, folder: Path) -> None:
        self.replies: dict[str, Reply] = {}
        self.wanted: dict[str, Wanted] = {}
        self.used: set[str] = set()
        self._model, self._pricing, self._folder = model, pricing, folder
        # Not in the temporary folder, which is often memory itself.
        self._spool = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115

    async def send(self, call: Call) -> Reply:
        if call.id in self.replies:
            self.used.add(call.id)
            return self.replies[call.id]
        if not call.request.speculative and call.id not in self.wanted:
            self._note(call)
        return PENDING

    def items(self, calls: Iterable[Wanted]) -> list[bytes]:
        items = []
        for call in calls:
            self._spool.seek(call.offset)
            items.append(self._spool.read(call.size))
        return items

    def end_round(self) -> None:
        self.wanted.clear()
        self._spool.truncate(0)

    def close(self) -> None:
        self._spool.close()

    def _note(self, call: Call) -> None:
        item, offset = batch_item(self._model, call), self._spool.seek(0, os.SEEK_END)
        try:
            written = 0
            while written < len(item):
                written += self._spool.write(item[written:])
        except OSError as error:
            raise StorageError(
                f"{self._folder}: {error.strerror}. A batch's prompts wait there: free some "
                "space, or choose another --cache-dir."
            ) from None
        self.wanted[call.id] = Wanted(
            id=call.id,
            priority=call.request.prefix.priority,
            tokens=call.estimated_tokens,
            worst_cost=worst_case(call, self._pricing),
            offset=offset,
            size=len(item),
        )


def into_jobs(api: BatchApi, calls: list[Wanted], most_tokens: float) -> Iterator[list[Wanted]]:
    part: list[Wanted] = []
    size = tokens = 0
    for call in calls:
        too_much = size + call.size > api.most_bytes or tokens + call.tokens > most_tokens
        if part and (len(part) == api.most_requests or too_much):
            yield part
            part, size, tokens = [], 0, 0
        part.append(call)
        size, tokens = size + call.size + 1, tokens + call.tokens
    yield part
