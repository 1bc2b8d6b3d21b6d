"""Try a call again while that can help, and tell a failing call from a failing endpoint."""

from collections.abc import Awaitable, Callable
from time import monotonic

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, wait_exponential_jitter

from judge.llm.calls import Fault, Reply
from judge.llm.ledger import Halt

LONGEST_WAIT = 120.0
DOWN_AFTER_SECONDS = 45.0
DOWN_AFTER_CALLS = 3
LIMITED_AFTER_SECONDS = 100.0

_RETRIED = (Fault.TRANSIENT, Fault.UNREACHABLE, Fault.RATE_LIMITED)
_BACKOFF = wait_exponential_jitter(multiplier=0.5, max=20, jitter=0.5)
_WORTH_RETRYING = retry_if_result(lambda reply: reply.fault in _RETRIED)


async def with_retries(attempt: Callable[[], Awaitable[Reply]], retries: int, halt: Halt) -> Reply:
    """A 429 uses up no retry, and the limiter does its waiting."""
    failures = 0

    def spent(state: RetryCallState) -> bool:
        nonlocal failures
        failures += _last(state).fault is not Fault.RATE_LIMITED
        return failures > retries or halt.reason is not None

    def pause(state: RetryCallState) -> float:
        reply = _last(state)
        if reply.fault is Fault.RATE_LIMITED:
            return 0
        return max(_BACKOFF(state), reply.retry_after or 0)

    retrying = AsyncRetrying(
        retry=_WORTH_RETRYING, stop=spent, wait=pause, sleep=halt.sleep, retry_error_callback=_last
    )
    reply: Reply = await retrying(attempt)
    return reply


def _last(state: RetryCallState) -> Reply:
    assert state.outcome is not None
    reply: Reply = state.outcome.result()
    return reply


class Health:
    """An endpoint's failures since it last answered."""

    def __init__(self) -> None:
        self._answered_at = 0.0
        self._since: float | None = None
        self._failing: set[str] = set()

    def forget_failures(self) -> None:
        self._since = None
        self._failing.clear()

    def answered_since(self, moment: float) -> bool:
        return self._answered_at >= moment

    def reason_to_stop(self, call_id: str, sent_at: float, reply: Reply) -> str | None:
        now = monotonic()
        if reply.fault is Fault.FATAL:
            return reply.detail
        if reply.fault not in _RETRIED:
            self._answered_at = now
            self.forget_failures()
            return None
        if (reply.retry_after or 0) > LONGEST_WAIT:
            return f"it asks for a wait of {reply.retry_after:,.0f} s. {reply.detail}"
        self._since = self._since or max(sent_at, self._answered_at)
        self._failing.add(call_id)
        silence = now - self._since
        if reply.fault is Fault.RATE_LIMITED:
            down = silence > LIMITED_AFTER_SECONDS
        else:
            down = silence > DOWN_AFTER_SECONDS and len(self._failing) >= DOWN_AFTER_CALLS
        return f"no call has succeeded for {silence:.0f} s. {reply.detail}" if down else None
