"""The gates that `judge compare` checks for CI.

A worse verdict, an unresolved verdict or omitted work must never help an agent to pass a gate. So a
gate fails if the known results fail it, and is undecided if the unknown results, at their worst,
would fail it.

To add a gate, write a function like `_check_min_score`, which adds sentences to `Gates`, and
call it from `check_gates` under a new keyword. Then give `judge compare` a flag that sets the
keyword. The exit code, the terminal's output and `--json` all follow from `Gates`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import fsum, sqrt
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from judge.core.errors import InputError
from judge.core.scoring import bounded_mean
from judge.core.text import plural, some_of
from judge.results.compare.comparison import Comparison
from judge.results.compare.left_out import (
    LeftOut,
    MethodChanges,
    attempts_since_scoring,
    method_changes,
)
from judge.results.compare.pairs import Pair
from judge.results.intervals import holm, mean
from judge.results.summary import AgentScore

if TYPE_CHECKING:
    from judge.results.run_results import Results

LEVEL = 1 / 32
"""The p-value at or below which a drop is a regression: the chance of losing five coin tosses."""
FEWEST_TO_FLIP = 5
"""The sign-flip test needs this many scenarios to reach `LEVEL`."""
MOST_TO_FLIP = 32
"""More scenarios than this are pooled into this many groups, to keep the test fast."""
WIDEST_SPREAD = 100 / sqrt(2)
"""The standard deviation between equal agents that each score 0 or 100 on a coin toss."""

_TIE = 1e-6
_RESOLVE = "`judge show` says why they are unresolved."
_NARROW = "To decide, label more verdicts at random in `judge review`, or use a hosted judge."


@dataclass(kw_only=True)
class Gates:
    """What the gates found, as sentences for the user. `--json` prints these fields."""

    failed: list[str] = field(default_factory=list)
    """Why a gate failed. Any of these makes the command exit with 1."""
    undecided: list[str] = field(default_factory=list)
    """Why a gate could not be decided. Any of these makes it exit with 3, unless one failed."""
    notes: list[str] = field(default_factory=list)
    """What else the user should know. These don't change the exit code."""

    def __post_init__(self) -> None:
        self.any_checked = False
        """Whether any gate was asked for. It is not a field, so that `--json` leaves it out."""


def check_gates(
    comparison: Comparison,
    agents: Collection[str],
    min_score: float | None = None,
    fail_on_regression: bool = False,
    results: "Results | None" = None,
    earlier: "Results | None" = None,
) -> Gates:
    """Check each gate that is asked for.

    `agents` are the agents that the user named, if any. `results` and `earlier` are the compared
    runs.
    """
    gates = Gates()
    gates.any_checked = min_score is not None or fail_on_regression
    if results:
        sentences = gates.undecided if gates.any_checked else gates.notes
        sentences.extend(_unscored(comparison, agents, results))
    if not gates.any_checked:
        return gates
    if results and results.outdated:
        gates.undecided.append(results.outdated)
    if results:
        gates.undecided += _for_other_tasks(comparison, results, is_earlier=False)
    if earlier and fail_on_regression:
        gates.undecided += _for_other_tasks(comparison, earlier, is_earlier=True)
    changes = method_changes(results, earlier) if results and earlier else MethodChanges()
    left_out = comparison.left_out(changes)
    if min_score is not None:
        _check_min_score(comparison, left_out, agents, min_score, gates)
    if fail_on_regression:
        _check_regressions(comparison, left_out, agents, gates)
    gates.undecided += _vanished(comparison, left_out)
    return gates


def _check_min_score(
    comparison: Comparison,
    left_out: Mapping[str, LeftOut],
    agents: Collection[str],
    min_score: float,
    gates: Gates,
) -> None:
    """Fail each agent that is not sure to reach the minimum score."""
    if not 0 <= min_score <= 100:
        raise InputError(f"--min-score {min_score:g}: scores run from 0 to 100.")
    below = f"below the minimum of {min_score:g}"
    for row in comparison.agents:
        if agents and row.agent not in agents:
            continue
        if row.score_min is None or row.score_max is None:
            gates.failed.append(f"{row.agent} has no score, since no points apply to it.")
        elif row.score_max < min_score:
            at_most = "at most " if row.score is None else ""
            gates.failed.append(f"{row.agent} scores {at_most}{row.score_max:.2f}, {below}.")
        elif row.score_min < min_score:
            gates.failed.append(
                f"{row.agent} scores {row.score_min:.2f} to {row.score_max:.2f}, so unresolved "
                f"verdicts could put it {below}. {_RESOLVE}"
            )
        elif _may_be_below(comparison, row, min_score):
            gates.undecided.append(
                f"{row.agent} scores {row.score_min:.2f} on a sample, and the whole run could be "
                f"{below}. Judge more of it with a larger --sample, or all of it."
            )
        elif own := left_out.get(row.agent):
            lacks = _lacking_work(comparison, own)
            if lacks and bounded_mean(mean(own.worst_scores), comparison.floor) < min_score:
                gates.undecided.append(f"Missing work could put {row.agent} {below}. {lacks}")
        doubt = row.judge_error - min(0, row.label_correction or 0)
        if row.score_min is not None and row.score_min - doubt < min_score <= row.score_min:
            gates.notes.append(
                f"{row.agent} reaches the minimum by less than the embedded judge's error."
            )


