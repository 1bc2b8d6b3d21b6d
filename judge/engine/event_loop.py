"""Run coroutines from synchronous code, even if an event loop is already running."""

import asyncio
import atexit
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, in another thread if this one already has an event loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_thread(work)
    return asyncio.run(work)


def _in_thread(work: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.ensure_future(work)
        started.set_result(task)
        return await task

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(copy_context().run, asyncio.run, main()).result()
        except KeyboardInterrupt:
            task = started.result()
            task.get_loop().call_soon_threadsafe(task.cancel)
            raise


class BackgroundLoop:
    """An event loop in a thread of its own, to which any thread or other loop can hand work."""

    def __init__(self, last: Callable[[], Awaitable[None]]) -> None:
        """Start the thread. `last` is awaited when the loop stops."""
        self._last, self._process = last, os.getpid()
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="judge", daemon=True)
        atexit.register(self.close)
        self._thread.start()

    @property
    def is_forked(self) -> bool:
        """Whether this is a forked child process, in which the loop's thread does not exist."""
        return os.getpid() != self._process

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Run a coroutine on the loop. Cancelling the returned future cancels it."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def stop(self) -> None:
        """Tell the loop to stop, and return at once.

        It must not wait, because the garbage collector may call it while any lock is held.
        """
        if not self.is_forked:
            with suppress(RuntimeError):  # it has stopped already
                self._loop.call_soon_threadsafe(self._stopping.set)

    def close(self) -> None:
        """Cancel the running tasks, and wait for the thread to end."""
        self.stop()
        if not self.is_forked and threading.current_thread() is not self._thread:
            self._thread.join()

    async def _until_stopped(self) -> None:
        await self._stopping.wait()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._last()

    def _serve(self) -> None:
        try:
            self._loop.run_until_complete(self._until_stopped())
        finally:
            self._loop.close()
            atexit.unregister(self.close)
