"""Retry failed calls, and distinguish a single failing call from a failing server."""

from collections.abc import Awaitable, Callable
from time import monotonic

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, wait_exponential_jitter

from judge.llm.calls import Call, Fault, Prefix, Reply, Request
from judge.llm.ledger import Halt

LONGEST_WAIT = 120.0
DOWN_AFTER_SECONDS = 45.0
DOWN_AFTER_CALLS = 3
LIMITED_AFTER_SECONDS = 100.0
REJECTIONS_BEFORE_DOUBT = 3

_FAILING = (Fault.TRANSIENT, Fault.UNREACHABLE, Fault.PLUGIN)
_RETRIED = (*_FAILING, Fault.RATE_LIMITED)
_BACKOFF = wait_exponential_jitter(multiplier=0.5, max=20, jitter=0.5)
_WORTH_RETRYING = retry_if_result(lambda reply: reply.fault in _RETRIED)


async def with_retries(attempt: Callable[[], Awaitable[Reply]], retries: int, halt: Halt) -> Reply:
    """Call `attempt` until its reply needs no retry, or the retries are used up.

    A 429 uses up no retry, and the limiter does the waiting for it.
    """
    first = await attempt()
    if first.fault not in _RETRIED:
        return first  # most calls end here, which saves the CPU of setting up retries
    unseen, failures = [first], 0

    async def next_reply() -> Reply:
        return unseen.pop() if unseen else await attempt()

    def is_exhausted(state: RetryCallState) -> bool:
        nonlocal failures
        failures += _last(state).fault is not Fault.RATE_LIMITED
        return failures > retries or halt.reason is not None

    def pause(state: RetryCallState) -> float:
        reply = _last(state)
        if reply.fault is Fault.RATE_LIMITED:
            return 0
        return max(_BACKOFF(state), reply.retry_after or 0)

    retrying = AsyncRetrying(
        retry=_WORTH_RETRYING,
        stop=is_exhausted,
        wait=pause,
        sleep=halt.sleep,
        retry_error_callback=_last,
    )
    reply: Reply = await retrying(next_reply)
    return reply


def _last(state: RetryCallState) -> Reply:
    assert state.outcome is not None
    reply: Reply = state.outcome.result()
    return reply


class Health:
    """Tracks a server's failures since it last answered, to decide whether to stop the run."""

    def __init__(self) -> None:
        self._answered_at = 0.0
        self._since: float | None = None
        self._failing: set[str] = set()
        self._rejections, self._rejections_to_doubt = 0, REJECTIONS_BEFORE_DOUBT

    def forget_failures(self) -> None:
        """Reset the counts of failures."""
        self._since, self._rejections = None, 0
        self._failing.clear()

    def answered_since(self, moment: float) -> bool:
        """Return whether the server has answered any call since that moment."""
        return self._answered_at >= moment

    def reason_to_stop(self, call_id: str, sent_at: float, reply: Reply) -> str | None:
        """Record a reply, and return a reason to stop the run if it gives one.

        Only failures that no prompt could have caused count here.
        """
        if reply.fault is Fault.FATAL:
            return reply.explained
        if reply.fault is Fault.REJECTED:
            self._rejections += 1
            return None
        if reply.fault not in _RETRIED:
            self._answered_at = monotonic()
            self.forget_failures()
            return None
        if (reply.retry_after or 0) > LONGEST_WAIT:
            return f"it asks for a wait of {reply.retry_after:,.0f} s. {reply.detail}"
        self._since = self._since or max(sent_at, self._answered_at)
        self._failing.add(call_id)
        if reply.fault is Fault.RATE_LIMITED and self._silence > LIMITED_AFTER_SECONDS:
            return self._silent(reply)
        return None

    def doubt(self, reply: Reply) -> str | None:
        """Return a reason to suspect the server itself, if failures keep recurring.

        The caller stops the run for that reason unless a test call (`harmless_call`) succeeds.
        """
        if reply.fault is Fault.REJECTED and self._rejections >= self._rejections_to_doubt:
            return f"it rejects every call. {reply.explained}"
        failing = reply.fault in _FAILING
        down = len(self._failing) >= DOWN_AFTER_CALLS and self._silence > DOWN_AFTER_SECONDS
        return self._silent(reply) if failing and down else None

    def clear_doubt(self) -> None:
        """Allow twice as many rejections before the server is next tested with a harmless call."""
        self._rejections_to_doubt *= 2

    @property
    def _silence(self) -> float:
        return monotonic() - self._since if self._since else 0

    def _silent(self, reply: Reply) -> str:
        return f"no call has succeeded for {self._silence:.0f} s. {reply.detail}"


def harmless_call(call: Call, max_tokens: int) -> Call:
    """Return a test call like `call`, with the same system prompt but none of the user's work."""
    prefix = Prefix(system=call.request.prefix.system, text="Hello.\n\n", priority=-1)
    question = "# Criterion: greeting\n\nThe text is a greeting."
    schema, choices = call.request.schema, call.request.choices
    if choices:
        question += f" Answer {' or '.join(choices)}."
    small = call.request.to_small_model
    request = Request(
        prefix=prefix, question=question, schema=schema, choices=choices, to_small_model=small
    )
    return Call(id="harmless", request=request, question=question, max_tokens=max_tokens)
