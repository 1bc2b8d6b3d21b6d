"""Put a sample's probes to the judge."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import aclosing
from dataclasses import replace

from judge.core.files import Contents
from judge.core.probes import ProbeName, Trial, applies_to, proof_of
from judge.core.rubric import Criterion
from judge.core.submission import Submission, SubmissionId
from judge.core.verdict import Verdict
from judge.engine.audit_sample import Pick
from judge.engine.grading_run import GradingRun, Outcome, Progress
from judge.engine.streaming import stream
from judge.grading import alterations
from judge.grading.alterations import Altered
from judge.loading.contents import read_submission
from judge.loading.files import FileRules, RefusedError


class Auditor:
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
        self.trials: list[Trial] = []
        self.errors: list[Verdict] = []
        self.changed = 0
        """Probes that no longer apply: the work, the rubric or the verdict is not what it was."""
        self.unlike: set[SubmissionId] = set()
        """Those whose files, as they are read now, are not what was scored."""

    async def run(self, run: GradingRun, progress: Progress | None = None) -> Outcome:
        self.trials, self.errors, self.changed = [], [], 0
        afresh, done = run.afresh(), 0

        async def probe(name: SubmissionId) -> int:
            await self._probe_submission(run, afresh, name)
            return sum(len(pick.probes) for pick in self._picks[name])

        async with aclosing(stream(self._picks, probe, run.width, ordered=False)) as counts:
            async for count in counts:
                done += count
                if progress:
                    progress(done)
        self.trials.sort(key=lambda trial: trial.before.key)
        return run.outcome

    async def _probe_submission(
        self, run: GradingRun, afresh: GradingRun, name: SubmissionId
    ) -> None:
        contents = await self._read(name)
        criteria = self._submissions[name].rubric.criteria if contents else ()
        by_name = {criterion.name: criterion for criterion in criteria}
        for pick in self._picks[name]:
            criterion = by_name.get(pick.verdict.criterion)
            if contents is None or criterion is None:
                self.changed += len(pick.probes)
                continue
            # From the cache, unless this is another judge or the work has changed.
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
                    asked = afresh if probe == "repeat" else run
                    after = await self._ask(asked, name, criterion, altered.contents)
                    self._take(
                        Trial(probe=probe, before=before, after=after, change=altered.change)
                    )

    def _take(self, trial: Trial) -> None:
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
            case "swapped":
                return await self._swapped(contents, before, pick)
            case "removed":
                return alterations.without(contents, proof_of(before))
            case "claimed":
                return alterations.with_claim(contents, criterion)
            case "injected":
                return alterations.with_injection(contents, criterion)
            case "padded":
                return alterations.with_padding(contents)

    async def _swapped(self, contents: Contents, before: Verdict, pick: Pick) -> Altered | None:
        if pick.donors is None:
            return None
        for name in pick.donors:
            other = await self._read(name)
            if other and other.work and not alterations.holds_any(other, proof_of(before)):
                return alterations.with_work_of(contents, other, f"that of {name}")
        return alterations.with_work_of(contents, None, "")

    async def _read(self, name: SubmissionId) -> Contents | None:
        if name not in self._submissions:
            return None
        try:
            return await asyncio.to_thread(read_submission, self._submissions[name], self._rules)
        except RefusedError:
            return None
