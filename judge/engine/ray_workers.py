"""Send a live run's calls from Ray's nodes.

Only the sending runs on the workers. The driver still does the planning, rate limiting, budgeting
and caching, so the limits hold across workers, and workers need none of its files.
"""

import asyncio
import importlib.util
import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

from judge.core.errors import InputError
from judge.core.notices import Listener
from judge.core.text import plural
from judge.engine.live import LiveEngine
from judge.engine.setup import Setup
from judge.llm.calls import Call, Fault, Prefix, Reply
from judge.llm.models import Key, Model, connect

START_SECONDS = 120

_LOCAL_OPTIONS = {"include_dashboard": False, "object_store_memory": 200_000_000}


@contextmanager
def engine_on_ray(setup: Setup, listener: Listener) -> Iterator[LiveEngine]:
    """Start or join a Ray cluster, and yield an engine that sends its calls from the nodes."""
    with _cluster() as ray:
        # A node with no CPUs is a head that its owners keep free of work.
        nodes = [n["NodeID"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")]
        if not nodes:
            raise InputError("The Ray cluster has no node with a CPU. Add a worker node.")
        listener.note(f"Ray: {plural(len(nodes), 'node')}")
        yield LiveEngine(
            setup, listener, lambda model, key: Workers(ray, nodes, model, key), len(nodes)
        )


@contextmanager
def _cluster() -> Iterator[Any]:
    if importlib.util.find_spec("ray") is None:
        raise InputError('--via ray needs the ray extra. In judge\'s folder: pip install ".[ray]"')
    address = os.environ.get("RAY_ADDRESS", "local") or "local"
    with kept_to_this_machine() if address == "local" else nullcontext():
        import ray

        ours = not ray.is_initialized()
        options: dict[str, Any] = _LOCAL_OPTIONS if address == "local" else {}
        try:
            if ours:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise InputError(f"Ray did not start or answer: {error}. Check RAY_ADDRESS.") from None
    try:
        yield ray
    finally:
        if ours:
            ray.shutdown()


@contextmanager
def kept_to_this_machine() -> Iterator[None]:
    """Make a Ray cluster started in this block listen only on loopback, and call no other host.

    Even with usage statistics and the dashboard off, Ray starts the dashboard's process, which
    asks the cloud providers' metadata addresses where it is running. No option turns that off.
    """
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        patch.dict(os.environ, variables),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


class JudgeWorker:
    """The Ray actor that sends one model's calls from one node."""

    def __init__(self, model: Model, key: Key) -> None:
        self._model, self._key = model, key
        self._provider: Any = None

    async def send(self, call: Call) -> Reply:
        """Send a call, connecting to the provider first if this is the first one."""
        self._provider = self._provider or connect(self._model, self._key)
        reply: Reply = await self._provider.send(call)
        return reply


class Workers:
    """A provider that sends all calls with the same prefix to the Ray worker that has it cached."""

    def __init__(self, ray: Any, nodes: list[str], model: Model, key: Key) -> None:
        self._ray, self._model = ray, model
        # Should its node be lost, a worker starts again on another.
        affinity = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        actor = ray.remote(num_cpus=0, max_restarts=-1, max_concurrency=10_000)(JudgeWorker)
        self._workers = [
            actor.options(scheduling_strategy=affinity(node, soft=True)).remote(model, key)
            for node in nodes
        ]
        self._homes: WeakKeyDictionary[Prefix, int] = WeakKeyDictionary()
        self._load: Counter[int] = Counter()
        self._turn = 0

    async def send(self, call: Call) -> Reply:
        """Send a call through its prefix's worker. A new prefix gets the least busy worker."""
        prefix = call.request.prefix
        if prefix not in self._homes:
            self._turn += 1
            count = len(self._workers)
            in_turn = ((self._turn + step) % count for step in range(count))
            self._homes[prefix] = min(in_turn, key=self._load.__getitem__)
        home = self._homes[prefix]
        self._load[home] += 1
        try:
            answer = self._workers[home].send.remote(call)
            reply: Reply = await asyncio.wait_for(answer, self._model.timeout + START_SECONDS)
        except self._ray.exceptions.RayTaskError as error:
            return Reply(fault=Fault.FATAL, detail=f"a Ray worker failed: {error.cause}")
        except (self._ray.exceptions.RayError, TimeoutError) as error:
            self._homes.pop(prefix, None)
            cause = (str(error).strip().splitlines() or ["no answer"])[-1][:200]
            detail = f"a Ray worker was lost ({cause}). Does every node have this version of judge?"
            return Reply(fault=Fault.TRANSIENT, detail=detail, may_be_billed=True)
        finally:
            self._load[home] -= 1
        return reply

    async def close(self) -> None:
        """Stop the workers."""
        for worker in self._workers:
            with suppress(self._ray.exceptions.RayError):
                self._ray.kill(worker)
