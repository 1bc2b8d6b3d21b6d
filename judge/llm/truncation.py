"""Detect a server that silently truncates a prompt to fit its context window.

Ollama does this. The only sign is the number of prompt tokens that the server reports, and we can't
check that number without its tokenizer. So when the number looks too low, we send a slightly longer
prompt. If the number does not rise, the server is truncating.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

from judge.llm.calls import BYTES_PER_TOKEN, Call, Fault, Prefix, Reply

PADDING_WORDS = 64
SHORTEST_REPLY = 16
SMALLEST_USUAL_WINDOW = 2_048
LEAST_SHARE_OF_PIECES = 0.8

# Every tokenizer splits text at least this finely: into words, groups of three digits, runs of
# punctuation, and pairs of East Asian characters.
_PIECE = r"[\u2e80-\ud7ff]{1,2}|\d{1,3}|\S?[^\W\d_\u2e80-\ud7ff]{1,10}|[^\w\s]{1,4}"
_ADVICE = "Give the server a larger window (in Ollama, OLLAMA_CONTEXT_LENGTH)."


class Window:
    """Watches one model's server for truncated prompts, and remembers how many tokens it reads."""

    def __init__(self, *, may_be_small: Callable[[], bool]) -> None:
        """`may_be_small` returns whether this server might have a small context window.

        If it might, a token count close to a usual window size, such as 4,096, is tested too. It
        is a function because its answer needs the price list, which a cached run never loads.
        """
        self._may_be_small = may_be_small
        self._cut_to: int | None = None
        self._highest_count = 0
        self._suspect_share = LEAST_SHARE_OF_PIECES
        self._pieces: WeakKeyDictionary[Prefix, int] = WeakKeyDictionary()
        self._testing = asyncio.Lock()

    def refusal(self, call: Call) -> Reply | None:
        """Return a TOO_LONG reply if the prompt would surely be truncated, and otherwise None.

        A server that truncates a prompt keeps at least half a context window of it. So once a
        prompt has been truncated to N tokens, no prompt of over 2 * N tokens fits.
        """
        if self._cut_to and self._count_pieces(call) * self._suspect_share > 2 * self._cut_to:
            return self._too_long(Reply())
        return None

    async def checked(
        self, call: Call, reply: Reply, send: Callable[[Call], Awaitable[Reply]]
    ) -> Reply:
        """Return the reply, or a TOO_LONG one if the server read only a part of the prompt."""
        count = reply.usage.input if reply.usage else 0
        if count and count != self._cut_to and self._looks_cut(call, count):
            async with self._testing:
                if count != self._cut_to and self._looks_cut(call, count):
                    longer = await send(_lengthened(call))
                    if longer.usage and longer.usage.input <= count:
                        self._cut_to = longer.usage.input
                        return self._too_long(reply)
                    if longer.usage:
                        share = 0.9 * count / self._count_pieces(call)
                        self._suspect_share = min(self._suspect_share, share)
                    # TOO_LONG is harmless here, since a server that reports it cuts nothing.
                    elif longer.fault is not Fault.TOO_LONG:
                        return longer if longer.fault else reply
        if count == self._cut_to:
            return self._too_long(reply)
        self._highest_count = max(self._highest_count, count)
        return reply

    def _looks_cut(self, call: Call, count: int) -> bool:
        """Return whether the server's token count suggests that it truncated the prompt.

        A truncated prompt fills the whole context window or half of it, and most window sizes are
        round numbers. So a count is suspect if it is round, or far too low for the prompt's length.
        """
        size = call.request.prefix.size + len(call.question)
        is_round = _is_near(count, 512) or (count > 1_000 and _is_near(count, 500))
        if not is_round and count > 0.9 * size / BYTES_PER_TOKEN:
            return False
        pieces = self._count_pieces(call)
        if count < pieces * self._suspect_share:
            return is_round or pieces > SMALLEST_USUAL_WINDOW
        fills_a_window = _is_near(count, 1_024) or (count > 2_500 and _is_near(count, 1_000))
        return self._may_be_small() and fills_a_window and self._highest_count < count < size

    def _count_pieces(self, call: Call) -> int:
        """Return roughly the fewest tokens that any tokenizer would make of the prompt."""
        prefix = call.request.prefix
        if prefix not in self._pieces:
            self._pieces[prefix] = re.subn(_PIECE, "", prefix.system + prefix.text)[1]
        return self._pieces[prefix] + len(call.question.split())

    def _too_long(self, reply: Reply) -> Reply:
        detail = f"the server reads only {self._cut_to:,} tokens of it"
        return replace(reply, fault=Fault.TOO_LONG, detail=detail, advice=_ADVICE)


def _is_near(count: int, step: int) -> bool:
    """Return whether a count is near a multiple of `step`, as servers are a few tokens off."""
    return (count + 8) % step <= 12 and count > step / 2


def _lengthened(call: Call) -> Call:
    question = call.question + "\n" + " ok" * PADDING_WORDS
    return replace(call, question=question, max_tokens=min(call.max_tokens, SHORTEST_REPLY))
