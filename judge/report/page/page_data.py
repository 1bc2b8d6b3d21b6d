"""Prepare the results for the page's scripts: scores, verdicts and pairs of agents.

Each figure is sent as text, rounded as in the terminal. Raw numbers are used only to position chart
marks and to sort rows. Names that users chose are never keys of an object, because JavaScript
treats the key `__proto__` specially.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from itertools import combinations
from typing import Any, NamedTuple

from judge.core.scoring import Range
from judge.core.submission import SubmissionId
from judge.core.text import file_name
from judge.core.verdict import Verdict
from judge.report.comparison_text import why_no_interval
from judge.report.figures import (
    PASS_K_COLUMNS,
    PASS_K_MEANING,
    effort_columns,
    estimate_title,
    leaf_points,
    p_value,
    page_span,
    pass_k_rows,
    share,
    spending,
)
from judge.report.page.blocks import Json
from judge.report.page.page_verdicts import VerdictTables, people_on
from judge.report.scoreboard import MOST_SENTENCES
from judge.results.branches import ScoredBranch
from judge.results.compare.by_criterion import CriterionOutcome, change_between, outcomes, unanimous
from judge.results.compare.comparison import MOST_AGENTS_IN_ALL_PAIRS, Comparison
from judge.results.compare.pairs import Pair, turned_round
from judge.results.intervals import mean
from judge.results.run_results import Results
from judge.results.scored import ScoredRun
from judge.results.standings import Standings
from judge.results.summary import AgentScore
from judge.results.tags import EveryTag

SECTIONS = {
    "calibration": "judge.features.calibrate.output",
    "audit": "judge.features.audit.output",
    "choice": "judge.features.choose.output",
    "themes": "judge.features.why.output",
}
"""The features that add a section to the page, each through its function `page_section`."""


def page_data(results: Results) -> Json:
    """Return all of the page's data except the files.

    Each value that grows with the number of verdicts is an iterator. The iterators must be consumed
    in order, because reading `grounds` fills the tables that follow it.
    """
    summary, comparison, run = results.summary, results.comparison(), results.scored
    tables, pairs = VerdictTables(run, summary.judge), pairs_to_show(run, comparison)
    return {
        "run": file_name(results.title),
        "judge": summary.judge,
        "facts": spending(summary),
        "caveat": summary.caveat,
        "stopped": summary.stopped,
        "warnings": comparison.warnings,
        "metric": summary.metric,
        "leaderboard": leaderboard(results),
        "estimate": _estimate(results),
        "pass_k": {
            "columns": PASS_K_COLUMNS,
            "rows": list(pass_k_rows(summary.pass_k)),
            "meaning": PASS_K_MEANING,
        },
        "branches": map(_branch, comparison.branches),
        **{key: import_module(module).page_section(results) for key, module in SECTIONS.items()},
        "trial_spread": [(a, page_span(x, x)) for a, x in comparison.trial_spread.items()],
        "efforts": [(name, list(x.items())) for name, x in effort_columns(results.effort).items()],
        "baseline": comparison.baseline,
        "grounds": tables.grounds(),
        "verdicts": tables.verdicts.rows(),
        "outcomes": tables.outcomes(),
        "criteria": tables.criteria.rows(),
        "left_out": tables.left_out.rows(),
        "tag_lists": tables.tag_lists.rows(),
        "people": ((key._asdict(), people_on(results, key)) for key in results.labels.entries),
        "tags": _tag_scores(tables.tags),
        "tags_passed_over": _passed_over(tables.tags),
        "submissions": (
            (
                *name,
                _score(found),
                tables.before_floor.get(name),
                *([results.passed[name]] if results.passed else []),
            )
            for name, found in run.standings.submissions.items()
        ),
        "scenario_scores": (
            (agent, scenario, _score(found))
            for agent, own in run.standings.scenarios.items()
            for scenario, found in own.items()
        ),
        "pairs": pair_rows(pairs),
        "lifts": (lifts_of(shown.pair) for shown in pairs),
        "compared": criteria_compared(run),
    }


def leaderboard(results: Results) -> list[Json]:
    """Return the leaderboard's rows, each with its figures as text under `shown`."""
    return [_leader(row, results.scored.standings) for row in results.summary.agents]


def _estimate(results: Results) -> Json | None:
    if not (estimate := results.estimate):
        return None
    return {
        "title": estimate_title(estimate),
        "agents": [_leader(row, results.scored.standings) for row in estimate.agents],
        "sentences": [pair.sentence for pair in estimate.pairs[:MOST_SENTENCES]],
    }


def _leader(row: AgentScore, standings: Standings) -> Json:
    shown = {
        "score": page_span(row.score_min, row.score_max),
        "interval": page_span(row.ci_low, row.ci_high),
    }
    if standings.metric == "score" and row.pass_rate_min is not None:
        shown["pass_rate"] = page_span(row.pass_rate_min, row.pass_rate_max)
    if row.not_applicable_share:
        shown["not_applicable"] = share(row.not_applicable_share)
    if standings.floor == "mean" and row.score_max == 0:
        lows, highs = zip(*standings.ranges(row.agent).values(), strict=True)
        if mean(highs) < 0:
            shown["before_floor"] = page_span(mean(lows), mean(highs))
    return row.model_dump() | {"shown": shown}


