"""How far each embedded judge's scores can be from the scores that labels give.

`python -m benchmarks.embedded` measures these numbers.
"""

from typing import NamedTuple


class Allowance(NamedTuple):
    """How many points a judge's bias can move a figure by, with 95% confidence."""

    score: float
    """The allowance for one agent's score."""
    difference: float
    """The allowance for the difference between two agents."""
    understatement: float = 0
    """The fraction by which the labels' difference between two agents exceeds the judge's.

    The judge understates differences because wrong verdicts pull agents' scores together.
    """


ALLOWANCES = {
    "local:cascade@": Allowance(score=22.1, difference=16.9, understatement=0.93),
    "local:fast@": Allowance(score=11.5, difference=15.9, understatement=0.94),
    "local:HuggingFaceTB/SmolLM3-3B@": Allowance(score=29.0, difference=25.0, understatement=1.21),
}
"""The allowances, keyed by the start of the judge's name as its verdicts record it."""

NO_ALLOWANCE = Allowance(score=0, difference=0)


def is_measured(judge: str) -> bool:
    """Return whether a judge's error has been measured, so that it is listed in `ALLOWANCES`."""
    return judge.startswith(tuple(ALLOWANCES))


def allowance_of(judge: str) -> Allowance:
    """Return a judge's allowance. An embedded model that was never measured gets the widest."""
    if not judge.startswith("local:"):
        return NO_ALLOWANCE
    own = [found for start, found in ALLOWANCES.items() if judge.startswith(start)]
    return Allowance(*map(max, zip(*(own or ALLOWANCES.values()), strict=True)))
