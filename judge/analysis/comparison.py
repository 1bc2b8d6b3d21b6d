"""Compare a run's agents with each other, or each with itself in an earlier run."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from judge.analysis import tables
from judge.analysis.criteria import Change, Unanimous, changes, unanimous
from judge.analysis.pairs import Pair, Ranges, compare_pairs
from judge.core.errors import InputError, check_names
from judge.core.text import some_of
from judge.core.verdict import Verdict
from judge.store.summary import Summary

BASELINE_NAMES = ("baseline", "without_skill", "old_skill")
MOST_AGENTS_IN_ALL_PAIRS = 100


@dataclass(frozen=True, kw_only=True)
class Comparison:
    leaderboard: pd.DataFrame
    baseline: str | None
    against_earlier: bool
    pairs: list[Pair]
    changes: list[Change]
    unanimous: list[Unanimous]
    categories: pd.DataFrame
    trial_spread: dict[str, float]
    warnings: list[str]


def compare(
    verdicts: Sequence[Verdict],
    *,
    baseline: str | None = None,
    earlier: Sequence[Verdict] | None = None,
    agents: Collection[str] = (),
    scenarios: Collection[str] = (),
    warnings: Sequence[str] = (),
) -> Comparison:
    known = {verdict.agent for verdict in verdicts}
    check_names("agent", [*agents, *filter(None, [baseline])], known)
    check_names("scenario", scenarios, {verdict.scenario for verdict in verdicts})
    if earlier is None:
        baseline = baseline or next((name for name in BASELINE_NAMES if name in known), None)
    elif baseline:
        raise InputError("Compare with a baseline or with an earlier run, not both.")
    chosen = {*agents, baseline} if agents else known
    verdicts = _narrowed(verdicts, chosen, scenarios)
    submissions = tables.by_submission(verdicts)
    by_scenario = tables.by_scenario(submissions)
    leaderboard = tables.by_agent(by_scenario)
    ranked, ranges, own = list(leaderboard["agent"]), _ranges(by_scenario), _by_agent(verdicts)
    warnings = list(warnings)

    if earlier is not None:
        earlier = _narrowed(earlier, agents, scenarios)
        before, then = (
            _by_agent(earlier),
            _ranges(tables.by_scenario(tables.by_submission(earlier))),
        )
        shared = [agent for agent in ranked if agent in before]
        if not shared:
            raise InputError("The two runs have no agent in common. Agents are matched by name.")
        warnings += _only_in_one(verdicts, earlier)
        sides = [(agent, ranges[agent], f"{agent} (earlier)", then[agent]) for agent in shared]
        changed = [change for agent in shared for change in changes(own[agent], before[agent])]
    elif baseline:
        others = [agent for agent in ranked if agent != baseline]
        sides = [(agent, ranges[agent], baseline, ranges[baseline]) for agent in others]
        changed = [change for agent in others for change in changes(own[agent], own[baseline])]
    else:
        if len(ranked) > MOST_AGENTS_IN_ALL_PAIRS:
            warnings.append(
                f"Pairs are compared among the top {MOST_AGENTS_IN_ALL_PAIRS} agents only. "
                "Choose others with --agent, or name a --baseline."
            )
        top = ranked[:MOST_AGENTS_IN_ALL_PAIRS]
        sides, changed = [(a, ranges[a], b, ranges[b]) for a, b in combinations(top, 2)], []
    return Comparison(
        leaderboard=leaderboard,
        baseline=baseline,
        against_earlier=earlier is not None,
        pairs=compare_pairs(sides),
        changes=changed,
        unanimous=unanimous(verdicts),
        categories=tables.by_category(verdicts),
        trial_spread=tables.trial_spread(submissions),
        warnings=warnings,
    )


def differences_in_method(now: Summary, then: Summary) -> list[str]:
    """Reasons why a change between two runs may not be the agents' doing."""
    warnings = []
    if now.judge != then.judge:
        warnings.append(f"The judge differs: {now.judge} now, {then.judge} earlier.")
    if now.hashes.prompts != then.hashes.prompts:
        warnings.append("The judge's prompts differ between the two runs.")
    rubrics = now.hashes.rubrics
    if edited := [s for s, old in then.hashes.rubrics.items() if rubrics.get(s, old) != old]:
        warnings.append(f"The rubrics differ between the two runs for {some_of(edited)}.")
    return warnings


def _narrowed(
    verdicts: Sequence[Verdict], agents: Collection[str | None], scenarios: Collection[str]
) -> list[Verdict]:
    return [
        verdict
        for verdict in verdicts
        if (not agents or verdict.agent in agents)
        and (not scenarios or verdict.scenario in scenarios)
    ]


def _ranges(by_scenario: pd.DataFrame) -> dict[str, Ranges]:
    ranges: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    scored = by_scenario[["agent", "scenario", "score_min", "score_max"]].dropna()
    for agent, scenario, low, high in scored.itertuples(index=False):
        ranges[agent][scenario] = (low, high)
    return defaultdict(dict, ranges)


def _by_agent(verdicts: Sequence[Verdict]) -> dict[str, list[Verdict]]:
    grouped = defaultdict(list)
    for verdict in verdicts:
        grouped[verdict.agent].append(verdict)
    return grouped


def _only_in_one(now: Sequence[Verdict], then: Sequence[Verdict]) -> list[str]:
    warnings = []
    for kind in ("agent", "scenario"):
        ours, theirs = ({getattr(verdict, kind) for verdict in run} for run in (now, then))
        if lone := sorted(ours ^ theirs):
            warnings.append(f"Not compared, being in one run only: the {kind} {some_of(lone)}.")
    return warnings
