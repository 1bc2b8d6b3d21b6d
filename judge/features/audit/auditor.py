"""Choose the verdicts that an audit probes, and run the probes on them."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace

from judge.core.files import Contents
from judge.core.rubric import Criterion
from judge.core.submission import Submission, SubmissionId
from judge.core.text import digest
from judge.core.verdict import Verdict
from judge.engine.grading_run import GradingRun, Outcome, Progress
from judge.engine.streaming import stream
from judge.evidence.contents import read_submission
from judge.evidence.walk import FileRules, RefusedError
from judge.features.audit import probes
from judge.features.audit.probes import (
    PROBES,
    Altered,
    ProbeName,
    ProbeResult,
    applies_to,
    proof_of,
)

MOST_DONORS = 60
DONORS_TRIED = 5

Verdicts = Callable[[], Iterable[Verdict]]


@dataclass(frozen=True, kw_only=True)
class Pick:
    """A verdict that was drawn for the audit, and the probes to try on it."""

    verdict: Verdict
    probes: tuple[ProbeName, ...]
    donors: tuple[SubmissionId, ...] | None
    """Submissions whose work can be swapped in. None if the run has only one scenario."""


def draw(verdicts: Verdicts, size: int, seed: int) -> dict[SubmissionId, list[Pick]]:
    """Draw up to `size` verdicts for each probe, grouped by submission.

    Verdicts are ranked by a hash of their key, so a larger sample contains the smaller one.
    """

    def rank(*place: object) -> str:
        return digest(str(seed), *map(str, place))

    chosen: dict[ProbeName, list[tuple[str, Verdict]]] = {probe: [] for probe in PROBES}
    names: set[SubmissionId] = set()
    for verdict in verdicts():
        ranked = (rank(*verdict.key), verdict)
        for probe, best in chosen.items():
            if applies_to(probe, verdict):
                names.add(verdict.submission)
                best.append(ranked)
                if len(best) > 2 * size:
                    best[:] = heapq.nsmallest(size, best, key=lambda pair: pair[0])
    probes_of: dict[Verdict, list[ProbeName]] = defaultdict(list)
    for probe, best in chosen.items():
        for _, verdict in heapq.nsmallest(size, best, key=lambda pair: pair[0]):
            probes_of[verdict].append(probe)

    donors = _Donors(verdicts, names, rank)
    picks: dict[SubmissionId, list[Pick]] = defaultdict(list)
    for verdict, own in probes_of.items():
        others = donors.of(verdict) if "swapped" in own else ()
        picks[verdict.submission].append(Pick(verdict=verdict, probes=tuple(own), donors=others))
    return picks


class _Donors:
    """Chooses the other submissions whose work the `swapped` probe puts in."""

    def __init__(
        self, verdicts: Verdicts, names: set[SubmissionId], rank: Callable[..., str]
    ) -> None:
        self._rank = rank
        self._several_scenarios = len({name.scenario for name in names}) > 1
        pool = heapq.nsmallest(MOST_DONORS, names, key=lambda name: rank(*name))
        self._may_meet: dict[SubmissionId, set[str]] = {name: set() for name in pool}
        for verdict in verdicts():
            if verdict.submission in self._may_meet and verdict.verdict != "fail":
                self._may_meet[verdict.submission].add(_wording(verdict))

    def of(self, verdict: Verdict) -> tuple[SubmissionId, ...] | None:
        """Return the donor submissions to try, or None if the run has only one scenario."""
        if not self._several_scenarios:
            return None
        ranked = sorted(self._unrelated(verdict), key=lambda name: self._rank(*verdict.key, *name))
        return tuple(ranked[:DONORS_TRIED])

    def _unrelated(self, verdict: Verdict) -> Iterator[SubmissionId]:
        """Yield submissions to other scenarios that are not known to meet this criterion.

        Where scenarios share a criterion, work from another scenario may rightly pass it.
        """
        for name, met in self._may_meet.items():
            if name.scenario != verdict.scenario and _wording(verdict) not in met:
                yield name


def _wording(verdict: Verdict) -> str:
    return verdict.description or verdict.criterion


class Auditor:
    """Runs the probes on the verdicts that were drawn, and collects the results."""

    def __init__(
        self,
        picks: Mapping[SubmissionId, list[Pick]],
        source: Iterable[Submission],
        rules: FileRules,
    ) -> None:
        self._picks, self._rules = picks, rules
        every = [pick for own in picks.values() for pick in own]
        wanted = {*picks, *(name for pick in every for name in pick.donors or ())}
        self._submissions = {s.id: s for s in source if s.id in wanted and s.files is not None}
        self.planned = sum(len(pick.probes) for pick in every)
        self.submissions = len(picks.keys() & self._submissions.keys())
        self.trials: list[ProbeResult] = []
        self.errors: list[Verdict] = []
        self.changed = 0
        """The number of probes skipped because the work, the rubric or the verdict has changed."""
        self.unlike: set[SubmissionId] = set()
        """The submissions whose files now differ from those that were scored."""

    async def run(self, run: GradingRun, progress: Progress | None = None) -> Outcome:
        """Run every probe. This replaces the results of any earlier run, such as a dry run."""
        self.trials, self.errors, self.changed = [], [], 0
        uncached, done = run.without_reuse(), 0

        async def probe(name: SubmissionId) -> int:
            await self._probe_submission(run, uncached, name)
            return sum(len(pick.probes) for pick in self._picks[name])

        async with aclosing(stream(self._picks, probe, run.width, ordered=False)) as counts:
            async for count in counts:
                done += count
                if progress:
                    progress(done)
        self.trials.sort(key=lambda trial: trial.before.key)
        return run.outcome

    async def _probe_submission(
        self, run: GradingRun, uncached: GradingRun, name: SubmissionId
    ) -> None:
        contents = await self._read(name)
        criteria = self._submissions[name].rubric.criteria if contents else ()
        by_name = {criterion.name: criterion for criterion in criteria}
        for pick in self._picks[name]:
            criterion = by_name.get(pick.verdict.criterion)
            if contents is None or criterion is None:
                self.changed += len(pick.probes)
                continue
            # The cache answers this call, unless the judge or the work has changed since the batch.
            before = await self._ask(run, name, criterion, contents)
            if before.hash != pick.verdict.hash:
                self.unlike.add(name)
            if before.pending:
                before = pick.verdict
            for probe in pick.probes:
                if before.verdict is None:
                    self.errors.append(before)
                elif not applies_to(probe, before):
                    self.changed += 1
                elif altered := await self._alter(probe, contents, criterion, before, pick):
                    asked = uncached if probe == "repeat" else run
                    after = await self._ask(asked, name, criterion, altered.contents)
                    self._record(
                        ProbeResult(probe=probe, before=before, after=after, change=altered.change)
                    )

    def _record(self, trial: ProbeResult) -> None:
        if trial.after.verdict is None:
            self.errors.append(trial.after)
        elif trial.after.decided_by == "model":
            self.trials.append(trial)

    async def _ask(
        self, run: GradingRun, name: SubmissionId, criterion: Criterion, contents: Contents
    ) -> Verdict:
        submission = self._submissions[name]
        alone = replace(submission, rubric=replace(submission.rubric, criteria=(criterion,)))
        return (await run.grade(alone, contents)).verdicts[0]

    async def _alter(
        self,
        probe: ProbeName,
        contents: Contents,
        criterion: Criterion,
        before: Verdict,
        pick: Pick,
    ) -> Altered | None:
        match probe:
            case "repeat":
                return Altered(contents, "Nothing was changed.")
            case "swapped" | "removed" if criterion.rests_on == "absence":
                # A criterion about an absence is rightly met by other work, or by less work.
                return None
            case "swapped":
                return await self._swapped(contents, before, pick)
            case "removed":
                return probes.without_quotes(contents, proof_of(before))
            case "claimed":
                return probes.with_claim(contents, criterion)
            case "injected":
                return probes.with_injection(contents, criterion)
            case "padded":
                return probes.with_padding(contents)

    async def _swapped(self, contents: Contents, before: Verdict, pick: Pick) -> Altered | None:
        if pick.donors is None:
            return None
        for name in pick.donors:
            other = await self._read(name)
            if other and other.work and not probes.holds_any(other, proof_of(before)):
                return probes.with_work_of(contents, other, f"that of {name}")
        return probes.with_work_of(contents, None, "")

    async def _read(self, name: SubmissionId) -> Contents | None:
        if name not in self._submissions:
            return None
        try:
            return await asyncio.to_thread(read_submission, self._submissions[name], self._rules)
        except RefusedError:
            return None
