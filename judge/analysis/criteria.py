"""Which criteria make the difference between two agents, and which make none."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from judge.analysis.intervals import mean
from judge.core.verdict import Verdict

Kind = Literal["helped", "still_failing", "passed_anyway", "regressed", "unresolved"]


@dataclass(frozen=True, kw_only=True)
class Change:
    agent: str
    scenario: str
    criterion: str
    description: str
    kind: Kind
    points: float
    """At stake, out of the scenario's 100: won, lost, still to win, or held anyway."""


@dataclass(frozen=True, kw_only=True)
class Unanimous:
    scenario: str
    criterion: str
    description: str
    passed: bool


def changes(after: Iterable[Verdict], before: Iterable[Verdict]) -> list[Change]:
    """From one agent's verdicts and those that it is measured against, most points first."""
    ours, theirs = by_criterion(after), by_criterion(before)
    possible: dict[str, float] = defaultdict(float)
    for (scenario, _), verdicts in ours.items():
        possible[scenario] += max(verdicts[0].max_score, 0)
    found = []
    for key, (first, *_) in ours.items():
        if key not in theirs or not possible[first.scenario]:
            continue
        kind, share = _kind(success(ours[key]), success(theirs[key]))
        found.append(
            Change(
                agent=first.agent,
                scenario=first.scenario,
                criterion=first.criterion,
                description=first.description,
                kind=kind,
                points=100 * share * abs(first.max_score) / possible[first.scenario],
            )
        )
    return sorted(found, key=lambda change: -change.points)


def unanimous(verdicts: Iterable[Verdict]) -> list[Unanimous]:
    """Criteria that every agent passes or every agent fails, which tell none of them apart."""
    return [
        Unanimous(
            scenario=scenario, criterion=criterion, description=own[0].description, passed=rate == 1
        )
        for (scenario, criterion), own in by_criterion(verdicts).items()
        if len({verdict.agent for verdict in own}) > 1 and (rate := success(own)) in (0, 1)
    ]


def by_criterion(verdicts: Iterable[Verdict]) -> dict[tuple[str, str], list[Verdict]]:
    grouped = defaultdict(list)
    for verdict in verdicts:
        if verdict.status != "not_applicable":
            grouped[verdict.scenario, verdict.criterion].append(verdict)
    return grouped


def success(verdicts: list[Verdict]) -> float | None:
    """From 0 to 1. For a penalty, success is not meeting it."""
    if any(verdict.unresolved for verdict in verdicts):
        return None
    return mean([abs((verdict.max_score < 0) - (verdict.credit or 0)) for verdict in verdicts])


def _kind(after: float | None, before: float | None) -> tuple[Kind, float]:
    if after is None or before is None:
        return "unresolved", 1
    if after != before:
        return "helped" if after > before else "regressed", abs(after - before)
    return ("passed_anyway", 1) if after == 1 else ("still_failing", 1 - after)
