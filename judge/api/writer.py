"""Collect a batch's verdicts as they arrive, and write them to disk as results."""

import json
import os
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from judge import __version__
from judge.api.run_notices import FileNotices
from judge.api.sampling import BatchPlan
from judge.api.session import Session
from judge.config import PATH_SETTINGS, Settings
from judge.core.errors import InputError
from judge.core.submission import SubmissionId
from judge.core.text import file_name
from judge.core.verdict import ESCALATED, Verdict
from judge.engine.grading_run import Judged, Outcome
from judge.llm.ledger import add_costs
from judge.plugins import plugin_versions
from judge.report.page.html import write_report
from judge.results.folder import SAMPLE_FOLDER, ResultsFolder
from judge.results.label_book import LabelBook
from judge.results.labels_csv import FILE_NAME as LABELS_FILE
from judge.results.labels_csv import LabelFile
from judge.results.merge_results import (
    KeptResults,
    KeptVerdicts,
    has_failed,
    loses_answers,
    rubric_mark,
)
from judge.results.run_results import Results
from judge.results.samples import count_complete, is_fuller
from judge.results.snapshots import snapshot_line
from judge.results.spool import Spool, VerdictLog
from judge.results.summary import (
    Calls,
    EarlyEstimate,
    Escalation,
    Executed,
    Hashes,
    Sample,
    Saved,
    Summary,
    Tokens,
    Unmetered,
)
from judge.results.upgrades import SAMPLE_FORMAT, format_number
from judge.sources.bases import folder_or_ref

if TYPE_CHECKING:
    from judge.api.old_questions import OldQuestions


