"""Find the criteria that make the difference between two agents, and those that make none."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from judge.core.verdict import Verdict
from judge.results.intervals import mean

Kind = Literal["helped", "still_failing", "passed_anyway", "regressed", "unresolved"]


@dataclass(frozen=True, kw_only=True)
class CriterionChange:
    """How an agent did on one criterion, compared with the baseline or with an earlier run."""

    agent: str
    scenario: str
    criterion: str
    description: str
    kind: Kind
    points: float
    """The points, out of the scenario's 100, that were gained, lost, still missed or kept."""
    penalty: bool = False


@dataclass(frozen=True, kw_only=True)
class Unanimous:
    """A criterion that every agent passed, or that every agent failed."""

    scenario: str
    criterion: str
    description: str
    passed: bool
    """True if every agent passed. For a penalty, this means that no agent incurred it."""
    penalty: bool = False


class CriterionOutcome(NamedTuple):
    """How one agent did on one criterion, over its trials."""

    success: float | None
    weight: float
    possible: float
    """The total points of the criteria in this scenario that apply to the agent."""


def changes(after: Iterable[Verdict], before: Iterable[Verdict]) -> list[CriterionChange]:
    """Return the change on each criterion from `before` to `after`, with the most points first."""
    verdicts = list(after)
    theirs, found = outcomes(before), []
    examples = {(v.scenario, v.criterion): v for v in reversed(verdicts)}
    for key, ours in outcomes(verdicts).items():
        if change := change_between(ours, theirs.get(key)):
            kind, points = change
            found.append(
                CriterionChange(
                    agent=verdicts[0].agent,
                    scenario=key[0],
                    criterion=key[1],
                    description=examples[key].description,
                    kind=kind,
                    points=points,
                    penalty=examples[key].is_fault,
                )
            )
    return sorted(found, key=lambda change: -change.points)


def outcomes(verdicts: Iterable[Verdict]) -> dict[tuple[str, str], CriterionOutcome]:
    """Return one agent's outcome on each criterion that applies, by scenario and criterion."""
    grouped = by_criterion(verdicts)
    possible: dict[str, float] = defaultdict(float)
    for (scenario, _), own in grouped.items():
        possible[scenario] += max(own[0].max_score, 0)
    return {
        key: CriterionOutcome(success(own), own[0].max_score, possible[key[0]])
        for key, own in grouped.items()
    }


def change_between(
    after: CriterionOutcome | None, before: CriterionOutcome | None
) -> tuple[Kind, float] | None:
    """Return the kind of change and its points, or None unless the criterion applies to both."""
    if after is None or before is None or not after.possible:
        return None
    kind, share = _kind(after.success, before.success)
    return kind, 100 * share * abs(after.weight) / after.possible


def unanimous(verdicts: Iterable[Verdict]) -> list[Unanimous]:
    """List the criteria that every agent passes or every agent fails."""
    return [
        Unanimous(
            scenario=scenario,
            criterion=criterion,
            description=own[0].description,
            passed=rate == 1,
            penalty=own[0].is_fault,
        )
        for (scenario, criterion), own in by_criterion(verdicts).items()
        if len({verdict.agent for verdict in own}) > 1 and (rate := success(own)) in (0, 1)
    ]


def by_criterion(verdicts: Iterable[Verdict]) -> dict[tuple[str, str], list[Verdict]]:
    """Group the verdicts that apply by scenario and criterion."""
    grouped = defaultdict(list)
    for verdict in verdicts:
        if verdict.status != "not_applicable":
            grouped[verdict.scenario, verdict.criterion].append(verdict)
    return grouped


def success(verdicts: list[Verdict]) -> float | None:
    """Return the mean success from 0 to 1, or None if any verdict is unresolved.

    For a penalty or a negated criterion, success means not meeting it.
    """
    if any(verdict.unresolved for verdict in verdicts):
        return None
    return mean([verdict.success for verdict in verdicts])


def _kind(after: float | None, before: float | None) -> tuple[Kind, float]:
    if after is None or before is None:
        return "unresolved", 1
    if after != before:
        return "helped" if after > before else "regressed", abs(after - before)
    return ("passed_anyway", 1) if after == 1 else ("still_failing", 1 - after)
