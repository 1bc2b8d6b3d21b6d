"""Find what a comparison omits, such as missing work, and compute the worst case for the gates.

A comparison covers only what both sides have, judged in the same way. The gates also need to know
how bad the omitted work could be, or an agent could pass by dropping the work that it would have
failed.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from judge.core.scoring import Range
from judge.core.submission import SubmissionId
from judge.core.text import short_name
from judge.core.verdict import Verdict, missing
from judge.results.compare.sides import SharedTerms, Tallies, changed_rubrics, shared_weights
from judge.results.folder import ResultsFolder
from judge.results.intervals import mean
from judge.sources.folders import executions

if TYPE_CHECKING:
    from judge.results.run_results import Results

_SAME_ATTEMPT = ("started", "seconds", "state")


class MethodChanges(NamedTuple):
    """How two runs were scored differently, apart from edits to their criteria."""

    judge: bool = False
    tasks: frozenset[str] = frozenset()
    """The scenarios whose task, context, inputs or reference differ."""
    readers: tuple[str, ...] = ()
    """The third-party readers and sources whose versions differ. They could affect any verdict."""


def method_changes(now: "Results", then: "Results") -> MethodChanges:
    """Return whether the judge differs between two runs, and which tasks and readers do."""
    edited = set(changed_rubrics(now.summary, then.summary))
    ours, theirs = (_snapshots(run, edited) if edited else {} for run in (now, then))
    tasks = (name for name in ours.keys() & theirs.keys() if _differ(ours[name], theirs[name]))
    plugins = now.summary.hashes.other_plugins(then.summary.hashes.plugins)
    # A changed check shows in the `method` of its own verdicts.
    readers = tuple(name for name in plugins if not name.startswith("check "))
    return MethodChanges(now.summary.judge != then.summary.judge, frozenset(tasks), readers)


def _snapshots(results: "Results", scenarios: set[str]) -> dict[str, Any]:
    """Return the stored task and files of one submission for each of these scenarios."""
    names = (name for name in results.scored.tallies if name.scenario in scenarios)
    lines = ResultsFolder(results.folder).read_snapshots({n.scenario: n for n in names}.values())
    return {name.scenario: json.loads(line) for name, line in lines}


def _differ(ours: Any, theirs: Any) -> bool:
    """Return whether two stored submissions came with different tasks or files."""
    now, then = (
        {
            file["path"]: (file["characters"], [part["text"][:200] for part in file["parts"][:1]])
            for file in snapshot["files"]
            if file["role"] in ("input", "reference")
        }
        for snapshot in (ours, theirs)
    )
    # An input that an agent edited is stored as its output, so only files on both sides count.
    is_edited = any(now[path] != then[path] for path in now.keys() & then.keys())
    return is_edited or any(ours[key] != theirs[key] for key in ("task", "context"))


def attempts_since_scoring(results: "Results") -> Iterator[SubmissionId]:
    """Yield the attempts that `judge run` has planned or replaced since the run was scored."""
    run, dates = results.run, results.summary.dates
    scored = {execution.name: execution for execution in results.summary.executions}
    for name, planned in executions.read_plan(run).items():
        if then := scored.get(name):
            now = executions.read_execution(run, name) or then
            is_newer = planned.outdated or any(
                getattr(now, field) != getattr(then, field) for field in _SAME_ATTEMPT
            )
        elif dates and name not in results.scored.tallies:
            # An attempt that was planned before the scoring was left out of it on purpose.
            is_newer = executions.plan_path(run, name).stat().st_mtime > dates[1].timestamp()
        else:
            continue
        if is_newer:
            yield name


@dataclass(kw_only=True)
class LeftOut:
    """What is omitted from one agent's comparison, and the worst that its scores could then be.

    The "other side" is the baseline, or the same agent in the earlier run.
    """

    scenarios: list[str] = field(default_factory=list)
    """The scenarios that only the other side has."""
    trials: list[str] = field(default_factory=list)
    """The scenarios of which the other side has more trials."""
    criteria: list[str] = field(default_factory=list)
    """The other side's criteria that were removed or changed, each with its scenario."""
    tasks: list[str] = field(default_factory=list)
    """The scenarios whose task differs from the other side's."""
    other_judge: bool = False
    """Whether some of the other side's verdicts came from a different judge."""
    readers: list[str] = field(default_factory=list)
    """The plug-ins that read the two sides' work with different versions."""
    worst_scores: list[float] = field(default_factory=list)
    """The least that the agent could score on each scenario, by its own criteria."""
    worst_differences: list[float] = field(default_factory=list)
    """The least that the difference could be on each scenario, by the other side's criteria."""

    def add(
        self,
        scenario: str,
        ours: list[Verdict],
        theirs: list[Verdict],
        terms: SharedTerms,
        changes: MethodChanges,
    ) -> None:
        """Add one scenario, given both sides' verdicts on it. Either side may have none."""
        if not (ours or theirs):
            return
        our_trials, their_trials = _by_trial(ours), _by_trial(theirs)
        # Trials have no identity across runs, so only their number matters.
        fewer = max(0, len(their_trials) - len(our_trials))
        trials = our_trials + [[] for _ in range(fewer)]

        shared = shared_weights([ours, theirs])
        weights = {verdict.criterion: verdict.worth for verdict in theirs} | shared
        theirs = terms.restate(theirs, weights)
        their_criteria = {verdict.criterion: verdict for verdict in theirs}
        lost = [verdict for name, verdict in their_criteria.items() if name not in shared]
        if not ours:
            self.scenarios.append(scenario)
        else:
            self.trials += [scenario] if fewer else []
            self.criteria += [f"{scenario}: {short_name(verdict.criterion)}" for verdict in lost]
            if scenario in changes.tasks:
                self.tasks.append(scenario)
                shared = {}
            elif changes.readers:
                self.readers, shared = list(changes.readers), {}
            elif changes.judge:
                judged = {v.criterion for v in (*ours, *theirs) if v.decided_by == "model"}
                self.other_judge |= bool(judged & shared.keys())
                shared = {name: weight for name, weight in shared.items() if name not in judged}
            lost = [verdict for name, verdict in their_criteria.items() if name not in shared]

        like = our_trials[0] if ours else their_trials[0]
        by_our_criteria: list[Verdict] = []
        by_their_criteria: list[Verdict] = []
        spare = max((verdict.trial for verdict in ours), default=0) + 1
        for number, own in enumerate(trials, spare):
            name = own[0].submission if own else SubmissionId("", scenario, number)
            by_our_criteria += own or _unresolved(name, like)
            by_their_criteria += [verdict for verdict in own if verdict.criterion in shared]
            by_their_criteria += _unresolved(name, lost if own else their_criteria.values())

        (score,) = map(_over_trials, terms.tallies([("", by_our_criteria)]))
        if score:
            self.worst_scores.append(score.low)
        now, then = map(_over_trials, terms.tallies([("", by_their_criteria), ("", theirs)]))
        if now and then:
            self.worst_differences.append(now.low - then.high)


def _by_trial(verdicts: Iterable[Verdict]) -> list[list[Verdict]]:
    trials = defaultdict(list)
    for verdict in verdicts:
        trials[verdict.trial].append(verdict)
    return list(trials.values())


def _unresolved(name: SubmissionId, criteria: Iterable[Verdict]) -> list[Verdict]:
    return [missing(name, like) for like in criteria]


def _over_trials(tallies: Tallies) -> Range | None:
    """Return a scenario's score, which is the mean over the trials that have one."""
    ranges = [tally.range for tally in tallies.values() if tally.range]
    return Range(*map(mean, zip(*ranges, strict=True))) if ranges else None
