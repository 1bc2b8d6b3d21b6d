"""Queue the calls that are waiting to go into a batch job.

They wait on disk, so that memory never holds more prompts than go into one job.
"""

import os
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from judge.core.errors import StorageError
from judge.engine.budget import worst_case
from judge.engine.dry_run import PENDING, expected_output
from judge.engine.setup import Setup
from judge.llm.calls import Call, Reply, Usage
from judge.llm.models import Model
from judge.llm.providers.batch_apis import batch_api_of


class WantedCall(NamedTuple):
    """A call that has no reply yet. Its request is stored in a temporary file, at `offset`."""

    model: Model
    id: str
    key: str
    priority: int
    tokens: int
    likely_cost: float
    worst_cost: float
    offset: int
    size: int


class BatchSender:
    """Answers calls from the replies received so far, and queues the other calls for a job."""

    def __init__(self, model: Model, setup: Setup) -> None:
        self.replies: dict[str, Reply] = {}
        self.wanted: dict[str, WantedCall] = {}
        self._model, self._pricing, self._folder = model, setup.pricing[model], setup.cache_folder
        self._output_tokens = setup.settings.expected_output_tokens
        self._api = batch_api_of(model)
        # Not in the temporary folder, which is often memory itself.
        self._spool = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115

    async def send(self, call: Call) -> Reply:
        """Return the call's reply if it has arrived. Otherwise, queue the call for a job."""
        if call.id in self.replies:
            return self.replies[call.id]
        if not call.request.speculative and call.id not in self.wanted:
            self._note(call)
        return PENDING

    def items(self, calls: Iterable[WantedCall]) -> list[bytes]:
        """Read these calls' encoded requests back from disk."""
        items = []
        for call in calls:
            self._spool.seek(call.offset)
            items.append(self._spool.read(call.size))
        return items

    def end_round(self) -> None:
        """Clear the queued calls. The next round queues those that it still needs."""
        self.wanted.clear()
        self._spool.truncate(0)

    def close(self) -> None:
        """Delete the file of waiting calls."""
        self._spool.close()

    def _note(self, call: Call) -> None:
        item = self._api.item(self._model, call)
        offset = self._spool.seek(0, os.SEEK_END)
        try:
            written = 0
            while written < len(item):
                written += self._spool.write(item[written:])
        except OSError as error:
            raise StorageError(
                f"{self._folder}: {error.strerror}. A batch's prompts wait there: free some "
                "space, or choose another --cache-dir."
            ) from None
        output = min(call.max_tokens, expected_output(call, self._output_tokens))
        self.wanted[call.id] = WantedCall(
            model=self._model,
            id=call.id,
            key=call.key,
            priority=call.request.prefix.priority,
            tokens=call.estimated_tokens,
            likely_cost=self._pricing.cost(Usage(input=call.estimated_tokens, output=output)) or 0,
            worst_cost=worst_case(call, self._pricing),
            offset=offset,
            size=len(item),
        )
