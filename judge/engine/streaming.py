"""Work on a few items at a time, taking each only when there is room for it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable
from contextlib import aclosing
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

LOOKAHEAD = 4  # times the width: how far the rest may get ahead of one slow item


async def stream(
    items: Iterable[Item] | AsyncIterable[Item],
    work: Callable[[Item], Awaitable[Result]],
    width: int,
    *,
    ordered: bool,
) -> AsyncGenerator[Result, None]:
    """Results as they come or in the items' order. Closing it cancels the work under way."""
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
        feeder.result()  # what the items raised, after the results of those before
    finally:
        feeder.cancel()
        for unfinished in running:
            unfinished.cancel()
        await asyncio.gather(feeder, *running, return_exceptions=True)


async def each(items: Iterable[Item] | AsyncIterable[Item]) -> AsyncGenerator[Item, None]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item
