"""Score a whole run, estimate what that would cost, or manage its batch jobs."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack, cast, get_args

from judge.api.options import BatchOptions, SampleOptions, ScoringOptions, Via
from judge.api.run_notices import FileNotices, about_run
from judge.api.sampling import BatchPlan
from judge.api.sending import marking_late_errors, send
from judge.api.session import Run, Session, open_session, require_writable
from judge.api.writer import ResultsWriter
from judge.core.errors import InputError
from judge.core.estimate import Estimate, FirstRound
from judge.core.text import plural
from judge.engine.dry_run import find_first_prompt, forecast_of, to_estimate, total
from judge.engine.event_loop import run_sync
from judge.engine.grading_run import GradingRun, Judged, Outcome, Sink
from judge.results.run_results import Results


@dataclass(frozen=True, kw_only=True)
class Jobs:
    """The ids that a provider gave to a run's batch jobs.

    >>> import judge
    >>> len(judge.submit("runs/2024-06", model="openai").jobs)
    1
    """

    jobs: list[str]


def batch(run: Run, *, via: Via = "live", **options: Unpack[ScoringOptions]) -> Results:
    """Score every submission in a folder, a table's file or a DataFrame, and write the results.

    The options are the flags of `judge batch` and the keys of config.yaml. Calls that fail do
    not raise: see `Results.errors`.

    >>> import judge
    >>> rows = [{"agent": "new", "output": "It is Paris.", "rubric": ["Names Paris"]}]
    >>> judge.batch(rows, model="openai").summary.agents[0].score
    100.0
    """
    with _open(run, via, options) as (session, plan):
        writer = _writer(session, plan)
        return _finish(session, plan, writer, _execute(session, plan, via, writer))


def estimate(run: Run, *, via: Via = "live", **options: Unpack[ScoringOptions]) -> Estimate:
    """Return what `batch` would send and cost. This sends nothing and needs no API key.

    >>> import judge
    >>> judge.estimate("runs/2024-06", model="anthropic").verdicts
    120
    """
    notices, without_model = FileNotices(), 0

    def take(judged: Judged) -> None:
        nonlocal without_model
        notices.add(judged)
        without_model += sum(verdict.decided_by == "check" for verdict in judged.verdicts)

    with _open(run, via, options) as (session, plan):
        setup, work, sample = session.setup, plan.rest(), plan.most
        found = run_sync(forecast_of(setup, partial(_rehearse, session, plan, sink=take)))
        least = None
        if plan.margin is not None:
            least = run_sync(forecast_of(setup, partial(_rehearse, session, plan, to_end=False)))
    for notice in notices:
        session.listener.warn(notice)
    if found.in_jobs:
        session.listener.note(
            f"Not counted, since a batch job already has them: {plural(found.in_jobs, 'call')}."
        )
    if via == "batch-api" and (cap := setup.settings.max_cost) is not None:
        from judge.engine.batch_rounds import about_short_rounds

        if (worst_cost := total((least or found).least).worst_batch_cost) > cap:
            session.listener.warn(about_short_rounds(cap, worst_cost))
    priced = partial(
        to_estimate,
        setup,
        submissions=work.submissions,
        verdicts=work.verdicts,
        without_model=without_model,
        in_batch=via == "batch-api",
    )
    most = replace(priced(found), sample=sample.model_dump() if sample else None)
    if least is None:
        return most
    first = priced(least)
    return replace(
        most,
        calls_min=first.calls_min,
        cost_usd_min=first.cost_usd_min,
        first_round=FirstRound(scenarios=plan.taken, calls=first.calls, cost_usd=first.cost_usd),
    )


def first_prompt(run: Run, **options: Unpack[ScoringOptions]) -> str | None:
    """Return the first prompt that `batch` would send.

    If every reply is stored already, return the run's first prompt. Return None if nothing in the
    run needs a model.
    """
    with _open(run, "live", options) as (session, plan):
        return run_sync(find_first_prompt(session.setup, plan.rest()))


def submit(run: Run, **options: Unpack[ScoringOptions]) -> Results | Jobs:
    """Do what `batch(via="batch-api")` does, but return the open jobs instead of waiting for them.

    >>> import judge
    >>> found = judge.submit("runs/2024-06", model="openai")
    >>> found.jobs if isinstance(found, judge.Jobs) else found.errors
    ['...']
    """
    from judge.engine.batch_rounds import BatchRun

    with _open(run, "batch-api", options) as (session, plan):
        writer = _writer(session, plan)
        parts = plan.parts(writer.so_far, session.listener.note)
        found = run_sync(
            BatchRun(session.setup, session.listener).run(parts, writer.add, wait=False)
        )
        if isinstance(found, Outcome):
            return _finish(session, plan, writer, found)
        return Jobs(jobs=found)


def cancel(run: Run, **options: Unpack[ScoringOptions]) -> Jobs:
    """Cancel this run's open batch jobs. The next run still collects any finished replies.

    >>> import judge
    >>> judge.cancel("runs/2024-06", model="anthropic")
    Jobs(jobs=[])
    """
    from judge.engine.batch_rounds import BatchRun

    with _open(run, "batch-api", options) as (session, plan):
        rounds = BatchRun(session.setup, session.listener)
        return Jobs(jobs=run_sync(rounds.cancel(plan.rest())))


@contextmanager
def _open(run: Run, via: Via, options: ScoringOptions) -> Iterator[tuple[Session, BatchPlan]]:
    if via not in get_args(Via):
        raise InputError(f"--via {via}: choose one of {', '.join(get_args(Via))}.")
    rest = {
        key: value for key, value in options.items() if key not in SampleOptions.__annotations__
    }
    with open_session(run, cast("BatchOptions", rest), batch_prices=via == "batch-api") as session:
        yield session, BatchPlan(session, options)


def _writer(session: Session, plan: BatchPlan) -> ResultsWriter:
    """Create the results writer, after checking that its folders are writable."""
    require_writable(session.folder.path, "Put the results elsewhere with --out.")
    if session.setup.store.replay.recording:
        require_writable(session.home, "--record writes there, so copy the run first.")
    writer = ResultsWriter(session, plan)
    with session.folder.reading():
        writer.check_earlier()
    return writer


def _execute(session: Session, plan: BatchPlan, via: Via, writer: ResultsWriter) -> Outcome:
    """Grade each part of the plan, and hand the verdicts to the writer."""
    setup, listener = session.setup, session.listener
    parts = plan.parts(writer.so_far, listener.note)
    if via == "batch-api" and not setup.store.offline:
        from judge.engine.batch_rounds import BatchRun

        outcome = run_sync(BatchRun(setup, listener).run(parts, writer.add, wait=True))
        assert isinstance(outcome, Outcome)
        return outcome
    title, before, total = "", 0, 0

    async def grade(run: GradingRun) -> Outcome:
        nonlocal title, before, total
        for part in parts:
            title, before, total = part.title, before + total, part.verdicts
            if (await run.grade_all(part, writer.add)).stopped:
                break
        return run.outcome

    return send(
        grade,
        setup,
        listener,
        rehearsal=partial(_rehearse, session, plan),
        progress=lambda done: listener.progress(title, done - before, total),
        on_ray=via == "ray",
    )


async def _rehearse(
    session: Session,
    plan: BatchPlan,
    run: GradingRun,
    sink: Sink | None = None,
    *,
    to_end: bool = True,
) -> Outcome:
    """Do a dry run of the plan, using a `run` that sends nothing.

    With `until_decided`, stored replies are used to play out the rounds, up to the first round that
    needs a call. Later rounds can't be predicted, so all the remaining work is counted if `to_end`
    is set, and none of it otherwise.
    """
    if plan.margin is None:
        return await run.grade_all(plan.rest(), sink)
    writer, is_pending = ResultsWriter(session, plan), False

    def take(judged: Judged) -> None:
        nonlocal is_pending
        is_pending |= any(verdict.pending for verdict in judged.verdicts)
        writer.add(judged)
        if sink:
            sink(judged)

    for part in plan.parts(writer.so_far):
        await run.grade_all(part, take)
        if is_pending:
            return await run.grade_all(plan.rest() if to_end else (), sink)
    return run.outcome


def _finish(session: Session, plan: BatchPlan, writer: ResultsWriter, outcome: Outcome) -> Results:
    """Save the results and any recording, and tell the user what needs their attention."""
    setup, replay = session.setup, session.setup.store.replay
    with marking_late_errors(outcome.accounts):
        results = writer.save(outcome)
    if session.scratch:
        weakref.finalize(results, session.scratch.cleanup)
    if replay.recording:
        is_part = session.work.narrowed or plan.is_sample
        is_complete = not (is_part or results.errors or outcome.stopped)
        judges = [model.identity for model in setup.judges.models]
        with session.folder.locked():
            count = replay.save(drop_unused_of=judges if is_complete else [])
        session.listener.note(f"Recorded: {count:,} replies in {replay.path}")
    for notice in (
        *writer.notices,
        *about_run(session, writer.earlier, outcome, results, writer.notices.with_unseen_work),
    ):
        session.listener.warn(notice)
    return results