def _may_be_below(comparison: Comparison, row: AgentScore, min_score: float) -> bool:
    """Return whether an agent was only sampled, and its interval reaches below `min_score`."""
    return comparison.is_sampled(row.agent) and min_score > (row.ci_low or 0)


def _check_regressions(
    comparison: Comparison, left_out: Mapping[str, LeftOut], agents: Collection[str], gates: Gates
) -> None:
    """Fail each agent that is below the baseline, or its own earlier score, by more than noise."""
    if not (comparison.baseline or comparison.against_earlier):
        raise InputError("--fail-on-regression needs --baseline AGENT or --against EARLIER_RUN.")
    pairs = comparison.pairs
    at_best = regressions([[lift.high for lift in pair.lifts] for pair in pairs])
    at_worst = regressions([[lift.low for lift in pair.lifts] for pair in pairs])
    with_left_out = regressions([left_out[pair.a].worst_differences for pair in pairs])
    beyond_error = regressions([_allowing_for_the_judge(pair) for pair in pairs])
    by_labels = regressions([_as_labels_correct(pair) for pair in pairs])
    tests = zip(pairs, at_best, at_worst, with_left_out, beyond_error, by_labels, strict=True)
    for pair, surely, possibly, hidden, is_beyond_error, if_corrected in tests:
        lacks = _lacking(comparison, left_out[pair.a])
        if surely and (is_beyond_error or pair.is_worse or not _is_widened(pair)):
            gates.failed.append(f"{pair.a} regressed. {_drop(pair)}")
        elif surely:
            gates.undecided.append(
                f"{pair.a} is {pair.lead} points below {pair.b}, and the embedded judge's error "
                f"could account for that. {_NARROW}"
            )
        elif if_corrected and not possibly:
            gates.undecided.append(
                f"Your random labels show that the judge's error could hide a regression of "
                f"{pair.a}. {_NARROW}"
            )
        elif not pair.lifts:
            gates.undecided.append(f"{pair.sentence} {lacks}".strip())
        elif possibly or (hidden and not lacks):
            gates.undecided.append(
                f"Unresolved verdicts could hide a regression of {pair.a}. {_RESOLVE}"
            )
        elif hidden:
            gates.undecided.append(
                f"What was not compared could hide a regression of {pair.a}. {lacks}"
            )
        elif pair.is_worse:
            gates.notes.append(
                f"The drop is within what the gate puts down to noise. {_drop(pair)}"
            )
        elif pair.scenarios == 1 or (pair.losses and pair.scenarios < FEWEST_TO_FLIP):
            gates.notes.append(f"{pair.a} has too few scenarios for a small regression to show.")
    if not pairs:
        gates.undecided.append(
            f"The baseline, {comparison.baseline}, is the only agent, so nothing was compared. "
            "Add another agent, or compare with an earlier run by --against."
        )
    elif new := sorted(set(agents) - {comparison.baseline} - left_out.keys()):
        gates.undecided.append(
            f"The earlier run lacks {some_of(new)}, which --agent asks to test. "
            "If an agent was renamed, pair it with --rename OLD=NEW."
        )


def _is_widened(pair: Pair) -> bool:
    return bool(pair.judge_error or pair.label_correction)


def _allowing_for_the_judge(pair: Pair) -> list[float]:
    """Return the differences with unresolved verdicts and the judge's error at their best."""
    gain = pair.judge_error + max(0, pair.label_correction or 0)
    return [lift.high + gain for lift in pair.lifts]


def _as_labels_correct(pair: Pair) -> list[float]:
    """Return the worst-case differences, lowered by any drop that random labels establish.

    That drop is the part of a negative label correction that exceeds its margin of error.
    """
    loss = min(0, (pair.label_correction or 0) + pair.judge_error)
    return [lift.low + loss for lift in pair.lifts]


def _unscored(comparison: Comparison, agents: Collection[str], results: "Results") -> list[str]:
    """Return a sentence about the attempts that are newer than the scores, if there are any."""
    scenarios = comparison.chosen_scenarios
    newer = [
        str(name)
        for name in attempts_since_scoring(results)
        if not agents or name.agent in (*agents, comparison.baseline)
        if not scenarios or name.scenario in scenarios
    ]
    if not newer:
        return []
    return [
        f"These scores are out of date: `judge run` has planned or replaced {some_of(newer)}. "
        "Score the run again with `judge batch`."
    ]


