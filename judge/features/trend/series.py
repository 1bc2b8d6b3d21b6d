"""Score each agent across runs, on the scenarios and criteria that all of the runs share."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from judge.core.errors import InputError, check_names
from judge.core.scoring import Metric
from judge.core.text import plural, short_name, some_of
from judge.core.verdict import Verdict, Worth
from judge.features.trend.histories import Lapse, ScenarioHistory, Uninformative
from judge.features.trend.timeline import Mark, NamedRun, marks
from judge.results.compare.pairs import Match, Pair, compare_pairs
from judge.results.compare.sides import (
    Renames,
    RubricEdit,
    SharedTerms,
    Side,
    Tallies,
    check_renames,
    last_names,
    read_renames,
    rubric_edits,
    shared_weights,
)
from judge.results.standings import frame, standings_of_each
from judge.results.summary import AgentScore, Sample

if TYPE_CHECKING:
    import pandas as pd

NOT_APPLICABLE_SHIFT_TO_REPORT = 3
"""Warn when an agent's share of not-applicable points moves by this many percent."""


@dataclass(frozen=True, kw_only=True)
class TrendRun:
    """One run in a trend, with its scores and what changed in the judging since the run before."""

    run: str
    """The run's path, as it was given."""
    name: str
    created: str | None
    made: str | None
    """The date that orders the runs: `created`, or when `judge run` last ran an agent."""
    commit: str | None
    judge: str
    sample: Sample | None
    """The sample that was judged, or None if the whole run was."""
    agents: list[AgentScore]
    marks: list[Mark]

    def score_of(self, agent: str) -> AgentScore | None:
        """Return an agent's score in this run, or None if the run lacks that agent."""
        return next((row for row in self.agents if row.agent == agent), None)


@dataclass(frozen=True, kw_only=True)
class Unshared:
    """A criterion that is left out of every score, or a whole scenario if `criterion` is None."""

    scenario: str
    criterion: str | None
    reason: str


