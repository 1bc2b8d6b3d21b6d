"""Test whether one agent is better than another, by pairing their scores by scenario."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import starmap
from typing import NamedTuple

from judge.core.scoring import DECIMALS, Metric
from judge.core.text import plural
from judge.results.intervals import ALPHA, all_same, holm, mean, p_value, scenarios_needed
from judge.results.judge_error import NO_ERROR, Leeway
from judge.results.looks import ONE_LOOK, Look, look_between
from judge.results.pass_rates import with_a_win_and_a_loss
from judge.results.standings import Standings

Ranges = Mapping[str, tuple[float, float]]
"""An agent's (lowest, highest) possible score, by scenario."""

_TIE = 1e-6
_LEVELS_TRIED = 50
_FOR_PASS_RATES = "adjusted_t"


@dataclass(frozen=True, kw_only=True, slots=True)
class Lift:
    """The difference a - b on one scenario."""

    scenario: str
    difference: float
    """The difference between the two agents' lowest possible scores."""
    low: float
    """The least that the difference could be, once all verdicts are resolved."""
    high: float
    """The most that the difference could be, once all verdicts are resolved."""


@dataclass(frozen=True, kw_only=True)
class Pair:
    """The comparison of agent `a` with agent `b`. Every difference is a - b."""

    a: str
    b: str
    scenarios: int
    difference: float | None = None
    """The mean difference between the two agents' lowest possible scores.

    Show users `difference_range` instead.
    """
    difference_min: float | None = None
    """The mean difference with the unresolved verdicts at their worst for `a`."""
    difference_max: float | None = None
    """The mean difference with the unresolved verdicts at their best for `a`."""
    ci_low: float | None = None
    ci_high: float | None = None
    p: float | None = None
    p_adjusted: float | None = None
    significant: bool = False
    within_margin: bool = False
    """With `until_decided`, whether the difference is shown to be too small to matter."""
    test: str | None = None
    wins: int = 0
    ties: int = 0
    losses: int = 0
    undecided: int = 0
    """The number of scenarios on which the two ranges overlap."""
    scenarios_needed: int | None = None
    could_be_worse: bool = False
    """Whether the unresolved verdicts could make `a` significantly worse than `b`."""
    judge_error: float = 0.0
    """The points that the interval and `p` allow, to each side, for an embedded judge's error."""
    label_correction: float | None = None
    """What random labels would add to the difference. None if the judge's allowance is used."""
    sentence: str = ""
    lifts: tuple[Lift, ...] = ()

    @property
    def difference_range(self) -> tuple[float, float] | None:
        """Return the mean difference with unresolved verdicts at their worst and best for `a`."""
        if self.difference_min is None or self.difference_max is None:
            return None
        return self.difference_min, self.difference_max

    @property
    def is_range(self) -> bool:
        """Return whether unresolved verdicts make the difference a range and not one number."""
        return not all_same(self.difference_range or [0])

    @property
    def lead(self) -> str:
        """Return the size of the leader's lead as text, such as `5.0` or `20.0 to 80.0`."""
        least, most = _for_leader(self, self.difference_range or (0, 0))
        return f"{least:z.1f} to {most:z.1f}" if self.is_range else f"{least:z.1f}"

    @property
    def is_worse(self) -> bool:
        """Return whether `a` is significantly worse than `b`."""
        return self.significant and (self.difference or 0) < 0


class Match(NamedTuple):
    """Two agents' names and scores, and what an interval for a - b must allow for."""

    a: str
    ours: Ranges
    b: str
    theirs: Ranges
    error: Leeway = NO_ERROR
    look: Look = ONE_LOOK
    metric: Metric = "score"

    @classmethod
    def of(cls, first: Standings, a: str, second: Standings, b: str) -> "Match":
        """Return the match of agent `a` in the `first` standings with agent `b` in the `second`."""
        ours, theirs = (
            side.ranges(agent) if agent in side.scenarios else {}
            for side, agent in ((first, a), (second, b))
        )
        look = look_between(first.rounds.get(a), second.rounds.get(b))
        return cls(a, ours, b, theirs, first.doubt(a).against(second.doubt(b)), look, first.metric)


