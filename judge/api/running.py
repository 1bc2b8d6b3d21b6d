"""Score a run, or say what scoring it would take."""

import importlib
import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from judge.api.session import PathLike, Session, open_session, require_writable
from judge.core.errors import InputError
from judge.core.estimate import Estimate
from judge.engine.embedded import prepare_embedded
from judge.engine.forecast import forecast, total
from judge.engine.live import run_live
from judge.engine.loop import run_sync
from judge.engine.plan import Outcome
from judge.engine.unsent import Offline, run_unsent
from judge.llm.jobs import JobBook

if TYPE_CHECKING:
    from judge.analysis.results import Results

WAYS = ("live", "batch-api", "ray")
PRELOAD_AFTER_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class Jobs:
    """Batch jobs, by the ids that their provider gave them."""

    jobs: list[str]


def batch(run: PathLike, *, via: str = "live", **options: Any) -> "Results":
    """Score every submission in `run`, write the results, and return them.

    The options are the flags of `judge batch` (`model`, `rubrics`, `out`, `offline`, `agent`...)
    and any key of config.yaml. Calls that fail do not raise: see `Results.errors`.
    """
    with _open(run, via, options) as session:
        require_writable(session.out, "Put the results elsewhere with --out.")
        return _finish(session, _execute(session, via))


def estimate(run: PathLike, *, via: str = "live", **options: Any) -> Estimate:
    """What `batch` would send and cost. It sends nothing and needs no key."""
    from judge.api.notices import about_files

    with _open(run, via, options) as session:
        plan = session.plan
        found = run_sync(forecast(plan))
        for notice in about_files(found.outcome):
            session.listener.warn(notice)
    least, most, accounts = total(found.least), total(found.most), found.outcome.accounts.values()
    in_batch = via == "batch-api"
    hosted = all(model.provider in ("openai", "anthropic") for model in plan.judges.models)
    return Estimate(
        judge=plan.judges.name,
        submissions=sum(job.submission.path is not None for job in plan.jobs),
        verdicts=plan.size,
        without_model=sum(verdict.decided_by == "check" for verdict in found.outcome.verdicts),
        cached=sum(account.cached for account in accounts),
        replayed=sum(account.replayed for account in accounts),
        calls=most.calls,
        calls_min=least.calls,
        input_tokens=most.input_tokens,
        output_tokens=most.output_tokens,
        cost_usd=most.batch_cost if in_batch else most.live_cost,
        cost_usd_min=least.batch_cost if in_batch else least.live_cost,
        live_cost_usd=most.live_cost,
        batch_cost_usd=most.batch_cost if hosted else None,
        local_seconds=round(found.local_seconds),
        max_cost=plan.settings.max_cost,
    )


def submit(run: PathLike, **options: Any) -> "Results | Jobs":
    """Like `batch(via="batch-api")`, but it returns the jobs instead of waiting for them."""
    from judge.engine.batch_api import BatchRun

    with _open(run, "batch-api", options) as session:
        require_writable(session.out, "Put the results elsewhere with --out.")
        found = run_sync(BatchRun(session.plan, session.listener).run(wait=False))
        return _finish(session, found) if isinstance(found, Outcome) else Jobs(jobs=found)


def cancel(run: PathLike, **options: Any) -> Jobs:
    """Cancel this run's open batch jobs. The next run still collects what they had finished."""
    from judge.engine.batch_api import BatchRun

    with _open(run, "batch-api", options) as session:
        return Jobs(jobs=run_sync(BatchRun(session.plan, session.listener).cancel()))


def _open(run: PathLike, via: str, options: dict[str, Any]) -> AbstractContextManager[Session]:
    if via not in WAYS:
        raise InputError(f"--via {via}: choose one of {', '.join(WAYS)}.")
    return open_session(run, batch_prices=via == "batch-api", **options)


def _execute(session: Session, via: str) -> Outcome:
    plan, listener = session.plan, session.listener
    if plan.memory.replay.recording:
        require_writable(session.run, "--record writes there, so copy the run first.")
    if plan.memory.offline:
        return run_sync(run_unsent(plan, dict.fromkeys(plan.judges.models, Offline())))
    if via == "batch-api":
        from judge.engine.batch_api import BatchRun

        outcome = run_sync(BatchRun(plan, listener).run(wait=True))
        assert isinstance(outcome, Outcome)
        return outcome
    judges = set(map(str, plan.judges.models))
    jobs = JobBook(plan.memory.cache.folder).read()
    if waiting := [job.id for job in jobs if job.judge in judges and not job.counted]:
        listener.warn(
            f"This judge has batch jobs that are not collected: {', '.join(waiting)}. If they are "
            "for this run, press Ctrl-C and add --via batch-api, or their calls are paid for twice."
        )
    if any(model.is_local for model in plan.judges.models):
        found = run_sync(forecast(plan))
        if not total(found.most).calls:
            return found.outcome
        prepare_embedded(found, listener, fetch=via != "ray")
    if via == "ray":
        from judge.engine.ray_workers import run_on_ray

        return run_on_ray(plan, listener)
    # A long run mostly waits, which is the time to load what its results will need.
    preload = threading.Timer(PRELOAD_AFTER_SECONDS, _import_analysis)
    preload.start()
    try:
        return run_sync(run_live(plan, listener))
    finally:
        preload.cancel()
        preload.join()


def _import_analysis() -> None:
    for module in ("judge.api.saving", "scipy.special"):
        importlib.import_module(module)


def _finish(session: Session, outcome: Outcome) -> "Results":
    from judge.api.notices import about_run
    from judge.api.saving import save_outcome

    plan, replay = session.plan, session.plan.memory.replay
    results = save_outcome(session, outcome)
    if replay.recording:
        whole = not session.narrowed and not any(verdict.error for verdict in outcome.verdicts)
        count = replay.save(
            drop_unused_of=[m.identity for m in plan.judges.models] if whole else []
        )
        session.listener.note(f"Recorded: {count:,} replies in {replay.path}")
    for notice in about_run(session, outcome, results):
        session.listener.warn(notice)
    return results