class Trend:
    """The agents' scores over several runs. `runs` are oldest first, and `agents` best first.

    >>> import judge
    >>> for out in ("may", "june"):
    ...     _ = judge.batch("runs/2024-06", offline=True, out=out)
    >>> found = judge.trend("may", "june")
    >>> list(found.table["run"]), found.began_to_fail
    (['may', 'may', 'june', 'june'], [])
    """

    def __init__(
        self,
        runs: Sequence[NamedRun],
        *,
        rename: Renames,
        agents: Collection[str],
        scenarios: Collection[str],
        warnings: Sequence[str],
        metric: Metric | None = None,
    ) -> None:
        self._names = [run.name for run in runs]
        self._sides = _sides(runs, rename, agents, scenarios)
        summaries = [run.results.summary for run in runs]
        latest = next((one for one in reversed(summaries) if one.settings), summaries[-1])
        self.metric = metric or latest.metric
        self._terms = SharedTerms(latest.floor, latest.counting, self.metric)
        self._tallies: list[Tallies] = [{} for _ in runs]
        self._edits: list[list[RubricEdit]] = [[] for _ in runs]
        self._reweighted: list[str] = []
        self.scenarios: list[str] = []
        self.criteria = 0
        self.left_out: list[Unshared] = []
        self.began_to_fail: list[Lapse] = []
        self.uninformative: list[Uninformative] = []
        for scenario in sorted({name for side in self._sides for name in side.by_scenario}):
            self._score_scenario(scenario)
        if not self.scenarios:
            raise InputError(
                "\n".join(["The runs have nothing in common to score.", *self._about_left_out()])
                + "\nLeave out the runs that differ, or score them all by one rubric."
            )
        self.began_to_fail.sort(key=lambda lapse: (self._names.index(lapse.run), -lapse.points))
        self._standings = list(standings_of_each(self._tallies, latest.floor))
        for standings, side in zip(self._standings, self._sides, strict=True):
            standings.take_doubts_from(side.standings)
        self.runs = [self._row(runs, number) for number in range(len(runs))]
        newest_first = (row.agent for run in reversed(self.runs) for row in run.agents)
        self.agents = list(dict.fromkeys(newest_first))
        self.changes = self._first_to_last()
        self.caveat = next((one.caveat for one in summaries if one.caveat), None)
        self.warnings = [*warnings, *self._about_left_out(), *self._about_agents()]

    def __repr__(self) -> str:
        changed = [f"{run.name}: {mark.text}" for run in self.runs for mark in run.marks]
        return "\n".join(filter(None, [str(self.table), *changed, *self.warnings, self.caveat]))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Return a table with a row for each run and agent."""
        rows = (
            {"run": run.name, "created": run.created, **dict(row)}
            for run in self.runs
            for row in run.agents
        )
        return frame(rows, ["run", "created", *AgentScore.model_fields])

    def _score_scenario(self, scenario: str) -> None:
        """Score one scenario in every run, holding only that scenario's verdicts in memory."""
        lacking = [
            name
            for name, side in zip(self._names, self._sides, strict=True)
            if side.by_scenario and scenario not in side.by_scenario
        ]
        if lacking:
            return self._leave_out(scenario, None, f"not in {some_of(lacking, 3)}")
        # If any run dropped an agent before it reached this scenario, the scenario is left out of
        # that agent's score in every run.
        dropped = {
            agent
            for side in self._sides
            for agent in side.standings.rounds
            if scenario not in side.standings.scenarios.get(agent, [scenario])
        }
        stored = [
            {
                name: side.verdicts_of(name)
                for name in side.by_scenario.get(scenario, ())
                if name.agent not in dropped
            }
            for side in self._sides
        ]
        if not any(stored):
            return self._leave_out(scenario, None, "no agent has it in every run")
        weights = self._weights(scenario, [list(run.values()) for run in stored])
        if not any(worth.max_score > 0 for worth in weights.values()):
            return self._leave_out(scenario, None, "no criterion that earns points is shared")
        by_run: list[dict[str, list[Verdict]]] = [defaultdict(list) for _ in stored]
        for by_agent, run in zip(by_run, stored, strict=True):
            for name, verdicts in run.items():
                by_agent[name.agent] += self._terms.restate(verdicts, weights)
        places = [(number, agent) for number, run in enumerate(by_run) for agent in run]
        found = self._terms.tallies([(agent, by_run[number][agent]) for number, agent in places])
        if not any(tally.range for own in found for tally in own.values()):
            return self._leave_out(scenario, None, "no points apply to any agent")
        for (number, _), tallies in zip(places, found, strict=True):
            self._tallies[number] |= tallies
        self.scenarios.append(scenario)
        self.criteria += len(weights)
        history = ScenarioHistory(self._names, by_run)
        self.began_to_fail += history.lapses()
        self.uninformative += history.uninformative()

    def _weights(self, scenario: str, runs: list[list[list[Verdict]]]) -> dict[str, Worth]:
        """Map each criterion that all submissions share to its weight.

        Also record the rubric edits, and which criteria are left out or reweighted.
        """
        weights = shared_weights([own for run in reversed(runs) for own in run])
        whole = {n: [v for own in run for v in own] for n, run in enumerate(runs) if run}
        reasons: dict[str, str] = {}
        for before, number in pairwise(whole):
            edits = rubric_edits(whole[number], whole[before])
            self._edits[number] += edits
            for edit in edits:
                if edit.kind != "reweighted":
                    reasons.setdefault(edit.criterion, f"{edit.kind} in {self._names[number]}")
        used = {(v.criterion, v.worth) for verdicts in whole.values() for v in verdicts}
        for name in sorted({name for name, _ in used} - weights.keys()):
            self._leave_out(scenario, name, reasons.get(name, "differs within a run"))
        reweighted = {name for name, weight in used if weights.get(name, weight) != weight}
        self._reweighted += [f"{scenario}: {short_name(name)}" for name in sorted(reweighted)]
        return weights

    def _leave_out(self, scenario: str, criterion: str | None, reason: str) -> None:
        self.left_out.append(Unshared(scenario=scenario, criterion=criterion, reason=reason))

    def _row(self, runs: Sequence[NamedRun], number: int) -> TrendRun:
        given, name, results = runs[number]
        summary, dates = results.summary, results.summary.dates
        changes: list[Mark] = []
        if number:
            before = runs[number - 1].results.summary
            changes += marks(summary, before, set(self.scenarios), self._edits[number])
        return TrendRun(
            run=given,
            name=name,
            created=summary.created,
            made=dates[0].isoformat(timespec="milliseconds") if dates else None,
            commit=summary.commit,
            judge=summary.judge,
            sample=summary.sample if summary.is_sample else None,
            agents=self._standings[number].leaderboard,
            marks=changes,
        )

    def runs_of(self, agent: str) -> list[int]:
        """Return the indexes in `runs` of the runs that have this agent."""
        return [n for n, standings in enumerate(self._standings) if agent in standings.scenarios]

    def _first_to_last(self) -> dict[str, Pair]:
        """Compare each agent's last run with its first. Skip agents that are in only one run."""

        def match(agent: str, first: int, last: int) -> Match:
            a, b = (f"{agent} in {self._names[run]}" for run in (last, first))
            found = Match.of(self._standings[last], agent, self._standings[first], agent)
            return found._replace(a=a, b=b)

        matches = {
            agent: match(agent, own[0], own[-1])
            for agent in self.agents
            if len(own := self.runs_of(agent)) > 1
        }
        return dict(zip(matches, compare_pairs(matches.values()), strict=True))

    def _about_left_out(self) -> Iterator[str]:
        scenarios = [f"{x.scenario} ({x.reason})" for x in self.left_out if x.criterion is None]
        if scenarios:
            count = plural(len(scenarios), "scenario")
            yield f"Left out of every run, {count}: {some_of(scenarios)}."
        criteria = [
            f"{x.scenario}: {short_name(x.criterion)} ({x.reason})"
            for x in self.left_out
            if x.criterion is not None
        ]
        if criteria:
            count = plural(len(criteria), "criterion", "criteria")
            yield f"Left out of every run, {count}: {some_of(criteria)}."
        if self._reweighted:
            yield f"Every run is scored with the latest weight for {some_of(self._reweighted)}."

    def _about_agents(self) -> Iterator[str]:
        for agent in self.agents:
            shares = {
                run.name: round(100 * row.not_applicable_share)
                for run in self.runs
                if (row := run.score_of(agent))
            }
            if max(shares.values()) - min(shares.values()) >= NOT_APPLICABLE_SHIFT_TO_REPORT:
                least, most = (
                    min(shares, key=shares.__getitem__),
                    max(shares, key=shares.__getitem__),
                )
                yield (
                    f"Of {agent}'s points, {shares[most]}% are not applicable in {most}, and "
                    f"{shares[least]}% in {least}. Its scores are of the rest."
                )
        agents = (set(standings.scenarios) for standings in self._standings)
        for (_, before), (name, now) in pairwise(zip(self._names, agents, strict=True)):
            gone, new = sorted(before - now), sorted(now - before)
            if gone and new:
                yield (
                    f"{name} lacks {some_of(gone)}, and adds {some_of(new)}. "
                    "If an agent was renamed, pair it with --rename OLD=NEW."
                )


def _sides(
    runs: Sequence[NamedRun],
    rename: Renames,
    agents: Collection[str],
    scenarios: Collection[str],
) -> list[Side]:
    scored = [run.results.scored for run in runs]
    by_run = {run.name: run.results.scored.standings.scenarios for run in runs}
    stored = {agent for own in by_run.values() for agent in own}
    rename = read_renames(rename, stored)
    check_names("agent", rename, stored | set(rename.values()), "No run has any")
    rename = last_names(rename)
    check_renames(rename, by_run)
    agents = [rename.get(agent, agent) for agent in agents]
    check_names("agent", agents, {rename.get(agent, agent) for agent in stored}, "No run has any")
    known = {name.scenario for run in scored for name in run.tallies}
    check_names("scenario", scenarios, known, "No run has any")
    sides = [Side(run, agents, scenarios, rename) for run in scored]
    for run, side in zip(runs, sides, strict=True):
        if not side.by_scenario and scenarios:
            raise InputError(f"{run.name} has none of what was chosen. Leave that run out.")
    return sides
