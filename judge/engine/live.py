"""Send calls as they come up: paced, retried, capped, and in an order that keeps prefixes warm."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from weakref import WeakKeyDictionary

from judge.core.listener import Listener
from judge.engine.budget import Budget, cap_reached, worst_case
from judge.engine.plan import Outcome, Pass, Plan
from judge.llm.calls import Call, Fault, Prefix, Provider, Reply
from judge.llm.ledger import Account, Halt
from judge.llm.limiter import Limiter
from judge.llm.models import Model
from judge.llm.providers import connect
from judge.llm.retry import Health, with_retries

WARM_AFTER_SECONDS = 20.0  # a provider caches a prefix when its answer begins, not when it ends
SHORTEST_CAP_TOKENS = 512

Connect = Callable[[Model, str], Provider]


async def run_live(
    plan: Plan, listener: Listener, connect: Connect = connect, local_copies: int = 1
) -> Outcome:
    settings, halt, accounts = plan.settings, Halt(), plan.new_accounts()
    budget = None if settings.max_cost is None else Budget(settings.max_cost)
    limiters = {
        _endpoint(model): Limiter(
            local_copies if model.is_local else settings.concurrency,
            settings.requests_per_minute,
            settings.tokens_per_minute,
        )
        for model in plan.judges.models
    }
    senders = {
        model: LiveSender(
            plan, model, connect, limiters[_endpoint(model)], accounts[model], halt, budget
        )
        for model in plan.judges.models
    }
    for limiter in limiters.values():
        halt.on_set(limiter.open)
    # The embedded model remembers one prefix, so it must not change between submissions.
    workers = local_copies if plan.judges.panel[0].is_local else settings.concurrency
    total = plan.size
    try:
        outcome = await Pass(
            plan, senders, accounts, halt, budget, lambda n: listener.progress("Judging", n, total)
        ).run(workers)
    finally:
        for sender in senders.values():
            await sender.close()
    if budget and not outcome.stopped and any(s.out_of_money for s in senders.values()):
        outcome.stopped = cap_reached(budget.cap)
    return outcome


def _endpoint(model: Model) -> str:
    return str(model) if model.is_local else model.base_url or model.provider


@dataclass
class _Lane:
    """The calls that share a prefix. One goes ahead, so that the rest find it cached."""

    warm: bool = False
    scout: asyncio.Event | None = None
    prefix_tokens: int | None = None

    def release(self, *, warm: bool) -> None:
        self.warm = self.warm or warm
        if self.scout:
            self.scout.set()
            self.scout = None


class LiveSender:
    def __init__(
        self,
        plan: Plan,
        model: Model,
        connect: Connect,
        limiter: Limiter,
        account: Account,
        halt: Halt,
        budget: Budget | None,
    ) -> None:
        self._plan, self._model, self._connect = plan, model, connect
        self._limiter, self._account, self._halt = limiter, account, halt
        self._budget = None if model.is_local else budget
        self._tariff = plan.tariffs[model]
        self._provider: Provider | None = None
        self._health = Health()
        self._lanes: WeakKeyDictionary[Prefix, _Lane] = WeakKeyDictionary()
        self._longest_output = 0
        self.out_of_money = False

    async def send(self, call: Call) -> Reply:
        if self._provider is None:
            self._provider = self._connect(self._model, self._plan.judges.api_keys()[self._model])
        lane = self._lanes.setdefault(call.request.prefix, _Lane())
        began = monotonic()
        retries = self._plan.settings.retries
        reply = await with_retries(partial(self._in_turn, call, lane), retries, self._halt)
        if reply.fault is Fault.UNREACHABLE and not self._health.answered_since(began):
            self._stop(reply.detail)
        return reply

    async def close(self) -> None:
        if self._provider:
            await self._provider.close()

    async def _in_turn(self, call: Call, lane: _Lane) -> Reply:
        while lane.scout:
            await lane.scout.wait()
        if lane.warm:
            return await self._within_budget(call, lane)
        lane.scout, reply = asyncio.Event(), None
        try:
            reply = await self._within_budget(call, lane)
            return reply
        finally:
            lane.release(warm=reply is not None and (reply.usage is not None or not reply.fault))

    async def _within_budget(self, call: Call, lane: _Lane) -> Reply:
        if self._budget is None:
            return await self._attempt(call, lane)
        # The last cents still buy calls, with a cap no lower than any reply so far has needed.
        shorter = min(call.max_tokens, max(SHORTEST_CAP_TOKENS, self._longest_output))
        for attempt in (call, replace(call, max_tokens=shorter)):
            reserved = worst_case(attempt, self._tariff, lane.prefix_tokens)
            if await self._budget.reserve(reserved):
                break
        else:
            self.out_of_money = True
            why = cap_reached(self._budget.cap)
            if reserved > self._budget.cap:
                why = f"This call alone needs a cap of ${math.ceil(reserved * 100) / 100:.2f}."
            return Reply(fault=Fault.UNSENT, detail=f"Not sent. {why}")
        cost = reserved
        try:
            reply = await self._attempt(attempt, lane)
            if reply.usage:
                lane.prefix_tokens = max(lane.prefix_tokens or 0, reply.usage.input) or None
                self._longest_output = max(self._longest_output, reply.usage.output)
                cost = reply.cost or 0
            elif reply.fault and not reply.may_be_billed:
                cost = 0
            return reply
        finally:
            await self._budget.settle(reserved, cost)

    async def _attempt(self, call: Call, lane: _Lane) -> Reply:
        assert self._provider is not None
        tokens = call.estimated_tokens + self._plan.settings.expected_output_tokens
        ticket = await self._limiter.acquire(call.request.prefix.priority, tokens)
        reply, timer = None, None
        try:
            if self._halt.reason:
                return Reply(fault=Fault.UNSENT, detail=f"Not sent. {self._halt.reason}")
            if not lane.warm:
                loop = asyncio.get_running_loop()
                timer = loop.call_later(WARM_AFTER_SECONDS, lambda: lane.release(warm=True))
            reply = self._account.charge(await self._provider.send(call), self._tariff)
            if reason := self._health.reason_to_stop(call.id, ticket.sent_at, reply):
                self._stop(reason)
            return reply
        finally:
            if timer:
                timer.cancel()
            self._limiter.release(ticket, reply)

    def _stop(self, reason: str) -> None:
        self._halt.set(f"The run stopped at {self._model}: {reason}")
