"""Get a candidate judge's verdicts on the labelled work, by calling it or from a saved file."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from pathlib import Path

from judge.api.run_notices import about_unresolved
from judge.api.sending import send
from judge.core.errors import InputError
from judge.core.labels import judges_own, labelled
from judge.core.notices import Listener
from judge.core.submission import Submission
from judge.core.text import plural
from judge.core.verdict import Verdict, VerdictKey
from judge.engine.budget import cap_reached
from judge.engine.dry_run import Forecasts, forecast_of, total
from judge.engine.event_loop import run_sync
from judge.engine.grading_run import GradingRun, Judged, Outcome
from judge.engine.setup import Setup
from judge.engine.streaming import stream
from judge.features.choose.candidates import Candidate
from judge.features.choose.labelled_work import LabelledWork, keys_of, read_work
from judge.llm.calls import Usage
from judge.llm.client import ReplyStore
from judge.llm.ledger import Account
from judge.llm.replay import Replay
from judge.results.folder import ResultsFolder
from judge.results.labels_csv import LabelFile, entries_in, labels_in
from judge.sources.source import Selection

Verdicts = dict[VerdictKey, Verdict]


@dataclass(frozen=True, kw_only=True)
class Answers:
    """One candidate's verdicts on the labelled work, and what they cost."""

    name: str
    verdicts: Verdicts
    models: str | None = None
    cost_per_1000: float | None = None
    cost_is_estimate: bool = False
    accounts: list[Account] = field(default_factory=list)
    ran_out: bool = False
    """Whether the cost cap kept some of its calls from being sent."""
    notes: list[str] = field(default_factory=list)


def forecast_each(candidates: Sequence[Candidate], work: LabelledWork) -> list[Forecasts]:
    """Forecast each candidate's calls. A call that several share counts only for the first."""
    counted: set[str] = set()
    return [run_sync(forecast_of(c.setup, _job(c.setup, work, {}), counted)) for c in candidates]


def ask_each(
    candidates: Sequence[Candidate], work: LabelledWork, cap: float | None, listener: Listener
) -> Iterator[Answers]:
    """Ask the candidates in turn, under one cost cap."""
    for candidate, forecasts in zip(candidates, forecast_each(candidates, work), strict=True):
        if total(forecasts.most).calls and not candidate.setup.store.offline:
            # Check the API keys now, so that a missing one is found before any money is spent.
            candidate.setup.judges.api_keys()
    left = cap
    for candidate in candidates:
        settings = candidate.setup.settings.model_copy(update={"max_cost": left})
        setup, verdicts = replace(candidate.setup, settings=settings), Verdicts()
        outcome = _ask(candidate.name, setup, work, verdicts, listener)
        ran_out = left is not None and outcome.stopped == cap_reached(left)
        if outcome.budget_left is not None:
            left = max(0, outcome.budget_left)
        stopped = cap_reached(cap or 0) if ran_out else outcome.stopped
        errors = (verdict for verdict in verdicts.values() if verdict.error)
        for notice in about_unresolved(errors, stopped):
            listener.warn(f"{candidate.name}: {notice}")
        cost, is_estimate = _cost_per_1000(setup, outcome, work, verdicts)
        yield Answers(
            name=candidate.name,
            verdicts=verdicts,
            models=setup.judges.name,
            cost_per_1000=cost,
            cost_is_estimate=is_estimate,
            accounts=list(outcome.accounts.values()),
            ran_out=ran_out,
        )


def _ask(
    name: str, setup: Setup, work: LabelledWork, into: Verdicts, listener: Listener
) -> Outcome:
    def progress(done: int) -> None:
        listener.progress(f"Asking {name}", done, len(work.people))

    job, rehearsal = _job(setup, work, into), _job(setup, work, {})
    return send(job, setup, listener, rehearsal=rehearsal, progress=progress)