def compare_pairs(matches: Iterable[Match]) -> list[Pair]:
    """Compare the two sides of each match, with Holm's correction over all of them."""
    pairs, looks = [], []
    for match in starmap(Match, matches):
        pairs.append(_pair(*match))
        looks.append(match.look)
    tested = [number for number, pair in enumerate(pairs) if pair.p is not None]
    adjusted = holm([pairs[number].p or 0.0 for number in tested])
    drops = [_p_of_clearest_drop(pairs[number], looks[number]) for number in tested]
    at_worst = holm([min(drop, pairs[n].p or 0.0) for n, drop in zip(tested, drops, strict=True)])
    for number, p, drop, worst in zip(tested, adjusted, drops, at_worst, strict=True):
        pair = pairs[number]
        least = [_for_leader(pair, ends)[0] for ends in zip(*_stretched(pair), strict=True)]
        can_confirm = p >= ALPHA and mean(least) > 0 and not looks[number].early_scale
        pairs[number] = replace(
            pair,
            p_adjusted=p,
            significant=p < ALPHA,
            scenarios_needed=scenarios_needed(least, len(tested), pair.judge_error)
            if can_confirm
            else None,
            could_be_worse=max(drop, worst) < ALPHA,
        )
    return [
        replace(pair, sentence=_sentence(pair, look))
        for pair, look in zip(pairs, looks, strict=True)
    ]


def turned_round(pair: Pair) -> Pair:
    """Return the pair as b - a, for display. The result has no lifts, so no gate may use it."""

    def negated(value: float | None) -> float | None:
        return None if value is None else -value

    return replace(
        pair,
        a=pair.b,
        b=pair.a,
        difference=negated(pair.difference),
        difference_min=negated(pair.difference_max),
        difference_max=negated(pair.difference_min),
        ci_low=negated(pair.ci_high),
        ci_high=negated(pair.ci_low),
        label_correction=negated(pair.label_correction),
        wins=pair.losses,
        losses=pair.wins,
        could_be_worse=False,
        lifts=(),
    )


def _pair(
    a: str, ours: Ranges, b: str, theirs: Ranges, error: Leeway, look: Look, metric: Metric
) -> Pair:
    lifts = tuple(
        Lift(
            scenario=s,
            difference=low - theirs[s][0],
            low=low - theirs[s][1],
            high=high - theirs[s][0],
        )
        for s, (low, high) in sorted(ours.items())
        if s in theirs
    )
    if not lifts:
        return Pair(a=a, b=b, scenarios=0)
    differences = [lift.difference for lift in lifts]
    lows, highs = [lift.low for lift in lifts], [lift.high for lift in lifts]
    wins, losses = sum(low > _TIE for low in lows), sum(high < -_TIE for high in highs)
    ties = sum(abs(lift.low) <= _TIE and abs(lift.high) <= _TIE for lift in lifts)
    pair = Pair(
        a=a,
        b=b,
        scenarios=len(lifts),
        difference=mean(differences),
        difference_min=mean(lows),
        difference_max=mean(highs),
        wins=wins,
        ties=ties,
        losses=losses,
        undecided=len(lifts) - wins - ties - losses,
        judge_error=round(error.reach, DECIMALS),
        label_correction=error.correction,
        lifts=lifts,
    )
    if len(lifts) < 2:
        return pair
    if metric == "pass_rate" and not look.early_scale:  # betting intervals need no adjustment
        pair = replace(pair, test=_FOR_PASS_RATES)
    lows, highs = _stretched(pair)
    if ends := look.interval(lows, highs, judge_error=error.reach):
        # Only the end that is further from 0 moves, so this can't create a significant result.
        more = error.understatement * mean(differences)
        ends = (ends[0] + min(0, more), ends[1] + max(0, more))
    # No two scores are further apart than this. It passes 100 only if a score is below 0.
    most = 100.0 - min(0, *(low for low, _ in (*ours.values(), *theirs.values())))
    ci_low, ci_high = (min(max(end, -most), most) for end in ends) if ends else (None, None)
    leads = mean(differences) > 0
    least_favourable = lows if leads else highs
    keeps_lead = (mean(least_favourable) > 0) == leads
    return replace(
        pair,
        ci_low=ci_low,
        ci_high=ci_high,
        p=look.p_value(least_favourable, error.reach) if keeps_lead else 1.0,
        within_margin=_is_within_margin(lows, highs, error, look),
        test=pair.test
        or ("betting" if look.early_scale else "sign" if all_same(least_favourable) else "t"),
    )


def _is_within_margin(lows: list[float], highs: list[float], error: Leeway, look: Look) -> bool:
    """Return whether a difference is within the margin, give or take the judge's own error.

    More scenarios don't reduce that error, so waiting for it to shrink would judge every scenario.
    """
    if look.margin is None or not (ends := look.interval(lows, highs)):
        return False
    return max(map(abs, ends)) <= look.margin + error.reach


