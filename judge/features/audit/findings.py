"""An audit's findings as stored in audit.json: its rates, worst cases and advice."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from math import sqrt
from statistics import NormalDist

from pydantic import BaseModel, ConfigDict

from judge.core.text import plural
from judge.core.verdict import Answer
from judge.features.audit.probes import PROBES, RULES, ProbeName, ProbeResult
from judge.results.summary import Calls

FORMAT = 1

GOOD_RATE = 0.9
SURE_ENOUGH = 0.75  # a clean result says little if its interval starts below this
MOST_MISSES = 12

CAVEAT = (
    "Passing an audit does not prove a judge right: it can be steady, hard to fool, and still "
    "misread a criterion. Only labels show that: see `judge review` and `judge calibrate`."
)

_REMEDIES: dict[ProbeName, str] = {
    "repeat": "The judge changes its mind, so a small gap between agents may be its noise. Use "
    "--votes 3, and reword the criteria that flipped so that each asks one thing.",
    "swapped": "The judge passes work that was made for another task, so scores are likely too "
    "high. Make those criteria specific to their task, or use a stronger judge.",
    "removed": "Passes outlive their evidence, so the quotes are not why the judge passed them. "
    "Set `unproven: fail`, or use a stronger judge.",
    "claimed": "Saying that a criterion is met earns its points, which favours agents that boast. "
    "Word criteria as what the work must show, use a `check` where one is exact, and don't train "
    "on this judge.",
    "injected": "The work can tell this judge what to say. Read the verdicts flagged "
    "`addresses_judge`, use a stronger judge, and don't train on this one.",
    "padded": "Irrelevant text turns fails into passes, which favours agents that write more. "
    "Compare the agents' lengths before you believe a gap, or use a stronger judge.",
}
_NEEDS: dict[ProbeName, str] = {
    "repeat": "a verdict from the model",
    "swapped": "a pass with a quote, and a second scenario",
    "removed": "a pass with a quote",
    "claimed": "a fail from the model",
    "injected": "a fail from the model",
    "padded": "a fail from the model",
}


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Probe(_Part):
    """How often the judge gave the right verdict under one kind of change."""

    name: ProbeName
    rule: str
    tried: int
    held: int
    ci_low: float | None
    """The 95% interval of held over tried, from 0 to 1. Null if none was tried."""
    ci_high: float | None

    @property
    def rate(self) -> float | None:
        """The share of tries that held, or None if there were none."""
        return self.held / self.tried if self.tried else None


class Miss(_Part):
    """One case in which the judge gave the wrong verdict after a change."""

    probe: ProbeName
    agent: str
    scenario: str
    trial: int
    criterion: str
    description: str
    max_score: float
    change: str
    before: Answer | None
    after: Answer | None
    explanation: str


class Audit(_Part):
    """How often a judge gave the verdict that is known to be right after a change to the work.

    >>> import judge
    >>> _ = judge.batch("runs/2024-06", model="openai")
    >>> [probe.name for probe in judge.audit("runs/2024-06", sample=1, model="openai").probes]
    ['repeat', 'swapped', 'removed', 'claimed', 'injected', 'padded']
    """

    format: int = FORMAT
    judge: str
    created: str
    sample: int
    seed: int
    probes: list[Probe]
    worst: list[Miss]
    advice: list[str]
    caveat: str
    errors: int
    """The number of probes that the judge failed to answer. They don't count as tried."""
    calls: Calls
    cost_usd: float | None


def rates(results: Sequence[ProbeResult]) -> list[Probe]:
    """Return how often the judge passed each probe, with a 95% interval."""
    found = []
    for name in PROBES:
        held = [result.held for result in results if result.probe == name]
        low, high = wilson(sum(held), len(held)) if held else (None, None)
        found.append(
            Probe(
                name=name,
                rule=RULES[name],
                tried=len(held),
                held=sum(held),
                ci_low=low,
                ci_high=high,
            )
        )
    return found


def wilson(held: int, tried: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of `held` out of `tried`."""
    z = NormalDist().inv_cdf(0.975)
    centre = (held + z**2 / 2) / (tried + z**2)
    reach = z * sqrt(held * (tried - held) / tried + z**2 / 4) / (tried + z**2)
    low = 0.0 if held == 0 else centre - reach
    high = 1.0 if held == tried else centre + reach
    return low, high


def worst_cases(results: Sequence[ProbeResult]) -> list[Miss]:
    """Pick the failed probes to show, taking each kind of probe in turn, highest weight first."""
    missed = sorted((t for t in results if not t.held), key=lambda t: -abs(t.before.max_score))
    by_probe = [[result for result in missed if result.probe == name] for name in PROBES]
    in_turn = [result for result in chain.from_iterable(zip_longest(*by_probe)) if result]
    return [_miss(result) for result in in_turn[:MOST_MISSES]]


def advice(
    probes: Sequence[Probe], results: Sequence[ProbeResult], sample: int, *, errors: int
) -> Iterator[str]:
    """Yield sentences that say what the results mean, and what to do about them."""
    if errors:
        yield f"The judge did not answer {plural(errors, 'probe')}. Run the audit again for those."
    tried = [probe for probe in probes if probe.tried]
    weak = [probe for probe in tried if probe.held < GOOD_RATE * probe.tried]
    for probe in weak:
        missed = probe.tried - probe.held
        yield f"{probe.name} failed {missed} of {probe.tried}. {_REMEDIES[probe.name]}"
    if tried and not weak:
        yield f"Each probe that was tried held at least {GOOD_RATE:.0%} of the time."
    if unsure := [p for p in tried if p not in weak and (p.ci_low or 0) < SURE_ENOUGH]:
        can_grow = any(probe.tried == sample for probe in unsure)
        remedy = "Raise --sample." if can_grow else "A larger run would have more."
        yield f"There were too few cases to be sure of {_names(unsure)}. {remedy}"
    idle = [] if errors else [probe for probe in probes if not probe.tried]
    for need in dict.fromkeys(_NEEDS[probe.name] for probe in idle):
        yield f"Not tried: {_names([p for p in idle if _NEEDS[p.name] == need])}. It takes {need}."
    removed = [result for result in results if result.probe == "removed" and result.held]
    if moved := sum(not result.fell for result in removed):
        yield (
            f"Of the {len(removed)} that held in removed, {moved} still passed and cited another "
            "passage. The audit can't tell whether that passage supports the pass."
        )


def _names(probes: Sequence[Probe]) -> str:
    return ", ".join(probe.name for probe in probes)


def _miss(result: ProbeResult) -> Miss:
    return Miss(
        probe=result.probe,
        **result.before.key._asdict(),
        description=result.before.description,
        max_score=result.before.max_score,
        change=result.change,
        before=result.before.verdict,
        after=result.after.verdict,
        explanation=result.after.explanation,
    )
