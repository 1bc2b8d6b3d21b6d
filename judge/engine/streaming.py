"""Process a few items at a time, taking the next item only when a slot is free."""

import asyncio
import itertools
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Sized,
)
from contextlib import aclosing, asynccontextmanager
from typing import TypeVar

from judge.grading.prepared import PreparedSubmission, PromptMemory

Item = TypeVar("Item")
Result = TypeVar("Result")

LOOKAHEAD = 4  # how far other items may get ahead of a slow one, in multiples of the width

MOST_BYTES_HELD = 100_000_000


async def stream(
    items: Iterable[Item] | AsyncIterable[Item],
    work: Callable[[Item], Awaitable[Result]],
    width: int,
    *,
    ordered: bool,
) -> AsyncGenerator[Result, None]:
    """Yield `work(item)` for each item, with about `width` of them under way at once.

    Results come in the items' order if `ordered`, and otherwise as they finish. Closing the
    generator cancels the work under way.
    """
    room = asyncio.Semaphore(width * LOOKAHEAD if ordered else width)
    ready: asyncio.Queue[asyncio.Future[Result] | None] = asyncio.Queue()
    running: set[asyncio.Future[Result]] = set()

    async def feed() -> None:
        try:
            async with aclosing(each(items)) as pending:
                async for item in pending:
                    task = asyncio.ensure_future(work(item))
                    running.add(task)
                    if ordered:
                        ready.put_nowait(task)
                    else:
                        task.add_done_callback(ready.put_nowait)
                    await room.acquire()
        finally:
            ready.put_nowait(None)

    await room.acquire()
    feeder = asyncio.create_task(feed())
    try:
        while running or not feeder.done():
            if task := await ready.get():
                yield await task
                running.remove(task)
                room.release()
        feeder.result()  # raise an error in `items` only after the earlier items' results
    finally:
        feeder.cancel()
        for unfinished in running:
            unfinished.cancel()
        await asyncio.gather(feeder, *running, return_exceptions=True)


async def each(items: Iterable[Item] | AsyncIterable[Item]) -> AsyncGenerator[Item, None]:
    """Yield the items of an ordinary or an asynchronous iterable."""
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item


class Admission:
    """Limits how many submissions, and how many bytes of them, are in memory at once."""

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
        """Wait for a free slot, and yield the submission that `prepare` reads into memory.

        `prepare` gets the submission's number in the order of arrival. `in_flight` holds the calls
        that are under way.
        """
        async with self._places:
            async with self._reading:
                while self._bytes_held >= MOST_BYTES_HELD:
                    self._one_left.clear()
                    await self._one_left.wait()
                await asyncio.sleep(0)  # let the previous submission start its calls
                number = next(self._numbers)
                # A thread keeps a slow read from holding up calls. If no call is in flight,
                # a thread would only cost CPU.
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
