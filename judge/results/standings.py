"""Compute scores by submission, by scenario and by agent.

pandas does the grouping. It is slow to import, so it is imported only when scores are needed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, cmp_to_key
from math import fsum, isnan, nan
from statistics import variance
from typing import TYPE_CHECKING, Any, NamedTuple

from judge.core.scoring import (
    DECIMALS,
    Floor,
    Metric,
    Range,
    bounded_mean,
    pass_range,
    points,
    score,
    widest_range,
)
from judge.core.submission import SubmissionId
from judge.core.tree import weigh
from judge.core.verdict import MISSING_SUBMISSION, Verdict
from judge.results.intervals import mean, with_width
from judge.results.judge_error import (
    UNEXPOSED,
    Doubt,
    Exposure,
    Measured,
    exposure_of,
    exposure_of_passing,
    weighted_sum,
)
from judge.results.looks import Rounds, look_at
from judge.results.pass_rates import mean_range, pass_k, proportion_interval
from judge.results.summary import AgentScore, PassK

if TYPE_CHECKING:
    import pandas as pd

SCORES = ["score", "score_min", "score_max"]
PASS_RATES = ["pass_rate", "pass_rate_min", "pass_rate_max"]

_ROWS_AT_ONCE = 5_000
"""Small groups of submissions share one table until it has this many rows."""
_COARSE_STEP = 2.0**-20


class Tally(NamedTuple):
    """The totals of one submission. Scores are computed from these, so verdicts stay on disk."""

    range: Range | None
    """The submission's score, or None if no points apply."""
    earned: float
    """The points earned before any floor, with unresolved verdicts at their worst."""
    possible: float
    has_penalty: bool
    verdicts: int
    squared_weights: float
    missing: bool
    not_applicable_share: float
    widest: Range | None
    """The lowest and highest scores that its criteria allow."""
    dodged: bool = False
    """Whether the agent has no score on a scenario where others do. `range` is then `widest`."""
    exposure: Exposure = UNEXPOSED
    """How far an embedded judge's error could move its score."""
    passed: Range | None = None
    """100 if the submission passed, 0 if not, and 0 to 100 if that is unresolved.

    None if no required criterion applies.
    """
    exposure_of_passing: Exposure = UNEXPOSED
    marks_required: bool = False
    metric: Metric = "score"
    """What `range` measures."""

    def under(self, metric: Metric) -> "Tally":
        """Convert a tally of points to `metric`. For `pass_rate`, `range` becomes `passed`."""
        if metric == "score":
            return self
        return self._replace(
            range=self.passed,
            widest=Range(0.0, 100.0),
            exposure=self.exposure_of_passing,
            metric=metric,
        )

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], floor: Floor) -> "Tally":
        """Add up one submission's verdicts."""
        found = score(verdicts, floor)
        waived = sum(max(v.max_score, 0) for v in verdicts if v.status == "not_applicable")
        possible, weighed = found.possible if found else 0, weigh(verdicts).verdicts
        whole, exposure = sum(max(v.max_score, 0) for v in verdicts), exposure_of(weighed, possible)
        return cls(
            range=found.range if found else None,
            earned=fsum(points(verdict)[0] for verdict in weighed),
            possible=possible,
            has_penalty=any(verdict.max_score < 0 for verdict in verdicts),
            verdicts=len(verdicts),
            squared_weights=sum(verdict.max_score**2 for verdict in verdicts),
            missing=MISSING_SUBMISSION in verdicts[0].flags,
            not_applicable_share=waived / whole if waived else 0.0,
            widest=widest_range(verdicts, floor),
            exposure=exposure,
            passed=pass_range(verdicts),
            exposure_of_passing=exposure_of_passing(verdicts),
            marks_required=verdicts[0].required is not None,
        )


def mark_dodged(tallies: Mapping[SubmissionId, Tally]) -> dict[SubmissionId, Tally]:
    """Mark an agent's unscored scenario as `dodged` if other agents have a score on it.

    Its submissions get the widest possible range. Otherwise an agent could raise its mean by making
    a hard scenario not applicable.
    """
    opened = dict(tallies)
    if unscored := [name for name, tally in tallies.items() if tally.range is None]:
        scored = {name[:2] for name, tally in tallies.items() if tally.range}
        scenarios = {scenario for _, scenario in scored}
        for name in unscored:
            if name.scenario in scenarios and name[:2] not in scored:
                widest = tallies[name].widest or Range(0.0, 100.0)
                opened[name] = tallies[name]._replace(range=widest, dodged=True)
    return opened


