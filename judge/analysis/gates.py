"""CI gates. Unresolved verdicts never help one pass."""

from collections.abc import Collection
from dataclasses import dataclass, field

from judge.analysis.comparison import Comparison
from judge.core.errors import InputError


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
        raise InputError("--fail-on-regression needs --baseline AGENT or an earlier run.")
    for pair in comparison.pairs:
        if pair.is_worse:
            gates.failed.append(f"{pair.a} regressed. {pair.sentence}")
        elif pair.could_be_worse:
            gates.undecided.append(f"Unresolved verdicts could hide a regression of {pair.a}.")
        elif pair.p is None or (pair.test == "sign" and pair.losses):
            gates.notes.append(f"{pair.a} has too few scenarios for a regression to show.")
    return gates
