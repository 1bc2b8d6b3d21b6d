"""Send calls as they come up, with pacing, retries and a cost cap.

The first call with a given prefix goes ahead of the others, so that they find it in the provider's
prompt cache.
"""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from weakref import WeakKeyDictionary

from judge.core.notices import Listener
from judge.engine.budget import Budget, cap_reached, worst_case
from judge.engine.grading_run import GradingRun, Progress
from judge.engine.pay_once import PayOnce
from judge.engine.setup import Setup
from judge.engine.streaming import Admission
from judge.llm.calls import Call, Fault, Prefix, Provider, Reply, Usage
from judge.llm.ledger import Halt
from judge.llm.limiter import Limiter, Slots
from judge.llm.models import Key, Model, connect
from judge.llm.retry import Health, harmless_call, with_retries
from judge.llm.truncation import Window

WARM_AFTER_SECONDS = 20.0  # a provider caches a prefix when its answer begins, not when it ends
SHORTEST_CAP_TOKENS = 512
MOST_TRIES_IN_A_CROWD = 4

Connect = Callable[[Model, Key], Provider]


@dataclass
class _PrefixGroup:
    """The calls that share a prefix. One is sent first, so that the others find it cached."""

    warm: bool = False
    """The provider has seen the prefix, so the calls need not wait for one another."""
    leading_call: asyncio.Event | None = None
    """While one call is ahead of the rest, the event that they wait for."""
    prefix_tokens: int | None = None

    def release(self, *, warm: bool) -> None:
        """Wake the calls that are waiting for the group's first call."""
        self.warm = self.warm or warm
        if self.leading_call:
            self.leading_call.set()
            self.leading_call = None


@dataclass
class _Endpoint:
    """What all runs so far have learnt about one model's server."""

    limiter: Limiter
    window: Window | None
    health: Health = field(default_factory=Health)
    groups: WeakKeyDictionary[Prefix, _PrefixGroup] = field(default_factory=WeakKeyDictionary)
    longest_output: int = 0
    calls_under_way: int = 0


class LiveEngine:
    """The providers, limiters and budget that runs share. It belongs to one event loop."""

    def __init__(
        self, setup: Setup, listener: Listener, connect: Connect = connect, local_copies: int = 1
    ) -> None:
        settings, models = setup.settings, setup.judges.models
        if not setup.store.offline:
            setup.judges.announce_servers(settings, listener)
        self.setup, self.accounts = setup, setup.new_accounts()
        self.budget = None if settings.max_cost is None else Budget(settings.max_cost)
        # The embedded model remembers one prefix, so it must not change between submissions.
        self.gate = Admission(local_copies if models[0].is_local else settings.concurrency)
        limiters = {
            _server_of(model): Limiter(
                Slots(
                    most=local_copies if model.is_local else settings.concurrency,
                    first=model.traits.first_burst,
                    timeout=model.timeout,
                ),
                settings.requests_per_minute,
                settings.tokens_per_minute,
            )
            for model in models
        }
        self._endpoints = {
            model: _Endpoint(limiters[_server_of(model)], _window_of(model, setup))
            for model in models
        }
        self._connect, self._listener = connect, listener
        self._providers: dict[Model, Provider] = {}

    def new_run(self, progress: Progress | None = None) -> GradingRun:
        """Start a run that sends its calls through this engine."""
        halt = Halt()
        senders = {}
        for model, endpoint in self._endpoints.items():
            if not endpoint.calls_under_way:  # the server may have recovered in the meantime
                endpoint.health.forget_failures()
            halt.on_set(partial(endpoint.limiter.dismiss, halt))
            senders[model] = LiveSender(self, model, endpoint, halt)
        guard = None
        if self.setup.store.cache is not None:  # without one, runs have no replies to share
            guard = PayOnce(self.setup, self.accounts, halt, self._listener)
        return GradingRun(
            self.setup,
            senders,
            accounts=self.accounts,
            halt=halt,
            gate=self.gate,
            budget=self.budget,
            progress=progress,
            guard=guard,
        )

    def provider(self, model: Model) -> Provider:
        """Return the model's provider. It is created lazily, so cached runs need no API key."""
        if model not in self._providers:
            self._providers[model] = self._connect(model, self.setup.judges.api_keys()[model])
        return self._providers[model]

    async def close(self) -> None:
        """Close the providers' connections."""
        while self._providers:
            await self._providers.popitem()[1].close()


def _window_of(model: Model, setup: Setup) -> Window | None:
    """Return a detector of silently truncated prompts, or None if the server needs none."""
    if not (model.base_url and model.traits.may_cut_prompts):
        return None

    def may_be_small() -> bool:
        is_providers_own = setup.pricing[model].cost(Usage()) is not None
        return model.traits.any_server or not is_providers_own

    return Window(may_be_small=may_be_small)


def _server_of(model: Model) -> str:
    """Return a name that is the same for all models that share a rate limit."""
    return str(model) if model.is_local else model.base_url or model.provider