def _score(found: Range | None) -> tuple[Any, ...] | None:
    """Return (low end, whether it is a range, text with one decimal, text with no decimals)."""
    if found is None:
        return None
    is_range = found.sure is None
    return round(found.low, 3), is_range, page_span(*found), page_span(*found, digits=0)


def _branch(one: ScoredBranch) -> tuple[Any, ...]:
    scores = [(agent, _score(one.score_of(agent))) for agent in one.trials]
    points = leaf_points(one.branch.points)
    return one.scenario, one.branch.name, one.parent, one.branch.words, points, scores


def _tag_scores(tags: EveryTag) -> Iterator[tuple[Any, ...]]:
    for name, value, standings in tags.standings():
        yield name, value, [(a, _score(standings.overall(a))) for a in standings.scenarios]


def _passed_over(tags: EveryTag) -> Iterator[str]:
    """Yield the tags that were left out. It is a generator so that it runs after they are known."""
    yield from sorted(tags.passed_over)


class ShownPair(NamedTuple):
    """A comparison of two agents that the page can show."""

    pair: Pair
    among: int
    """The number of pairs that its p-value is corrected for."""
    is_listed: bool
    """True if `judge compare` lists this pair."""


def pairs_to_show(run: ScoredRun, comparison: Comparison) -> list[ShownPair]:
    """Return the pairs that `judge compare` prints, followed by the other pairs of agents."""
    shown = [ShownPair(pair, len(comparison.pairs), True) for pair in comparison.pairs]
    top = [row.agent for row in comparison.agents[:MOST_AGENTS_IN_ALL_PAIRS]]
    if comparison.baseline and any(comparison.baseline not in two for two in combinations(top, 2)):
        every = Comparison(run).pairs
        others = (pair for pair in every if comparison.baseline not in (pair.a, pair.b))
        shown += [ShownPair(pair, len(every), False) for pair in others]
    return shown


def pair_rows(pairs: list[ShownPair]) -> Iterator[Json]:
    """Yield each pair in both orders, so that the page can show either without computing it."""
    for number, (pair, among, is_listed) in enumerate(pairs):
        for side in (pair, turned_round(pair)):
            yield {name: value for name, value in vars(side).items() if name != "lifts"} | {
                "number": number,
                "is_turned": side is not pair,
                "is_listed": is_listed and side is pair,
                "among": among,
                "shown": {
                    "difference": page_span(side.difference_min, side.difference_max, signed=True),
                    "interval": why_no_interval(pair)
                    or page_span(side.ci_low, side.ci_high, signed=True),
                    "p": side.p_adjusted is not None and p_value(side.p_adjusted),
                },
            }


def lifts_of(pair: Pair) -> list[tuple[Any, ...]]:
    """Return a pair's difference on each scenario, from the largest gain to the largest loss."""
    ordered = sorted(pair.lifts, key=lambda lift: -lift.low - lift.high)
    return [(lift.scenario, *_lift(lift.low, lift.high)) for lift in ordered]


@lru_cache(maxsize=1024)
def _lift(low: float, high: float) -> tuple[float, float, str, str]:
    """Return a difference's two ends, its text, and its text with the agents swapped."""
    texts = page_span(low, high, signed=True), page_span(-high, -low, signed=True)
    return round(low, 3), round(high, 3), *texts


def criteria_compared(run: ScoredRun) -> Iterator[tuple[Any, ...]]:
    """Yield a row for each criterion of each scenario, which compares the agents on it.

    Agents with the same outcome form one group. A row holds the index of one verdict on the
    criterion, each agent's group number in leaderboard order, the change between every two groups,
    and True if all agents passed, False if all failed or otherwise None.
    """
    agents = [row.agent for row in run.standings.leaderboard]
    if len(agents) < 2:
        return
    starts: dict[str, list[tuple[SubmissionId, int]]] = defaultdict(list)
    start = 0
    for name, tally in run.tallies.items():
        starts[name.scenario].append((name, start))
        start += tally.verdicts
    for scenario in sorted(starts):
        numbers: dict[str, int] = {}
        by_agent: dict[str, list[Verdict]] = defaultdict(list)
        for name, start in starts[scenario]:
            for number, verdict in enumerate(run.log[name], start):
                numbers.setdefault(verdict.criterion, number)
                by_agent[name.agent].append(verdict)
        theirs = [outcomes(by_agent[agent]) for agent in agents]
        # An agent that was dropped before this scenario might have differed from the rest.
        everyone = (v for own in by_agent.values() for v in own if all(by_agent.values()))
        passed = {one.criterion: one.passed for one in unanimous(everyone)}
        for criterion, number in numbers.items():
            found = tuple(own.get((scenario, criterion)) for own in theirs)
            yield number, *_groups(found), passed.get(criterion)


@lru_cache(maxsize=1024)
def _groups(found: tuple[CriterionOutcome | None, ...]) -> tuple[list[int], list[list[Any]]]:
    groups = list(dict.fromkeys(found))
    grid = [[_change(after, before) for before in groups] for after in groups]
    return [groups.index(one) for one in found], grid


def _change(
    after: CriterionOutcome | None, before: CriterionOutcome | None
) -> tuple[str, str] | None:
    if not (change := change_between(after, before)):
        return None
    kind, points = change
    return kind, page_span(points, points)
