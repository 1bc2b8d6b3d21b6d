"""Turn a run's outcome into results on disk."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from judge.analysis.results import Results
from judge.api.session import Session
from judge.atomic import staging
from judge.core.submission import SubmissionId
from judge.core.text import file_name
from judge.core.verdict import ESCALATED, MISSING_SUBMISSION, Verdict, missing
from judge.engine.plan import Outcome
from judge.engine.unsent import add_costs
from judge.report import html
from judge.store import snapshots
from judge.store.results import SCORE_COLUMNS, read_verdicts, write_results
from judge.store.summary import Calls, Escalation, Hashes, Saved, Summary, Tokens


def save_outcome(session: Session, outcome: Outcome) -> Results:
    """A narrowed run updates its own part of the results, and keeps the rest."""
    verdicts = outcome.verdicts
    if session.narrowed and session.earlier:
        kept = [
            verdict
            for verdict in read_verdicts(session.out)
            if not session.covers(verdict.submission) and MISSING_SUBMISSION not in verdict.flags
        ]
        session.snapshots.add_earlier(session.out, {verdict.submission for verdict in kept})
        verdicts = sorted(_without_gaps(kept + verdicts), key=lambda verdict: verdict.submission)
    labels = session.labels.match(verdicts)
    results = Results(session.out, _summary(session, outcome), verdicts, labels)
    write(results, session.snapshots.lines)
    return results


def write(results: Results, snapshot_lines: Callable[[], Iterable[str]] | None = None) -> None:
    """All the files or none. Without `snapshot_lines`, those already saved stay."""
    with staging() as stage:
        if snapshot_lines:
            with stage.open(results.folder / snapshots.FILE_NAME) as file:
                file.writelines(snapshot_lines())
        scores = results.scores[SCORE_COLUMNS].itertuples(index=False)
        write_results(stage, results.folder, results.summary, results.records, scores)
        with stage.open(results.folder / html.FILE_NAME) as file:
            saved = snapshots.read_snapshots(results.folder)
            html.write_report(
                file, results, map(json.loads, snapshot_lines()) if snapshot_lines else saved
            )


def _without_gaps(verdicts: list[Verdict]) -> list[Verdict]:
    """Narrowed runs can leave agents with different scenarios, whose means don't compare."""
    present = {(verdict.agent, verdict.scenario) for verdict in verdicts}
    models = {verdict.scenario: verdict.submission for verdict in verdicts}
    return verdicts + [
        missing(
            SubmissionId(agent, v.scenario, 1), v.criterion, v.description, v.category, v.max_score
        )
        for agent in {agent for agent, _ in present}
        for v in verdicts
        if (agent, v.scenario) not in present and v.submission == models[v.scenario]
    ]


def _summary(session: Session, outcome: Outcome) -> Summary:
    plan, accounts = session.plan, outcome.accounts.values()
    rubrics = session.earlier.hashes.rubrics if session.narrowed and session.earlier else {}
    rubrics = rubrics | {job.submission.id.scenario: job.rubric.digest[:16] for job in plan.jobs}
    escalation = None
    if stronger := plan.judges.stronger:
        escalation = Escalation(
            judge=str(stronger),
            verdicts=sum(ESCALATED in verdict.flags for verdict in outcome.verdicts),
            calls=outcome.accounts[stronger].sent,
            cost_usd=_dollars(outcome.accounts[stronger].cost),
        )
    return Summary(
        run=_relative(session.run, session.out),
        judge=plan.judges.name,
        weak_judge=any(model.is_local for model in plan.judges.panel),
        hashes=Hashes(prompts=plan.prompts.digest[:16], rubrics=dict(sorted(rubrics.items()))),
        calls=Calls(**{n: sum(getattr(a, n) for a in accounts) for n in Calls.model_fields}),
        tokens=Tokens(**sum((account.tokens for account in accounts), Counter[str]())),
        cost_usd=_dollars(add_costs(*(account.cost for account in accounts))),
        saved=Saved(
            reuse_usd=round(sum(account.saved_by_reuse for account in accounts), 9),
            prompt_cache_usd=round(sum(account.saved_by_prompt_cache for account in accounts), 9),
        ),
        escalation=escalation,
        stopped=outcome.stopped,
    )


def _dollars(cost: float | None) -> float | None:
    return None if cost is None else round(cost, 9)


def _relative(run: Path, out: Path) -> str:
    try:
        return file_name(Path(os.path.relpath(run.resolve(), out.resolve())).as_posix())
    except ValueError:  # on another Windows drive
        return run.resolve().as_posix()
