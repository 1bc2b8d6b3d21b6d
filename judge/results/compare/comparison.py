"""Compare a run's agents with each other, or each with itself in an earlier run."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

from judge.core.errors import InputError, check_names
from judge.core.scoring import Counting
from judge.core.submission import SubmissionId
from judge.core.text import some_of
from judge.results import tags
from judge.results.branches import ScoredBranch, scored_branches
from judge.results.compare.by_criterion import CriterionChange, Unanimous, changes, unanimous
from judge.results.compare.left_out import LeftOut, MethodChanges
from judge.results.compare.pairs import Match, Pair, compare_pairs
from judge.results.compare.sides import (
    Renames,
    RubricEdit,
    SharedTerms,
    Side,
    Tallies,
    check_renames,
    read_renames,
)
from judge.results.samples import place_in_order
from judge.results.scored import ScoredRun
from judge.results.standings import SCORES, Standings, frame, standings_of_each
from judge.results.summary import AgentScore, PassK, Sample

if TYPE_CHECKING:
    import pandas as pd

MOST_AGENTS_IN_ALL_PAIRS = 100


class NoSharedAgentError(InputError):
    """Two runs can't be compared, because no agent is in both."""


class Comparison:
    """The differences between a run's agents, or between a run and an earlier one.

    Properties that need the verdicts are computed on demand, one scenario at a time.

    >>> import judge
    >>> comparison = judge.batch("runs/2024-06", offline=True).comparison()
    >>> [(pair.a, pair.b) for pair in comparison.pairs]
    [('with-skill', 'baseline')]
    """

    def __init__(
        self,
        run: ScoredRun,
        *,
        baseline: str | None = None,
        earlier: ScoredRun | None = None,
        counting: Counting | None = None,
        agents: Collection[str] = (),
        scenarios: Collection[str] = (),
        rename: Renames = None,
        warnings: Sequence[str] = (),
        sample: Sample | None = None,
    ) -> None:
        known = run.standings.scenarios
        check_names("agent", [*agents, *filter(None, [baseline])], known)
        check_names("scenario", scenarios, {name.scenario for name in run.tallies})
        if earlier and baseline:
            raise InputError("Compare with a baseline or with an earlier run, not both.")
        self.renamed = _pairing(rename, run, earlier) if rename else {}
        self.baseline, self.against_earlier = baseline, earlier is not None
        self.warnings, self.floor, self.metric = list(warnings), run.floor, run.metric
        self.chosen_scenarios = scenarios
        """The scenarios that the comparison was narrowed to. It is empty if it covers all."""
        self.sample = sample
        """The random sample that the results cover, or None if they cover the whole run."""
        self._whole = run.standings
        self._has_categories, self._has_branches = run.has_categories, run.has_branches
        self._terms = SharedTerms(run.floor, counting, run.metric)
        self._now = Side(run, {*agents, baseline} if agents else (), scenarios)
        self._then = Side(earlier, agents, scenarios, self.renamed) if earlier else None
        self.on_shared_terms: tuple[Standings, ...] = ()
        """When two runs are compared, their (later, earlier) standings on the shared criteria."""
        self.agents: list[AgentScore] = self._now.standings.leaderboard
        self.pass_k: list[PassK] = self._now.standings.pass_k
        self.pairs = self._pairs()
        self.rubric_edits: list[RubricEdit] = sorted(self._terms.edits)

    @cached_property
    def leaderboard(self) -> "pd.DataFrame":
        """Return a table with a row for each agent that is compared, best first."""
        return frame(map(dict, self.agents), list(AgentScore.model_fields))

    @cached_property
    def changes(self) -> list[CriterionChange]:
        """List the changes by criterion, with agents as in `pairs` and the most points first."""
        order = {pair.a: number for number, pair in enumerate(self.pairs)}
        return sorted(self.each_change(), key=lambda change: (order[change.agent], -change.points))

    @cached_property
    def unanimous(self) -> list[Unanimous]:
        """List the criteria that every agent passes or every agent fails."""
        return list(self.each_unanimous())

    @cached_property
    def category_rows(self) -> list[dict[str, Any]]:
        """Return each agent's score in each category of criteria, as dictionaries."""
        submissions = self._now.submissions() if self._has_categories else ()
        return tags.group_rows(tags.by_category(submissions, self.floor, self.metric), "category")

    @cached_property
    def categories(self) -> "pd.DataFrame":
        """Return a table of each agent's score in each category of criteria."""
        return frame(self.category_rows, ["category", "agent", *SCORES])

    @cached_property
    def branches(self) -> list[ScoredBranch]:
        """Return the branches of the run's rubric trees, with each agent's score in them."""
        return scored_branches(self._now.submissions() if self._has_branches else (), self.floor)

    @property
    def branch_rows(self) -> list[dict[str, Any]]:
        """Return each agent's score in each branch, as dictionaries."""
        return [row for branch in self.branches for row in branch.rows()]

    @cached_property
    def trial_spread(self) -> dict[str, float]:
        """Return each agent's standard deviation between trials."""
        return self._now.standings.trial_spread()

    def left_out(self, changes: MethodChanges) -> dict[str, LeftOut]:
        """Map each agent to what the earlier run or the baseline has, but its comparison omits.

        For an agent that only the earlier run has, every scenario is omitted.
        """
        found: dict[str, LeftOut] = defaultdict(LeftOut)
        if not (self.baseline or self._then):
            return {}
        other = self._then or self._now
        agents = [agent for agent in other.standings.scenarios if agent != self.baseline]
        is_unsampled = self._outside_the_sample()
        for scenario in sorted({*self._now.by_scenario, *other.by_scenario}):
            now = self._now.verdicts_in(scenario)
            then = self._then.verdicts_in(scenario) if self._then else now
            for agent in agents:
                if is_unsampled(agent, scenario):
                    continue
                theirs = then[self.baseline or agent]
                found[agent].add(scenario, now[agent], theirs, self._terms, changes)
        return dict(found)

    def scenarios_with(self, submissions: Collection[SubmissionId], *, earlier: bool) -> list[str]:
        """Return the compared scenarios that include any of these submissions.

        `earlier` says whether to look in the earlier run or in the later one.
        """
        side = self._then if earlier else self._now
        return [
            scenario
            for scenario in sorted({name.scenario for name in submissions})
            if side and scenario in side.by_scenario
            if any(
                verdict.key.submission in submissions
                for own in side.verdicts_in(scenario).values()
                for verdict in own
            )
        ]

    def is_sampled(self, agent: str) -> bool:
        """Return whether some of an agent's scenarios were left out by sampling."""
        return self.sample is not None and len(self._whole.scenarios[agent]) < self.sample.of

    def _outside_the_sample(self) -> Callable[[str, str], bool]:
        """Return a function of (agent, scenario) that tells whether sampling skipped the scenario.

        Sampling skipped the scenarios that come after the agent's last one in the sample's order.
        An earlier scenario that the agent lacks counts as missing work, as in any run.
        """
        if not (sample := self.sample):
            return lambda agent, scenario: False
        place = partial(place_in_order, seed=sample.seed)
        last = {
            agent: max(map(place, own))
            for agent, own in self._whole.scenarios.items()
            if self.is_sampled(agent)
        }
        return lambda agent, scenario: agent in last and place(scenario) > last[agent]

    def scores_by(self, tag: str) -> list[dict[str, Any]]:
        """Return a leaderboard's rows for each value of a tag. An unknown tag is an error."""
        if not (groups := tags.by_tag(self._now.submissions(), tag, self.floor, self.metric)):
            raise tags.no_such_tag(self._now.submissions(), tag)
        for standings in groups.values():
            standings.take_doubts_from(self._now.standings)
        return [
            {"tag": tag, "value": value, **dict(row)}
            for value, standings in groups.items()
            for row in standings.leaderboard
        ]

    def each_change(self) -> Iterator[CriterionChange]:
        """Yield what `changes` lists, unsorted and without holding it all in memory."""
        if not (self.baseline or self._then):
            return
        for scenario in self._now.by_scenario:
            now = self._now.verdicts_in(scenario)
            then = self._then.verdicts_in(scenario) if self._then else now
            for pair in self.pairs:
                if self.baseline:
                    yield from changes(now[pair.a], now[self.baseline])
                else:
                    yield from changes(*self._terms.align(now[pair.a], then[pair.a]))

    def each_unanimous(self) -> Iterator[Unanimous]:
        """Yield what `unanimous` lists, without holding it all in memory."""
        if len(self.agents) > 1:
            for scenario in self._now.by_scenario:
                by_agent = self._now.verdicts_in(scenario)
                if len(by_agent) < len(self.agents):  # sampling had dropped some agents
                    continue
                yield from unanimous(verdict for own in by_agent.values() for verdict in own)

    def _pairs(self) -> list[Pair]:
        ranked = [row.agent for row in self.agents]
        if self._then:
            return self._pairs_across_runs(ranked, self._then)
        chosen: Iterable[tuple[str, str]] = combinations(ranked[:MOST_AGENTS_IN_ALL_PAIRS], 2)
        if baseline := self.baseline:
            chosen = [(agent, baseline) for agent in ranked if agent != baseline]
        elif len(ranked) > MOST_AGENTS_IN_ALL_PAIRS:
            self.warnings.append(
                f"Pairs are compared among the top {MOST_AGENTS_IN_ALL_PAIRS} agents only. "
                "Choose others with --agent, or name a --baseline."
            )
        now = self._now.standings
        return compare_pairs(Match.of(now, a, now, b) for a, b in chosen)

    def _pairs_across_runs(self, ranked: list[str], earlier: Side) -> list[Pair]:
        shared = [agent for agent in ranked if agent in earlier.standings.scenarios]
        if not shared:
            raise NoSharedAgentError(
                "The two runs have no agent in common. Agents are matched by name; "
                "pair one that was renamed with --rename OLD=NEW."
            )
        after: Tallies = {}
        before: Tallies = {}
        for scenario in self._now.by_scenario:
            now, then = self._now.verdicts_in(scenario), earlier.verdicts_in(scenario)
            for agent in shared:
                aligned = self._terms.align(now[agent], then[agent])
                found = self._terms.tallies([(agent, verdicts) for verdicts in aligned])
                after |= found[0]
                before |= found[1]
        self.on_shared_terms = tuple(standings_of_each([after, before], self.floor))
        later, former = self.on_shared_terms
        later.take_doubts_from(self._now.standings)
        former.take_doubts_from(earlier.standings)
        self.warnings += self._terms.warnings()
        self.warnings += _only_in_one(self._now.standings, earlier.standings)
        return compare_pairs(
            Match.of(later, a, former, a)._replace(b=f"{a} (earlier)") for a in shared
        )


def _pairing(given: Renames, run: ScoredRun, earlier: ScoredRun | None) -> dict[str, str]:
    """Validate --rename against both runs, and return the new name for each old one."""
    if not earlier:
        raise InputError("--rename pairs agents across runs, so it needs --against EARLIER_RUN.")
    now, then = run.standings.scenarios, earlier.standings.scenarios
    rename = read_renames(given, then)
    for old, new in rename.items():
        if old not in then or new not in now:
            raise InputError(
                f"--rename {old}={new}: give the earlier run's name, then the later one's. "
                f"The earlier has {some_of(sorted(then))}; the later has {some_of(sorted(now))}."
            )
    check_renames(rename, {"The earlier run": then, "The later run": now})
    return rename


def _only_in_one(now: Standings, then: Standings) -> list[str]:
    warnings = []
    for kind in ("agent", "scenario"):
        ours, theirs = ({getattr(name, kind) for name in run.submissions} for run in (now, then))
        if lone := sorted(ours ^ theirs):
            warnings.append(f"Not compared, being in one run only: the {kind} {some_of(lone)}.")
    return warnings