class ResultsWriter:
    """Collects a batch's verdicts and snapshots, and saves them when the batch ends."""

    def __init__(self, session: Session, plan: BatchPlan) -> None:
        self._session, self._plan = session, plan
        self._verdicts, self._snapshots = VerdictLog(), Spool()
        self._rubrics: dict[str, str] = {}
        self._escalated = 0
        self._failed: set[SubmissionId] = set()
        self._executions: list[Executed] = []
        self.notices = FileNotices()
        self.earlier: Summary | None = None

    def add(self, judged: Judged) -> None:
        """Record one judged submission."""
        submission, verdicts = judged.submission, judged.verdicts
        self._verdicts[submission.id] = verdicts
        if any(map(has_failed, verdicts)):
            self._failed.add(submission.id)
        if submission.files is not None:
            self._snapshots[submission.id] = snapshot_line(submission, judged.contents, verdicts)
        # If a scenario's submissions have different rubrics, the lowest hash is kept, so that the
        # result does not depend on which finished first.
        scenario, mark = submission.id.scenario, rubric_mark(submission.rubric)
        self._rubrics[scenario] = min(mark, self._rubrics.get(scenario, mark))
        self._escalated += sum(ESCALATED in verdict.flags for verdict in verdicts)
        if submission.execution:
            facts = submission.execution.model_dump(include=set(Executed.model_fields))
            facts["changed_since"] = submission.changed_since
            self._executions.append(Executed(**submission.id._asdict(), **facts))
        self.notices.add(judged)

    def so_far(self) -> Results:
        """Return the results of the verdicts received so far, without writing anything."""
        session = self._session
        summary = self._summary(Outcome(accounts=session.setup.new_accounts(), stopped=None))
        labels = LabelFile(session.home / LABELS_FILE).match_log(self._verdicts)
        return Results(session.folder.path, summary, self._verdicts, labels)

    def check_earlier(self) -> Summary | None:
        """Return the summary of the earlier results, or None if there are none.

        Raise InputError if a run narrowed by agent or scenario would be merged into a sample.
        """
        earlier, session = self._session.earlier_summary(), self._session
        joins = session.work.narrowed and not self._plan.is_sample
        if joins and earlier and (earlier.is_sample or earlier.until_decided):
            what = "a sample" if earlier.is_sample else "--until-decided"
            raise InputError(
                f"The results in {session.folder.path} are of {what}, which part of a run can't "
                "join. Leave out --agent and --scenario, or choose another --out."
            )
        return earlier

    def save(self, outcome: Outcome) -> Results:
        """Write the results and return them.

        A run narrowed by agent or scenario keeps the earlier results that it did not cover. Where a
        call failed, the earlier verdict is kept. A sample goes into a subfolder if the results
        folder already has more complete results.
        """
        folder = self._session.folder
        with folder.locked():
            if self._plan.is_sample and self._holds_more(folder):
                name = f"{SAMPLE_FOLDER}-{self._plan.taken}"
                names = chain([name], (f"{name}-{number}" for number in count(2)))
                places = (ResultsFolder(folder.path / name) for name in names)
                aside = next(place for place in places if not self._holds_more(place))
                self._session = replace(self._session, folder=aside)
                aside.warnings = folder.warnings
                aside.warnings.append(
                    f"{folder.path} holds fuller results, which are left as they are. To read "
                    f"this sample's, give {aside.path} as the run."
                )
            return self._save(outcome)

    def _holds_more(self, folder: ResultsFolder) -> bool:
        """Return whether `folder` has results that this sample must not replace.

        For example, they may be more complete, or have an agent that this run lacks.
        """
        try:
            if (earlier := replace(self._session, folder=folder).earlier_summary()) is None:
                return False
        except InputError:  # this run must not replace them
            return True
        chosen = self._session.work.agents
        if chosen and any(row.agent not in chosen for row in earlier.agents):
            return True
        try:
            return is_fuller(folder.read_verdicts(earlier), self._verdicts)
        except InputError:
            # They are damaged, so any run may replace them.
            return False

    def _with_coverage(self, summary: Summary, outcome: Outcome) -> Summary:
        """Set a sample's format number, and record how much of a stopped run is complete."""
        plan, update = self._plan, dict[str, Any]()
        if plan.is_sample:
            update["format"] = max(summary.format, SAMPLE_FORMAT)
        if outcome.stopped and plan.is_random:
            planned = len({name.scenario for name in self._verdicts})
            if 0 < (complete := count_complete(self._verdicts, plan.seed)) < planned:
                of = summary.sample.of if summary.sample else planned
                update["sample"] = Sample(scenarios=complete, of=of, seed=plan.seed)
                update["estimate"] = EarlyEstimate(planned=planned)
        return summary.model_copy(update=update)

    def _save(self, outcome: Outcome) -> Results:
        session, folder = self._session, self._session.folder
        with folder.locked():
            self.earlier = self.check_earlier()
            summary = own = self._summary(outcome)
            if kept := self._fill_failures_from_earlier(own):
                summary = kept.summary
            if self.earlier and session.work.narrowed and not self._plan.is_sample:
                summary = self._keep_the_rest(self.earlier, summary)
            summary = self._with_coverage(summary, outcome)
            if summary.is_sample:
                unsampled = self._plan.unsampled(self._verdicts)
                self._verdicts.unsampled = unsampled.model_dump_json().encode() + b"\n"
            labels = LabelBook(session.home, folder).read(
                self._verdicts, upgrade=self._question_for, must_remember=True, last_warning=True
            )
            results = Results(folder.path, summary, self._verdicts, labels)
            if self.earlier and self._is_same_work(self.earlier, results.summary):
                first_scored = {"created": self.earlier.created}
                results.summary = results.summary.model_copy(update=first_scored)
            # Earlier verdicts filled every gap, so the stored results do not count as stopped.
            if kept and not results.errors:
                results.summary = results.summary.model_copy(update={"stopped": None})
            got_replies = any(account.tokens.total() for account in outcome.accounts.values())
            adds_nothing = kept and (kept.sets_run_aside or not got_replies)
            if not (
                adds_nothing and self.earlier and _has_same_scores(self.earlier, results.summary)
            ):
                write(folder, results, snapshots=self._snapshots)
        if kept:
            results.kept = kept.count
            this_run = {"stopped": outcome.stopped, "kept": kept.count}
            results.summary = results.summary.model_copy(update=this_run)
            folder.warnings.append(kept.notice(str(folder.path)))
        return results

    @cached_property
    def _stored(self) -> VerdictLog | None:
        """The earlier verdicts, or None if there are none or they are damaged."""
        try:
            return self._session.folder.read_verdicts(self.earlier) if self.earlier else None
        except InputError:
            return None

    @cached_property
    def _old_questions(self) -> "OldQuestions":
        from judge.api.old_questions import OldQuestions

        session = self._session
        earlier = (self.earlier, self._stored) if self.earlier and self._stored else None
        return OldQuestions(session.work, session.setup.rules, session.run, session.folder, earlier)

    def _question_for(self, old_hash: str, now: Verdict) -> str:
        return self._old_questions.question_for(old_hash, now)

    def _fill_failures_from_earlier(self, summary: Summary) -> KeptVerdicts | None:
        """Replace this run's failures with earlier verdicts. Return None if none can be used."""
        folder = self._session.folder
        if not (self._failed and self.earlier and self._stored):
            return None
        kept = KeptVerdicts(self.earlier, self._stored, summary, self._question_for)
        kept.keep(self._verdicts, self._failed)
        is_other_run = (folder.path / self.earlier.run).resolve() != self._session.run.resolve()
        if is_other_run or loses_answers(self._stored, self._verdicts, self._failed):
            folder.warnings.append(
                "This run failed in part, and the earlier results may be of other work or another "
                f"task. They are kept in {folder.copy_aside()}."
            )
        # The earlier snapshots have the passages around the earlier quotes.
        self._snapshots.update(folder.read_snapshots(kept.wholly) if kept.wholly else ())
        return kept if kept.count else None

    def _is_same_work(self, earlier: Summary, summary: Summary) -> bool:
        """Return whether the earlier results are of the same work, so that their date is kept."""
        if earlier.checksum == summary.checksum:
            return True
        if (stored := self._stored) is None:  # they are damaged, and this run replaces them
            return True
        shared = [name for name in stored if name in self._verdicts]
        return bool(shared) and not any(
            _files_differ(self._verdicts[name], stored[name]) for name in shared
        )

    def _keep_the_rest(self, earlier: Summary, summary: Summary) -> Summary:
        """Add the earlier results that this run did not cover, and return the joint summary."""
        folder = self._session.folder
        rubrics = dict(sorted((earlier.hashes.rubrics | summary.hashes.rubrics).items()))
        versions = dict(sorted((earlier.hashes.plugins | summary.hashes.plugins).items()))
        hashes = Hashes(prompts=summary.hashes.prompts, rubrics=rubrics, plugins=versions)
        summary = summary.model_copy(update={"hashes": hashes})
        kept = KeptResults(self._session.work, earlier, summary)
        kept.copy(folder.read_verdicts(earlier), self._verdicts)
        self._snapshots.update(folder.read_snapshots(kept.names))
        for notice in kept.notices():
            self._session.listener.warn(notice)
        executions = [one for one in earlier.executions if one.name in kept.names]
        executions = sorted([*executions, *summary.executions], key=lambda one: one.name)
        plugins = sorted({*earlier.plugins, *summary.plugins})
        unlike = [*summary.unlike, *kept.unlike()]
        return summary.model_copy(
            update={"unlike": unlike, "executions": executions, "plugins": plugins}
        )

    def _summary(self, outcome: Outcome) -> Summary:
        session, accounts = self._session, outcome.accounts.values()
        setup, escalation = session.setup, None
        if stronger := setup.judges.stronger:
            escalation = Escalation(
                judge=str(stronger),
                verdicts=self._escalated,
                calls=outcome.accounts[stronger].sent,
                cost_usd=_dollars(outcome.accounts[stronger].cost),
            )
        rubrics = dict(sorted(self._rubrics.items()))
        unmetered = Unmetered(
            calls=sum(account.unmetered for account in accounts),
            most_usd=round(sum(account.unmetered_cost for account in accounts), 9),
        )
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        return Summary(
            format=format_number(setup.settings.floor),
            created=now,
            updated=now,
            version=__version__,
            commit=_commit(Path.cwd() if session.source == "memory" else session.run),
            run=_relative(session.run, session.folder.path),
            source=session.source,
            source_unread=[notice.text for notice in session.work.notices],
            judge=setup.judges.name,
            weak_judge=setup.judges.caveat is not None,
            hashes=Hashes(
                prompts=setup.prompts.digest[:16],
                rubrics=rubrics,
                plugins=plugin_versions(session.plugins_used),
            ),
            executions=sorted(self._executions, key=lambda one: one.name),
            calls=Calls.total(accounts),
            tokens=Tokens(**sum((account.tokens for account in accounts), Counter[str]())),
            cost_usd=_dollars(add_costs(*(account.cost for account in accounts))),
            unmetered=unmetered if unmetered.calls else None,
            saved=Saved(
                reuse_usd=round(sum(account.saved_by_reuse for account in accounts), 9),
                prompt_cache_usd=round(sum(a.saved_by_prompt_cache for a in accounts), 9),
            ),
            escalation=escalation,
            stopped=outcome.stopped,
            plugins=sorted(session.plugins_used),
            settings=_shareable(setup.settings),
            **self._plan.summary_fields(),
        )


