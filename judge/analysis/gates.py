"""CI gates. A worse or an unresolved verdict never helps an agent pass one."""

from collections.abc import Collection
from dataclasses import dataclass, field

from judge.analysis.comparison import Comparison
from judge.analysis.intervals import mean
from judge.analysis.pairs import Pair
from judge.analysis.regression import FEWEST_TO_FLIP, regressions
from judge.core.errors import InputError
from judge.core.scoring import Range
from judge.core.text import plural, some_of


@dataclass(frozen=True, kw_only=True)
class Gates:
    failed: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_gates(
    comparison: Comparison, agents: Collection[str], min_score: float | None, regression: bool
) -> Gates:
    gates = Gates()
    if min_score is not None and not 0 <= min_score <= 100:
        raise InputError(f"--min-score {min_score:g}: scores run from 0 to 100.")
    if min_score is not None:
        for row in comparison.agents:
            low = row.score_min
            if (not agents or row.agent in agents) and (low is None or low < min_score):
                sure = "has no score" if low is None else f"is sure of {low:.2f}"
                scores = sure if row.score is None else f"scores {low:.2f}"
                gates.failed.append(f"{row.agent} {scores}, below the minimum of {min_score:g}.")
    if not regression:
        return gates
    if not (comparison.baseline or comparison.against_earlier):
        raise InputError("--fail-on-regression needs --baseline AGENT or --against EARLIER_RUN.")
    _check_regressions(comparison, gates)
    return gates


def _check_regressions(comparison: Comparison, gates: Gates) -> None:
    pairs = comparison.pairs
    if not pairs:
        gates.notes.append("The baseline is the only agent, so nothing was compared with it.")
    at_best = regressions([[lift.high for lift in pair.lifts] for pair in pairs])
    at_worst = regressions([[lift.low for lift in pair.lifts] for pair in pairs])
    # Or an agent that crashed on what it would have failed would pass.
    untried = {pair.a: comparison.no_longer_tried(pair.a) for pair in pairs}
    if_untried_failed = regressions([_with_all_lost(pair, untried[pair.a]) for pair in pairs])
    for pair, surely, possibly, hidden in zip(
        pairs, at_best, at_worst, if_untried_failed, strict=True
    ):
        if surely:
            gates.failed.append(f"{pair.a} regressed. {_drop(pair)}")
        elif possibly:
            gates.undecided.append(f"Unresolved verdicts could hide a regression of {pair.a}.")
        elif not pair.lifts:
            gates.undecided.append(pair.sentence)
        elif hidden and untried[pair.a]:
            gates.undecided.append(
                f"Scenarios that only the earlier run has could hide a regression of {pair.a}: "
                f"{some_of(sorted(untried[pair.a]))}. "
                "If they were left out on purpose, name the rest with --scenario."
            )
        elif pair.is_worse:
            gates.notes.append(
                f"The drop is within what the gate puts down to noise. {_drop(pair)}"
            )
        elif pair.scenarios == 1 or (pair.losses and pair.scenarios < FEWEST_TO_FLIP):
            gates.notes.append(f"{pair.a} has too few scenarios for a small regression to show.")


def _with_all_lost(pair: Pair, earlier: dict[str, Range]) -> list[float]:
    return [lift.low for lift in pair.lifts] + [-max(0, score.high) for score in earlier.values()]


def _drop(pair: Pair) -> str:
    if pair.is_worse:
        return pair.sentence
    at_least = "at least " if any(lift.low < lift.high for lift in pair.lifts) else ""
    points = -mean([lift.high for lift in pair.lifts])
    return (
        f"It is {at_least}{points:.1f} points below {pair.b}, and lost {pair.losses:,} of "
        f"{plural(pair.scenarios, 'scenario')}: too few scenarios for `p` to show it, "
        "and enough for the gate."
    )
