"""Bound the memory that prompts take while they wait for their turn or their reply."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from judge.llm.calls import Prefix

MOST_BYTES_OF_OWN_PROMPTS = 20_000_000
MOST_BYTES_OF_IMAGES_IN_CALLS = 30_000_000


class PromptMemory:
    """Shared by all the submissions in flight."""

    def __init__(self) -> None:
        self._own_prompts = _Allowance(MOST_BYTES_OF_OWN_PROMPTS)
        self._images = _Allowance(MOST_BYTES_OF_IMAGES_IN_CALLS)

    def for_own_prompt(self, size: int) -> AbstractAsyncContextManager[None]:
        """Held while a criterion has a prompt that no other shares."""
        return self._own_prompts.hold(size)

    def for_images(self, prefix: Prefix) -> AbstractAsyncContextManager[None]:
        """Held during a call, whose body is a copy of them."""
        if not prefix.images:
            return nullcontext()
        return self._images.hold(sum(image.shown_size for _, image in prefix.images))


class _Allowance:
    """First come, first served. What is larger than the whole of it goes alone."""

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
