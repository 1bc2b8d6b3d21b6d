"""Answer a request as cheaply as possible: from the replay, then the cache, then the model."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from judge.core.errors import StorageError
from judge.core.text import digest
from judge.llm.cache import ReplyCache, Stored
from judge.llm.calls import Call, Fault, Reply, Request, Sender
from judge.llm.ledger import Account, Halt
from judge.llm.models import Model
from judge.llm.replay import Replay

MAX_ASKS = 3
CAP_GROWTH = 4
MAX_OUTPUT_TOKENS = 32_000
TOKENS_PER_FURTHER_ANSWER = 400

T = TypeVar("T")


class InvalidReplyError(ValueError):
    """A parser raises this for an unusable reply. The model is told why, and tries again."""


class Guard(Protocol):
    """Keeps a run from paying for a request that another process is paying for."""

    async def claim(self, model: Model, key: str) -> Reply | None:
        """Wait for the lock on a request. Return None, or a failure if it must not be sent."""

    def release(self, key: str) -> None:
        """Release the lock that `claim` took."""


@dataclass(frozen=True, kw_only=True)
class ReplyStore:
    """The places where a reply can be found without a call.

    Runs that share a store pay for each reply once.
    """

    cache: ReplyCache | None
    replay: Replay
    offline: bool
    cache_namespace: str = ""
    """Part of every cache key, so that replies cached in another namespace are not found."""
    in_flight: dict[str, asyncio.Future[Reply | None]] = field(default_factory=dict)
    """The calls under way, by cache key. An identical request waits for the same reply."""
    unusable: dict[str, Stored] = field(default_factory=dict)
    """The cached replies that proved invalid. A batch job's replies are cached before parsing."""

    def has_new_reply(self, key: str) -> bool:
        """Return whether the cache holds a reply under this key that is not known to be invalid."""
        return self.cache is not None and self.cache.get(key) not in (None, self.unusable.get(key))

    def close(self) -> None:
        """Close the cache."""
        if self.cache is not None:
            self.cache.close()

    def without_reuse(self) -> "ReplyStore":
        """Return a store that finds none of this one's replies, so that the model is asked again.

        Its own replies are still cached, so a second audit costs nothing.
        """
        return replace(self, replay=Replay(None, record=False), cache_namespace="afresh")