class LiveSender:
    """Sends one run's calls to one model.

    A call passes through the methods below in their order, and each adds one concern.
    """

    def __init__(self, engine: LiveEngine, model: Model, endpoint: _Endpoint, halt: Halt) -> None:
        self._engine, self._model, self._endpoint, self._halt = engine, model, endpoint, halt
        self._settings, self._pricing = engine.setup.settings, engine.setup.pricing[model]
        self._account = engine.accounts[model]
        self._budget = None if model.is_local else engine.budget
        self._provider: Provider | None = None
        self._checking = False

    async def send(self, call: Call) -> Reply:
        """Send a call, and check that the server read the whole prompt."""
        if self._provider is None:
            self._provider = self._engine.provider(self._model)
        endpoint, window = self._endpoint, self._endpoint.window
        if window and (refusal := window.refusal(call)):
            return refusal
        endpoint.calls_under_way += 1
        try:
            for _ in range(MOST_TRIES_IN_A_CROWD):
                reply = await self._retried(call)
                if not reply.crowded:
                    break
            return await window.checked(call, reply, self._retried) if window else reply
        finally:
            endpoint.calls_under_way -= 1

    async def _retried(self, call: Call) -> Reply:
        """Retry a call that fails, and stop the run if the server can't be reached at all."""
        endpoint, began = self._endpoint, monotonic()
        group = endpoint.groups.setdefault(call.request.prefix, _PrefixGroup())
        attempt = partial(self._checking_health, call, group)
        reply = await with_retries(attempt, self._settings.retries, self._halt)
        if reply.fault is Fault.UNREACHABLE and not endpoint.health.answered_since(began):
            self._stop(reply.detail)
        return reply

    async def _checking_health(self, call: Call, group: _PrefixGroup) -> Reply:
        """Send a call. If failures recur, send a test call, and stop the run if it fails too.

        An error's wording is not trusted to say whether the call or the server is at fault.
        """
        reply, health = await self._after_leading_call(call, group), self._endpoint.health
        if not reply.fault or self._checking or not (doubt := health.doubt(reply)):
            return reply
        self._checking, began = True, monotonic()
        try:
            control = harmless_call(call, self._model.max_output_tokens)
            answer = await self._within_budget(control, _PrefixGroup(warm=True))
        finally:
            self._checking = False
        if health.answered_since(began):
            health.clear_doubt()
        elif answer.fault in (reply.fault, Fault.REJECTED):
            self._stop(doubt)
        return reply

    async def _after_leading_call(self, call: Call, group: _PrefixGroup) -> Reply:
        """Send a call, first waiting for any earlier call that is getting its prefix cached."""
        while group.leading_call:
            await group.leading_call.wait()
        if group.warm:
            return await self._within_budget(call, group)
        group.leading_call, reply = asyncio.Event(), None
        try:
            reply = await self._within_budget(call, group)
            return reply
        finally:
            group.release(warm=reply is not None and (reply.usage is not None or not reply.fault))

    async def _within_budget(self, call: Call, group: _PrefixGroup) -> Reply:
        """Reserve the call's worst-case cost and send it, or refuse it if it is over budget."""
        budget, endpoint = self._budget, self._endpoint
        if budget is None:
            return await self._attempt(call, group)
        # Near the end of the budget, a call may still fit with a lower cap on its reply. That cap
        # is never below the longest reply so far.
        shorter = min(call.max_tokens, max(SHORTEST_CAP_TOKENS, endpoint.longest_output))
        for attempt in (call, replace(call, max_tokens=shorter)):
            reserved = worst_case(attempt, self._pricing, group.prefix_tokens)
            if await budget.reserve(reserved):
                break
        else:
            self._halt.shortfall = cap_reached(budget.cap)
            if reserved > budget.cap:
                why = f"This call alone needs a cap of ${math.ceil(reserved * 100) / 100:.2f}."
                return Reply(fault=Fault.TOO_DEAR, detail=f"Not sent. {why}")
            return Reply(fault=Fault.NOT_SENT, detail=f"Not sent. {self._halt.shortfall}")
        cost = reserved
        try:
            reply = await self._attempt(attempt, group)
            if reply.usage:
                group.prefix_tokens = max(group.prefix_tokens or 0, reply.usage.input) or None
                endpoint.longest_output = max(endpoint.longest_output, reply.usage.output)
                cost = reply.cost or 0
            elif reply.fault and not reply.may_be_billed:
                cost = 0
            return reply
        finally:
            budget.settle(reserved, cost)

    async def _attempt(self, call: Call, group: _PrefixGroup) -> Reply:
        """Wait for the limiter, send the call once, and charge it to the account."""
        assert self._provider is not None
        limiter, halt = self._endpoint.limiter, self._halt
        tokens = call.estimated_tokens + self._settings.expected_output_tokens
        ticket = await limiter.acquire(call.request.prefix.priority, tokens, halt)
        reply, timer = None, None
        try:
            if ticket is None or halt.reason:
                return Reply(fault=Fault.NOT_SENT, detail=f"Not sent. {halt.reason}")
            if not group.warm:
                loop = asyncio.get_running_loop()
                timer = loop.call_later(WARM_AFTER_SECONDS, lambda: group.release(warm=True))
            reply = self._account.charge(await self._provider.send(call), self._pricing)
            if reply.may_be_billed:
                self._account.unmetered += 1
                self._account.unmetered_cost += worst_case(call, self._pricing, group.prefix_tokens)
            if reason := self._endpoint.health.reason_to_stop(call.id, ticket.sent_at, reply):
                self._stop(reason)
            if reply.crowded and limiter.was_alone(ticket):
                return replace(reply, crowded=False)
            return reply
        finally:
            if timer:
                timer.cancel()
            if ticket:
                limiter.release(ticket, reply)

    def _stop(self, reason: str) -> None:
        self._halt.set(f"The run stopped at {self._model}: {reason}")
