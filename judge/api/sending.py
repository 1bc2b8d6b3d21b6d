"""Run a job's model calls in the way that its setup asks for: offline, embedded or live."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

from judge.core.errors import PluginError
from judge.core.notices import Listener
from judge.engine.dry_run import forecast_of, offline_run, prepare_embedded, total
from judge.engine.event_loop import run_sync
from judge.engine.grading_run import GradingRun, Outcome, Progress
from judge.engine.live import LiveEngine
from judge.engine.setup import Setup
from judge.llm.ledger import Account
from judge.llm.models import Model

T = TypeVar("T")
Job = Callable[[GradingRun], Awaitable[T]]


class LatePluginError(PluginError):
    """A plug-in failed after calls had been sent, so the command exits with 3 and not with 2."""


def send(
    job: Job[T],
    setup: Setup,
    listener: Listener,
    *,
    rehearsal: Job[Outcome],
    progress: Progress | None = None,
    on_ray: bool = False,
) -> T:
    """Run `job`, close the connections that it opened, and return its result.

    `rehearsal` makes the same calls as `job`, but writes and reports nothing. If a judge is
    embedded, `rehearsal` is first run without sending, so that the user can be asked before a
    download or a long wait.
    """

    async def run_on(run: GradingRun) -> T:
        return await job(run)

    async def run_live(engine: LiveEngine) -> T:
        try:
            return await job(engine.new_run(progress))
        finally:
            await engine.close()

    if setup.store.offline:
        return run_sync(run_on(offline_run(setup)))
    if any(model.is_local for model in setup.judges.models):
        forecasts = run_sync(forecast_of(setup, rehearsal))
        if not total(forecasts.most).calls:  # every reply is stored already
            return run_sync(run_on(offline_run(setup)))
        prepare_embedded(forecasts, listener, fetch=not on_ray)
    with _engine(setup, listener, on_ray) as engine, marking_late_errors(engine.accounts):
        return run_sync(run_live(engine))


@contextmanager
def marking_late_errors(accounts: Mapping[Model, Account]) -> Iterator[None]:
    """Turn a `PluginError` into a `LatePluginError` if any call in `accounts` has been sent."""
    try:
        yield
    except PluginError as error:
        if any(account.sent for account in accounts.values()):
            raise LatePluginError(str(error)) from error
        raise


def _engine(setup: Setup, listener: Listener, on_ray: bool) -> AbstractContextManager[LiveEngine]:
    if on_ray:
        from judge.engine.ray_workers import engine_on_ray

        return engine_on_ray(setup, listener)
    return nullcontext(LiveEngine(setup, listener))