class Client:
    """Gets one model's answers during one run. A request that has failed is not tried again."""

    def __init__(
        self,
        model: Model,
        sender: Sender,
        store: ReplyStore,
        account: Account,
        halt: Halt,
        guard: Guard | None = None,
    ) -> None:
        self.model, self._guard = model, guard
        self._sender, self._store, self._account, self._halt = sender, store, account, halt
        self._failed: dict[str, Reply] = {}

    @property
    def offline(self) -> bool:
        """Whether only the replay and the cache may answer."""
        return self._store.offline

    async def ask(self, request: Request, parse: Callable[[str], T]) -> T | Reply:
        """Return the parsed answer, or the Reply that says why there is none."""
        replay_key, key = self._keys(request)
        in_flight = self._store.in_flight
        while same_call := in_flight.get(key):
            if shared := await asyncio.shield(same_call):
                self._account.count_cached(key, shared.cost)
                return parse(shared.text)
        if key in self._failed:
            return self._failed[key]
        if (known := self._recall(request, replay_key, key, parse)) is not None:
            return known
        in_flight[key] = asyncio.get_running_loop().create_future()
        valid, claimed_from = None, None
        try:
            if self._guard:
                if refusal := await self._guard.claim(self.model, key):
                    self._store.replay.note_failure()
                    return refusal
                claimed_from = self._guard
                # Another process may have answered it before the claim was ours.
                if (known := self._recall(request, replay_key, key, parse)) is not None:
                    return known
            answer, reply = await self._call_until_valid(request, key, parse)
            if answer is None:
                if reply.fault not in (Fault.PENDING, Fault.NOT_SENT, Fault.NOT_RECORDED):
                    self._failed[key] = reply
                # A pending or over-long request leads to other calls, so it is not a failure yet.
                if reply.fault not in (Fault.PENDING, Fault.TOO_LONG):
                    self._store.replay.note_failure()
                return reply
            valid = reply
            stored = Stored(reply=reply.text, cost=reply.cost)
            await self._remember(request, stored, replay_key, key)
            return answer
        finally:
            in_flight.pop(key).set_result(valid)
            if claimed_from:
                claimed_from.release(key)

    def recall(self, request: Request, parse: Callable[[str], T]) -> T | Reply | None:
        """Return the answer if it is already stored, and otherwise None. Nothing is sent."""
        return self._recall(request, *self._keys(request), parse)

    async def remember_too_long(self, request: Request) -> None:
        """Store that this request failed as too long, so that the next run skips it.

        Call this only once a shorter prompt has worked.
        """
        replay_key, key = self._keys(request)
        if key in self._failed:
            await self._remember(request, Stored(reply=None), replay_key, key)

    def _keys(self, request: Request) -> tuple[str, str]:
        """Return the request's replay key and its cache key.

        A replay must work on any machine, so only the cache key includes the server. A
        plug-in's version is in both keys and not in the subject, so a replay still answers offline.
        """
        prompt = (request.prefix.digest, request.question, request.schema.digest)
        version = filter(None, [self.model.plugin.version])
        replay_key = digest(self.model.identity, *prompt, str(request.vote), *version)
        cache_key = digest(replay_key + self._store.cache_namespace, self.model.base_url or "")
        return replay_key, cache_key

    def _recall(
        self, request: Request, replay_key: str, key: str, parse: Callable[[str], T]
    ) -> T | Reply | None:
        """Look in the replay and then the cache. Offline, also search the replay by subject."""
        replay, account, judge = self._store.replay, self._account, self.model.identity
        entry = replay.find(replay_key)
        if entry and (known := _parse_stored(entry["reply"], parse)) is not None:
            account.replayed += 1
            replay.note(replay_key, judge, request.subject, entry["reply"])
            return known
        stored = None if self._store.cache is None else self._store.cache.get(key)
        if stored and (known := _parse_stored(stored.reply, parse)) is not None:
            account.count_cached(key, stored.cost)
            replay.note(replay_key, judge, request.subject, stored.reply)
            return known
        if stored:
            self._store.unusable[key] = stored
        entry = replay.find_by_subject(judge, request.subject) if self._store.offline else None
        if entry and (known := _parse_stored(entry["reply"], parse)) is not None:
            account.replayed += 1
            account.replayed_by_subject += 1
            replay.note(entry["key"], judge, request.subject, entry["reply"])
            return known
        return None

    async def _call_until_valid(
        self, request: Request, key: str, parse: Callable[[str], T]
    ) -> tuple[T | None, Reply]:
        """Call the model, and try again if the reply is invalid or cut off."""
        question = request.question
        cap = self.model.max_output_tokens + TOKENS_PER_FURTHER_ANSWER * (request.answers - 1)
        if request.choices:
            cap = self.model.traits.tokens_for_a_choice
        for attempt in range(1 if request.choices else MAX_ASKS):
            call_id = digest(key, str(attempt)) if attempt else key
            reply = await self._sender.send(
                Call(id=call_id, request=request, question=question, max_tokens=cap, key=key)
            )
            if reply.fault is None:
                try:
                    return parse(reply.text), reply
                except InvalidReplyError as error:
                    reply = replace(reply, fault=Fault.INVALID, detail=str(error))
            if reply.fault is Fault.CUT_OFF:
                cap = max(cap + 1, min(cap * CAP_GROWTH, MAX_OUTPUT_TOKENS))
            elif reply.fault is Fault.INVALID:
                question = f"{request.question}\n\nYour last reply was unusable: {reply.detail}."
                question += " Reply with the JSON object alone."
            else:
                break
        return None, reply

    async def _remember(self, request: Request, stored: Stored, replay_key: str, key: str) -> None:
        self._store.replay.note(replay_key, self.model.identity, request.subject, stored.reply)
        if self._store.cache is None:
            return
        try:
            await self._store.cache.put(key, stored, str(self.model))
        except StorageError as error:
            self._halt.set(str(error))  # going on would pay for replies that can't be kept


def _parse_stored(text: str | None, parse: Callable[[str], T]) -> T | Reply | None:
    """Parse a stored reply, or return None if it is invalid.

    A `text` of None records that the prompt was too long, and gives a TOO_LONG reply.
    """
    if text is None:
        return Reply(fault=Fault.TOO_LONG, detail="as in an earlier run")
    try:
        return parse(text)
    except InvalidReplyError:
        return None