def _job(
    setup: Setup, work: LabelledWork, into: Verdicts
) -> Callable[[GradingRun], Awaitable[Outcome]]:
    """Return the job that judges the labelled criteria, and puts the verdicts in `into`."""

    async def job(run: GradingRun) -> Outcome:
        async def grade(submission: Submission) -> Judged:
            # Which files are shown depends on the whole rubric, so they are read before the rubric
            # is narrowed to the labelled criteria.
            contents = await asyncio.to_thread(read_work, submission, setup.rules)
            rubric = submission.rubric
            asked = (c for c in rubric.criteria if (*submission.id, c.name) in work.people)
            rubric = replace(rubric, criteria=tuple(asked))
            return await run.grade(replace(submission, rubric=rubric), contents)

        async with aclosing(stream(work.submissions, grade, run.width, ordered=False)) as results:
            async for judged in results:
                into.update((verdict.key, verdict) for verdict in judged.verdicts)
        return run.outcome

    return job


def _cost_per_1000(
    setup: Setup, outcome: Outcome, work: LabelledWork, verdicts: Verdicts
) -> tuple[float | None, bool]:
    """Return (the cost of 1,000 verdicts or None if unknown, whether it is an estimate).

    A reused reply counts at its original cost, so a rerun gives the same figure.
    """
    answered = sum(not verdict.error for verdict in verdicts.values())
    if not answered or any(pricing.cost(Usage()) is None for pricing in setup.pricing.values()):
        return None, False
    paid = [account for model, account in outcome.accounts.items() if not model.is_local]
    if not any(one.cost is None or one.replayed or one.cached_without_cost for one in paid):
        spent = sum((one.cost or 0) + one.saved_by_reuse for one in paid)
        return round(1000 * spent / answered, 6), False
    nothing_kept = ReplyStore(cache=None, replay=Replay(None, record=False), offline=False)
    forecasts = run_sync(forecast_of(replace(setup, store=nothing_kept), _job(setup, work, {})))
    return round(1000 * (total(forecasts.most).live_cost or 0) / len(verdicts), 6), True


def read_saved(name: str, path: Path, run: Selection, work: LabelledWork) -> Answers:
    """Read a candidate's verdicts from a file in the form of labels, or from a results folder."""
    folder = ResultsFolder(path.parent if path.name == "verdicts.jsonl" else path)
    if folder.has_results():
        found = _from_results(name, folder, work)
    else:
        found = _from_sheet(name, LabelFile(path, must_exist=True), run, work)
    if not found.verdicts:
        raise InputError(
            f"{path} has no verdict on anything that is labelled. Check that it names the run's "
            "agents, scenarios and criteria, and that it is of the same work."
        )
    return found


def _from_sheet(name: str, sheet: LabelFile, run: Selection, work: LabelledWork) -> Answers:
    rows, unmatched = sheet.match(keys_of(run))
    if any(len(by_author) > 1 for by_author in rows.values()):
        raise InputError(
            f"{sheet.path} has verdicts by more than one `{sheet.reviewer_column}`. Give each "
            "candidate a file of its own."
        )
    notes = [f"{notice}." for notice in sheet.notices]
    if unmatched and not run.narrowed:
        count = plural(len(unmatched), "unmatched row")
        notes.append(f"{sheet.path.name}: {count} left out, such as {unmatched[0]}.")
    verdicts = {
        key: labelled(persons, row)
        for key, persons in work.people.items()
        for row in labels_in(key, entries_in(rows.get(key, {})))
        if not row.is_stale(persons)
    }
    return Answers(name=name, verdicts=verdicts, notes=notes)


def _from_results(name: str, folder: ResultsFolder, work: LabelledWork) -> Answers:
    with folder.reading():
        log = folder.read_verdicts(folder.read_summary())
    stored = (verdict for one in work.submissions for verdict in log.get(one.id, ()))
    verdicts = {
        verdict.key: judges_own(verdict)
        for verdict in stored
        if (persons := work.people.get(verdict.key))
        and (verdict.question or verdict.hash) in (persons.question, persons.hash)
    }
    return Answers(name=name, verdicts={k: v for k, v in verdicts.items() if not v.error})
