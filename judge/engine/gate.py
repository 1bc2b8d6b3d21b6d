"""Let submissions in a few at a time, so that only those in flight take memory."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Sized
from contextlib import asynccontextmanager

from judge.grading.memory import PromptMemory
from judge.grading.prepared import PreparedSubmission

MOST_BYTES_HELD = 100_000_000


class Gate:
    def __init__(self, width: int) -> None:
        self.width = width
        self.prompt_memory = PromptMemory()
        self._places = asyncio.Semaphore(width)
        self._reading = asyncio.Lock()
        self._one_left = asyncio.Event()
        self._bytes_held = 0
        self._numbers = itertools.count()

    @asynccontextmanager
    async def admit(
        self, prepare: Callable[[int], PreparedSubmission], in_flight: Sized
    ) -> AsyncIterator[PreparedSubmission]:
        """`prepare` gets the submission's place in the order of arrival."""
        async with self._places:
            async with self._reading:
                while self._bytes_held >= MOST_BYTES_HELD:
                    self._one_left.clear()
                    await self._one_left.wait()
                await asyncio.sleep(0)  # the one before it starts its calls
                number = next(self._numbers)
                # A thread keeps a slow read from holding up calls. With none, it only costs CPU.
                if in_flight:
                    prepared = await asyncio.to_thread(prepare, number)
                else:
                    prepared = prepare(number)
                self._bytes_held += prepared.bytes_held
            try:
                yield prepared
            finally:
                self._bytes_held -= prepared.bytes_held
                self._one_left.set()