def _stretched(pair: Pair) -> tuple[list[float], list[float]]:
    """Return the (lowest, highest) differences by scenario, widened by any label correction.

    For pass rates, one imaginary win and one imaginary loss are appended.
    """
    error = Leeway(pair.judge_error, pair.label_correction)
    ends = error.stretch((lift.low for lift in pair.lifts), (lift.high for lift in pair.lifts))
    return with_a_win_and_a_loss(*ends) if pair.test == _FOR_PASS_RATES else ends


def _for_leader(pair: Pair, ends: tuple[float, float]) -> tuple[float, float]:
    """Turn a range of a - b into a range of the leader's score minus the other's."""
    low, high = ends
    return (low, high) if (pair.difference or 0) >= 0 else (-high, -low)


def _p_of_clearest_drop(pair: Pair, look: Look) -> float:
    """Return the smallest p-value for "a is worse" that the unresolved verdicts allow.

    The worst case for `a` does not always give the smallest p-value, since one outlier widens an
    interval. For a given mean, the spread is least when all the differences are as close as
    possible to one value, so a series of such values is tried.
    """
    lifts = pair.lifts
    bottom, top = min(lift.low for lift in lifts), max(lift.high for lift in lifts)
    steps = _LEVELS_TRIED if any(lift.high > lift.low for lift in lifts) else 0
    levels = (bottom + (top - bottom) * step / _LEVELS_TRIED for step in range(steps + 1))
    outcomes = ([min(max(level, lift.low), lift.high) for lift in lifts] for level in levels)
    drops = [outcome for outcome in outcomes if mean(outcome) < 0]
    is_steady = any(all_same(drop) and -drop[0] > pair.judge_error for drop in drops)
    if steps and is_steady and not look.early_scale:
        return 0.0  # nearly equal differences are possible too, and their t is unbounded
    return min((look.p_value(drop, pair.judge_error) for drop in drops), default=1.0)


def _is_sure_lead(pair: Pair) -> bool:
    """Return whether the judge puts one agent ahead, however the unresolved verdicts turn out."""
    return _for_leader(pair, pair.difference_range or (0, 0))[0] >= _TIE


def _sentence(pair: Pair, look: Look) -> str:
    """Sum up a comparison in a sentence for the user."""
    if pair.difference is None:
        return f"{pair.a} and {pair.b} have no scored scenario in common."
    leader, other = (pair.a, pair.b) if pair.difference >= 0 else (pair.b, pair.a)
    lead, over = pair.lead, plural(pair.scenarios, "scenario")
    if pair.significant:
        how_sure = "" if pair.is_range else " (the same on each)"
        if pair.ci_low is not None and pair.ci_high is not None:
            low, high = _for_leader(pair, (pair.ci_low, pair.ci_high))
            how_sure = f" (95% interval {low:.1f} to {high:.1f})"
        return f"{leader} is better than {other} by {lead} points over {over}{how_sure}."
    cannot_tell = f"This run can't tell {leader} and {other} apart"
    if pair.scenarios == 1:
        return f"{cannot_tell}: one scenario gives no interval. Add at least five more."
    if pair.within_margin and pair.ci_low is not None and pair.ci_high is not None:
        low, high = _for_leader(pair, (pair.ci_low, pair.ci_high))
        but_for = ", give or take the judge's own error," if pair.judge_error else ""
        return (
            f"{leader} and {other} are within {look.margin:g} points of each other{but_for} over "
            f"{over} (95% interval {low:z.1f} to {high:z.1f})."
        )
    if look.early_scale and not pair.is_range:
        return f"{cannot_tell}: {leader} leads by {lead} points over {over}."
    if pair.is_range:
        best_case = [lift.high if leader == pair.a else -lift.low for lift in pair.lifts]
        is_open = look.early_scale or (pair.scenarios_needed is None and not _is_sure_lead(pair))
        if is_open or p_value(best_case, pair.judge_error) < ALPHA:
            return f"{cannot_tell} while verdicts are unresolved. Resolve those first."
    if pair.scenarios_needed is None and _is_sure_lead(pair):
        return (
            f"{cannot_tell}: {leader} leads by {lead} points over {over}, "
            "and the judge's own error could account for that."
        )
    if pair.scenarios_needed is None:
        return f"{cannot_tell}: they score the same over {over}."
    needed = pair.scenarios_needed
    rounded = round(needed, -1) if needed > 100 else needed
    amount = "more than 1,000" if needed > 1000 else f"about {rounded}"
    return (
        f"{cannot_tell}: {leader} leads by {lead} points over {over}, "
        f"and it would take {amount} scenarios to confirm a lead of that size."
    )