def _for_other_tasks(comparison: Comparison, run: "Results", *, is_earlier: bool) -> list[str]:
    """Return a sentence if a run's attempts got another task or inputs than their rubric's."""
    stale = {one.name for one in run.summary.executions if one.changed_since}
    if not (scenarios := comparison.scenarios_with(stale, earlier=is_earlier)):
        return []
    return [
        f"The attempts of {'the earlier run' if is_earlier else 'this run'} at "
        f"{some_of(scenarios)} were made for another task, or with other inputs, than they were "
        "scored against. Make them anew with `judge run --again` and score them, or name the "
        "other scenarios with --scenario."
    ]


def _vanished(comparison: Comparison, left_out: Mapping[str, LeftOut]) -> list[str]:
    """Return a sentence about the agents that only the earlier run has, if there are any."""
    gone = sorted(left_out.keys() - {row.agent for row in comparison.agents})
    if not gone:
        return []
    return [
        f"Only the earlier run has {some_of(gone)}. If an agent was renamed, pair it with "
        "--rename OLD=NEW. If it was left out on purpose, name the rest with --agent."
    ]


def _lacking(comparison: Comparison, left_out: LeftOut) -> str:
    """Say what work and criteria a comparison leaves out, and how the user can include them."""
    sentences = [_lacking_work(comparison, left_out)]
    if left_out.criteria:
        other = "the earlier run" if comparison.against_earlier else "the baseline"
        sentences.append(
            f"Criteria of {other} that were changed or removed: {some_of(left_out.criteria)}. "
            f"Score {other} again with `judge batch`, so that both have the same rubrics."
        )
    if left_out.tasks:
        sentences.append(
            f"Scenarios whose task or files changed: {some_of(left_out.tasks)}. Run and score "
            "both sides on the same tasks, or name the rest with --scenario."
        )
    if left_out.readers:
        sentences.append(
            f"Plug-ins that changed: {some_of(left_out.readers)}. Score both runs with the same."
        )
    if left_out.other_judge:
        sentences.append("The judge differs. Score both runs with the same one.")
    return " ".join(filter(None, sentences))


def _lacking_work(comparison: Comparison, left_out: LeftOut) -> str:
    """Say what scenarios and trials an agent lacks, and how to decide the gate without them."""
    other = "the earlier run" if comparison.against_earlier else "the baseline"
    sentences = []
    if left_out.scenarios:
        sentences.append(f"Scenarios that only {other} has: {some_of(left_out.scenarios)}.")
    if left_out.trials:
        sentences.append(
            f"Scenarios with fewer trials than in {other}: {some_of(left_out.trials)}."
        )
    if sentences:
        sentences.append("Run and score what is missing, or name the rest with --scenario.")
    return " ".join(sentences)


def _drop(pair: Pair) -> str:
    """Describe a regression in a sentence."""
    if pair.is_worse:
        return pair.sentence
    return (
        f"It is {pair.lead} points below {pair.b}, and lost {pair.losses:,} of "
        f"{plural(pair.scenarios, 'scenario')}: too few scenarios for `p` to show it, "
        "and enough for the gate."
    )


def regressions(differences_by_pair: Sequence[Sequence[float]]) -> list[bool]:
    """Return whether each pair regressed, given its differences by scenario.

    Holm's correction is applied over the pairs.
    """
    return [chance <= LEVEL for chance in holm(list(map(_chance, differences_by_pair)))]


def _chance(differences: Sequence[float]) -> float:
    """Return the p-value of a drop, which is the smallest from three tests."""
    if not differences:
        return 1.0
    return min(_by_signs(differences), _by_least_drop(differences), _by_size(differences))


def _by_signs(differences: Sequence[float]) -> float:
    """Run the exact sign-flip test.

    The result is the share of subsets of the differences that sum to more than 0. A tie counts as
    half.
    """
    if len(differences) < FEWEST_TO_FLIP:
        return 1.0
    count = min(len(differences), MOST_TO_FLIP)
    groups = [fsum(differences[start::count]) for start in range(count)]
    # Each subset joins a subset of one half with a subset of the other, so the subsets can be
    # counted without listing them all.
    first, second = _subset_sums(groups[::2]), _subset_sums(groups[1::2])
    below = np.searchsorted(first, -second[::-1] - _TIE).sum()
    below_or_tied = np.searchsorted(first, -second[::-1] + _TIE).sum()
    return float(1 - (below + below_or_tied) / 2 / 2**count)


def _subset_sums(values: Sequence[float]) -> NDArray[np.float64]:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return np.sort(sums)


def _by_least_drop(differences: Sequence[float]) -> float:
    """Return the chance that every scenario drops by at least the smallest drop that was seen.

    It assumes that differences are uniformly distributed from -100 to 100.
    """
    least_drop = min(-max(differences), 100)
    return ((100 - least_drop) / 200) ** len(differences) if least_drop > _TIE else 1.0


def _by_size(differences: Sequence[float]) -> float:
    """Return the chance that the mean drops this far, if scores are as noisy as they can be."""
    total = fsum(min(max(difference, -100), 100) for difference in differences)
    half_a_step = 50  # such scores move 100 at a time
    return NormalDist().cdf((total + half_a_step) / sqrt(len(differences)) / WIDEST_SPREAD)