def write(
    folder: ResultsFolder, results: Results, *, snapshots: Spool | None = None, report: bool = True
) -> None:
    """Write results to a folder. Without `snapshots`, the report uses the folder's stored ones."""
    folder.write(
        results.summary,
        results.scored.log,
        results.scored.standings.submissions,
        passed=results.passed,
        snapshots=snapshots,
        report=partial(draw_report, folder, results, snapshots) if report else None,
    )


def draw_report(
    folder: ResultsFolder, results: Results, snapshots: Spool | None, file: TextIO
) -> None:
    """Write the report to a file, with these snapshots or else with the folder's."""
    if snapshots is None:
        judged = (name for name, tally in results.scored.tallies.items() if not tally.missing)
        lines = (line for _, line in folder.read_snapshots(judged))
        write_report(results, file, map(json.loads, lines))
    else:
        write_report(results, file, map(json.loads, snapshots.values()))


def _has_same_scores(earlier: Summary, summary: Summary) -> bool:
    """Return whether two summaries have the same results, ignoring dates, calls and cost."""
    facts = {"checksum", "agents", "verdicts", "hashes", "unlike", "executions", "run"}
    facts |= {"sample", "until_decided"}
    is_same = earlier.model_dump(include=facts) == summary.model_dump(include=facts)
    return is_same and (earlier.floor, earlier.metric) == (summary.floor, summary.metric)