class _Means(NamedTuple):
    """The mean scores of one group of submissions. None means that no points apply."""

    by_scenario: dict[str, dict[str, Range | None]]
    by_agent: dict[str, Range | None]


class Standings:
    """The scores of a group of submissions, by submission, by scenario and by agent.

    A scenario's score is the mean over its trials, and an agent's is the mean over its scenarios.
    To score many groups, use `standings_of_each`, which is much faster than a loop.
    """

    def __init__(
        self, tallies: Mapping[SubmissionId, Tally], floor: Floor, means: _Means | None = None
    ) -> None:
        self.tallies = tallies
        self.metric: Metric = next((tally.metric for tally in tallies.values()), "score")
        self.floor: Floor = floor if self.metric == "score" else "submission"
        self.submissions = {name: tally.range for name, tally in tallies.items()}
        means = means or _average([tallies])[0]
        self.scenarios = means.by_scenario
        """The scores by agent, and then by scenario."""
        self._agents = means.by_agent
        self.measured: Mapping[str, Measured] = {}
        """What random labels show of the judge's error in each agent's score."""
        self.rounds: Mapping[str, Rounds] = {}
        """How each agent was judged, if that was in rounds."""
        self.shows_passing = self.metric == "pass_rate" or any(
            tally.marks_required for tally in tallies.values()
        )

    def take_doubts_from(self, whole: "Standings", names: Mapping[str, str] | None = None) -> None:
        """Copy the measured judge error and the sampling rounds from the whole run's standings.

        Call this before reading any interval. `names` maps agents' names in `whole` to their names
        here, if they differ.
        """
        names = names or {}
        self.measured = {names.get(agent, agent): own for agent, own in whole.measured.items()}
        self.rounds = {names.get(agent, agent): own for agent, own in whole.rounds.items()}

    def ranges(self, agent: str) -> dict[str, Range]:
        """Return an agent's score on each scenario for which it has one."""
        return {name: found for name, found in self.scenarios[agent].items() if found}

    def overall(self, agent: str) -> Range | None:
        """Return an agent's score over all scenarios, or None if no points apply to it."""
        found = self._agents[agent]
        return found and Range(*(bounded_mean(end, self.floor) for end in found))

    def doubt(self, agent: str) -> Doubt:
        """Return what is known of an embedded judge's error in an agent's score."""
        exposure, measured = self.exposures.get(agent, UNEXPOSED), self.measured.get(agent)
        return Doubt(exposure, measured and measured.scaled_to(exposure))

    @cached_property
    def exposures(self) -> dict[str, Exposure]:
        """Map each agent scored by an embedded judge to how far its error could move the score."""
        exposed = [name for name, t in self.tallies.items() if t.range and t.exposure.judges]
        if not exposed:
            return {}
        trials = Counter(name[:2] for name, tally in self.tallies.items() if tally.range)
        scenarios = Counter(agent for agent, _ in trials)
        parts = defaultdict(list)
        for name in exposed:
            weight = 1 / trials[name[:2]] / scenarios[name.agent]
            parts[name.agent].append((self.tallies[name].exposure, weight))
        return {agent: weighted_sum(own) for agent, own in parts.items()}

    @cached_property
    def leaderboard(self) -> list[AgentScore]:
        """Rank the agents by their lowest possible score. In a tie, the narrower range wins."""

        def rank(agent: str) -> tuple[bool, float, float, str]:
            found = self.overall(agent)
            low, high = found or (0, 0)
            return found is None, -low, high, agent

        ranked = sorted(self.scenarios, key=rank)
        if self.rounds:  # an agent that was dropped early may have met easier scenarios
            ranked.sort(key=cmp_to_key(self._trails))
        return [self._row(agent) for agent in ranked]

    def _trails(self, agent: str, other: str) -> int:
        """Return 1 if an agent trails another on the scenarios that both have, -1 if it leads."""
        ours, theirs = self.ranges(agent), self.ranges(other)
        shared = ours.keys() & theirs.keys()
        gap = round(fsum(theirs[name].low - ours[name].low for name in shared), DECIMALS - 3)
        return (gap > 0) - (gap < 0)

    @cached_property
    def pass_k(self) -> list[PassK]:
        """Return pass@k and pass^k for each agent that has several trials, if passing is shown."""
        agents = (row.agent for row in self.leaderboard if row.agent in self._passes)
        return [row for agent in agents for row in pass_k(agent, self._passes[agent])]

    @cached_property
    def _passes(self) -> dict[str, list[list[Range]]]:
        """Return whether each trial passed, by agent and then by scenario, if passing is shown."""
        tallies = self.tallies if self.shows_passing else {}
        if self.metric == "score":
            tallies = mark_dodged({name: one.under("pass_rate") for name, one in tallies.items()})
        trials: dict[str, dict[str, list[Range]]] = defaultdict(lambda: defaultdict(list))
        for name, tally in tallies.items():
            if tally.range:
                trials[name.agent][name.scenario].append(tally.range)
        return {agent: list(own.values()) for agent, own in trials.items()}

    def trial_spread(self) -> dict[str, float]:
        """Return each agent's standard deviation between resolved trials, pooled over scenarios."""
        spreads = {}
        for agent, by_scenario in self._trials().items():
            resolved = ([r.low for r in own if r.sure is not None] for own in by_scenario.values())
            if variances := [variance(scores) for scores in resolved if len(scores) > 1]:
                spreads[agent] = mean(variances) ** 0.5
        return spreads

    def _row(self, agent: str) -> AgentScore:
        ranges = self.ranges(agent).values()
        error = self.doubt(agent).error
        lows, highs = error.stretch((r.low for r in ranges), (r.high for r in ranges))
        look = look_at(self.rounds.get(agent))
        if self.metric == "pass_rate" and not look.early_scale:
            ends = proportion_interval(lows, highs, error.reach, look.alpha)
        else:
            ends = look.interval(lows, highs, (self.least_possible, 100.0), error.reach)
        passes = self._passes.get(agent)
        rate = mean_range(list(map(mean_range, passes))) if passes else None
        if ends:
            ends = with_width(*(round(bounded_mean(end, self.floor), DECIMALS) for end in ends))
        low, high = ends or (None, None)
        return AgentScore(
            agent=agent,
            **score_fields(self.overall(agent)),
            ci_low=low,
            ci_high=high,
            scenarios=len(ranges),
            not_applicable_share=self._not_applicable_shares.get(agent, 0.0),
            judge_error=round(error.reach, DECIMALS),
            label_correction=error.correction,
            **score_fields(rate, PASS_RATES),
        )

    @cached_property
    def least_possible(self) -> float:
        """Return the lowest score that the criteria allow, which penalties can put below 0."""
        return min((t.widest.low for t in self.tallies.values() if t.widest), default=0.0)

    @cached_property
    def _not_applicable_shares(self) -> dict[str, float]:
        shares: dict[str, float] = defaultdict(float)
        if any(tally.not_applicable_share for tally in self.tallies.values()):
            trials = Counter(name[:2] for name in self.tallies)
            for name, tally in self.tallies.items():
                weight = 1 / trials[name[:2]] / len(self.scenarios[name.agent])
                shares[name.agent] += tally.not_applicable_share * weight
        return {agent: round(share, DECIMALS) for agent, share in shares.items()}

    def _trials(self) -> dict[str, dict[str, list[Range]]]:
        trials: dict[str, dict[str, list[Range]]] = defaultdict(dict)
        for name, found in self.submissions.items():
            own = trials[name.agent].setdefault(name.scenario, [])
            if found:
                own.append(found)
        return trials


