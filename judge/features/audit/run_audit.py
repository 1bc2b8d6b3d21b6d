"""`judge.audit`: test a judge on the user's own run, without labels."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Unpack, overload

from judge.api.load import rewrite
from judge.api.options import BatchOptions, PathLike
from judge.api.run_notices import about_unresolved
from judge.api.sending import send
from judge.api.session import Session, open_session
from judge.core.errors import InputError, StorageError
from judge.core.estimate import Estimate
from judge.core.labels import judges_own
from judge.core.text import plural, some_of
from judge.core.verdict import Verdict
from judge.engine.dry_run import forecast_of, to_estimate
from judge.engine.event_loop import run_sync
from judge.engine.grading_run import Outcome
from judge.features.audit.auditor import Auditor, draw
from judge.features.audit.findings import CAVEAT, Audit, advice, rates, worst_cases
from judge.llm.ledger import add_costs
from judge.results.folder import ResultsFolder
from judge.results.summary import Calls

SAMPLE = 30


@overload
def audit(
    run: PathLike,
    *,
    sample: int = SAMPLE,
    seed: int = 0,
    dry_run: Literal[False] = False,
    **options: Unpack[BatchOptions],
) -> Audit: ...


@overload
def audit(
    run: PathLike,
    *,
    sample: int = SAMPLE,
    seed: int = 0,
    dry_run: Literal[True],
    **options: Unpack[BatchOptions],
) -> Estimate: ...


def audit(
    run: PathLike,
    *,
    sample: int = SAMPLE,
    seed: int = 0,
    dry_run: bool = False,
    **options: Unpack[BatchOptions],
) -> Audit | Estimate:
    """Alter a scored run's work so that the right verdict is known, and ask the judge again.

    `sample` is the number of verdicts for each probe. The options are those of `batch`, and `out`
    names the results to read. The work is altered only in memory, and no score changes.

    >>> import judge
    >>> _ = judge.batch("runs/2024-06", model="openai")
    >>> judge.audit("runs/2024-06", sample=2, model="openai").probes[0].held
    2
    """
    if sample < 1:
        raise InputError(f"--sample {sample}: give 1 or more.")
    if options.get("record"):
        raise InputError("An audit is not recorded. Its replies are kept in the cache.")
    if (given := ResultsFolder(Path(run).expanduser())).has_results():
        run, options["out"] = (given.path / given.read_summary().run).resolve(), given.path
    with open_session(run, options) as session:
        auditor = _auditor(session, sample, seed)
        if dry_run:
            found = run_sync(forecast_of(session.setup, auditor.run))
            estimate = to_estimate(
                session.setup, found, submissions=auditor.submissions, verdicts=auditor.planned
            )
            return replace(estimate, batch_cost_usd=None)  # an audit is always sent live
        return _finish(session, auditor, _execute(session, auditor), sample, seed)


def _auditor(session: Session, sample: int, seed: int) -> Auditor:
    """Draw a sample of the stored verdicts, and return the auditor that will probe them."""
    folder, judge = session.folder, session.setup.judges.name
    if not folder.has_results():
        raise InputError(
            f"{session.run} has no results to draw verdicts from. Run `judge batch {session.run}` "
            "first, or give their folder as --out."
        )
    with folder.reading():
        summary = folder.read_summary()
        log = folder.read_verdicts(summary)
    if summary.judge != judge:
        session.listener.warn(
            f"These results are by {summary.judge}, but the audit is of {judge}, which judges the "
            "sample first. To audit the other, name it with --model."
        )

    def verdicts() -> Iterator[Verdict]:
        for name in filter(session.work.covers, log):
            yield from map(judges_own, log[name])

    picks = draw(verdicts, sample, seed)
    if not picks:
        raise InputError(f"{folder.path} holds no verdict from a model, so there is none to audit.")
    auditor = Auditor(picks, session.work, session.setup.rules)
    if not auditor.submissions:
        raise InputError(
            f"The results in {folder.path} are not of the submissions in {session.run}. Give the "
            "--layout or --columns that they were scored with, or run `judge batch` again."
        )
    return auditor


def _execute(session: Session, auditor: Auditor) -> Outcome:
    setup, listener = session.setup, session.listener

    def progress(done: int) -> None:
        if not setup.store.offline:
            listener.progress("Probing", done, auditor.planned)

    return send(lambda run: auditor.run(run, progress), setup, listener, rehearsal=auditor.run)


def _finish(session: Session, auditor: Auditor, outcome: Outcome, sample: int, seed: int) -> Audit:
    """Sum up the probes, warn of any that could not be tried, and save the audit."""
    probes, accounts = rates(auditor.trials), outcome.accounts.values()
    found = Audit(
        judge=session.setup.judges.name,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        sample=sample,
        seed=seed,
        probes=probes,
        worst=worst_cases(auditor.trials),
        advice=list(advice(probes, auditor.trials, sample, errors=len(auditor.errors))),
        caveat=CAVEAT,
        errors=len(auditor.errors),
        calls=Calls.total(accounts),
        cost_usd=add_costs(*(account.cost for account in accounts)),
    )
    for notice in about_unresolved(auditor.errors, outcome.stopped):
        session.listener.warn(notice)
    if auditor.unlike:
        names = some_of(sorted(map(str, auditor.unlike)))
        session.listener.warn(
            f"Not what was scored, and so judged again: {names}. "
            "Unless they were edited, give the --base and --config that `judge batch` had."
        )
    if auditor.changed:
        session.listener.warn(
            f"{plural(auditor.changed, 'probe')} not tried: the work, the criterion or the "
            "judge's verdict is no longer what the results have."
        )
    if auditor.trials:
        try:
            session.folder.write_finding("audit.json", found)
            rewrite(session.folder)
        except StorageError as error:
            session.listener.warn(f"The audit was not saved. {error}")
    return found