def _files_differ(now: list[Verdict], then: list[Verdict]) -> bool:
    """Return whether the files changed, as shown by a new hash for an unchanged criterion."""
    hashes = {(v.criterion, v.description): v.hash for v in then if v.hash}
    return any(v.hash and hashes.get((v.criterion, v.description), v.hash) != v.hash for v in now)


def _shareable(settings: Settings) -> dict[str, Any]:
    """Return the settings without local paths or server addresses, which can hold passwords."""
    server = {"base_url": True}
    private: dict[str, Any] = dict.fromkeys(PATH_SETTINGS, True) | server
    private |= {"panel": {"__all__": server}, "escalate": server}
    shared = settings.model_dump(mode="json", exclude=private)
    if settings.base and isinstance(folder := folder_or_ref(settings.base), Path):
        shared["base"] = file_name(folder.resolve().name) + "/"
    return shared


def _commit(run: Path) -> str | None:
    """Return the commit of the repository that the run is in, if there is one."""
    try:
        folder = run if run.is_dir() else run.parent
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        found = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return found.stdout.strip() or None


def _dollars(cost: float | None) -> float | None:
    return None if cost is None else round(cost, 9)


def _relative(run: Path, out: Path) -> str:
    try:
        return file_name(Path(os.path.relpath(run.resolve(), out.resolve())).as_posix())
    except ValueError:  # on another Windows drive
        return run.resolve().as_posix()