def standings_of_each(
    groups: Iterable[Mapping[SubmissionId, Tally]], floor: Floor
) -> Iterator[Standings]:
    """Yield the standings of each group, in order.

    pandas takes milliseconds for even the smallest table, so the groups are averaged together.
    """
    for batch in _in_batches(groups):
        for tallies, means in zip(batch, _average(batch), strict=True):
            yield Standings(tallies, floor, means)


def score_fields(found: Range | None, names: Sequence[str] = SCORES) -> dict[str, Any]:
    """Return a range as a dict of `score`, `score_min` and `score_max`, or of the given `names`."""
    return dict(zip(names, (found.sure, *found) if found else (None, None, None), strict=True))


def frame(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> "pd.DataFrame":
    """Return rows as a DataFrame, with NaN for a missing score."""
    import pandas as pd

    numbers = [
        name
        for name in columns
        if name in (*SCORES, *PASS_RATES, "ci_low", "ci_high", "label_correction")
    ]
    return pd.DataFrame(list(rows), columns=list(columns)).astype(dict.fromkeys(numbers, float))


def _in_batches(
    groups: Iterable[Mapping[SubmissionId, Tally]],
) -> Iterator[list[Mapping[SubmissionId, Tally]]]:
    """Gather groups into batches that are small enough to keep memory flat."""
    batch, rows = [], 0
    for tallies in groups:
        batch.append(tallies)
        rows += len(tallies)
        if rows >= _ROWS_AT_ONCE:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def _average(groups: Sequence[Mapping[SubmissionId, Tally]]) -> list[_Means]:
    """Average each group's submissions by scenario, and its scenarios by agent."""
    if not any(groups):
        return [_Means({}, {}) for _ in groups]
    submissions, names = _submission_table(groups)
    scenarios = _mean_by(submissions, ["group", "agent", "scenario"])
    agents = _mean_by(scenarios, ["group", "agent"])

    means = [_Means({}, {}) for _ in groups]
    for (group, agent, scenario), found in _ranges_in(scenarios):
        means[group].by_scenario.setdefault(names[agent], {})[names[scenario]] = found
    for (group, agent), found in _ranges_in(agents):
        means[group].by_agent[names[agent]] = found
    return means


def _submission_table(
    groups: Sequence[Mapping[SubmissionId, Tally]],
) -> tuple["pd.DataFrame", list[str]]:
    """Return (table, names): a row for each submission, and the name for each number in the index.

    Agents and scenarios are numbered, because pandas can't group by every string: it may
    reject one that is not valid Unicode, or cut one short at a null character.
    """
    import numpy as np
    import pandas as pd

    numbers: dict[str, int] = {}
    keys: list[int] = []
    ends: list[float] = []
    for group, tallies in enumerate(groups):
        for name, tally in tallies.items():
            agent = numbers.setdefault(name.agent, len(numbers))
            scenario = numbers.setdefault(name.scenario, len(numbers))
            keys += group, agent, scenario
            ends += tally.range or (nan, nan)
    index = pd.MultiIndex(
        levels=[list(range(count)) for count in (len(groups), len(numbers), len(numbers))],
        codes=list(np.reshape(keys, (-1, 3)).T),
        names=["group", "agent", "scenario"],
        verify_integrity=False,
    )
    table = pd.DataFrame(np.reshape(ends, (-1, 2)), index=index, columns=["low", "high"])
    return table, list(numbers)


def _mean_by(table: "pd.DataFrame", levels: list[str]) -> "pd.DataFrame":
    """Group a table of ranges by these levels of its index, and return each group's mean range.

    Rows with no score are left out of a mean. A group that has no other rows gets NaN.
    """
    import numpy as np
    import pandas as pd

    # A sum of floats can be off in its last bit, which may tip the rounding and so break a tie.
    # Each score is therefore split into a coarse part and a fine one, whose sums are exact.
    scores = table.to_numpy()
    coarse = np.round(scores / _COARSE_STEP) * _COARSE_STEP
    fine, is_scored = scores - coarse, ~np.isnan(scores)
    parts = pd.DataFrame(np.hstack([coarse, fine, is_scored]), index=table.index)
    sums = parts.groupby(level=levels, sort=False).sum(min_count=1)
    coarse_sums, fine_sums, counts = np.hsplit(sums.to_numpy(), 3)
    means = (coarse_sums + fine_sums) / counts
    # Python's rounding is exact, and that of pandas is not.
    rounded = [round(score, DECIMALS) for score in means.ravel().tolist()]
    return pd.DataFrame(np.reshape(rounded, means.shape), index=sums.index, columns=table.columns)


def _ranges_in(table: "pd.DataFrame") -> Iterator[tuple[tuple[int, ...], Range | None]]:
    """Yield each row's index with its range, or with None if it has no score."""
    lows, highs = table.to_numpy().T.tolist()
    for key, low, high in zip(table.index, lows, highs, strict=True):
        yield key, None if isnan(low) else Range(low, high)
