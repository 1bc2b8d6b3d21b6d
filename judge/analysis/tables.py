"""Scores by submission, by scenario and by agent."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from judge.analysis.intervals import interval
from judge.core.scoring import score
from judge.core.verdict import Verdict

DECIMALS = 9
_RANGE = ["score_min", "score_max"]


def by_submission(verdicts: Iterable[Verdict]) -> pd.DataFrame:
    """`verdicts` must keep each submission's together."""
    rows = []
    for name, own in groupby(verdicts, lambda verdict: verdict.submission):
        found = score(own)
        rows.append((*name, *(found[:2] if found else (math.nan, math.nan))))
    table = pd.DataFrame(rows, columns=["agent", "scenario", "trial", *_RANGE])
    return _with_score(table.astype(dict.fromkeys(_RANGE, float)))


def by_scenario(submissions: pd.DataFrame) -> pd.DataFrame:
    return _with_score(submissions.groupby(["agent", "scenario"], as_index=False)[_RANGE].mean())


def by_agent(scenarios: pd.DataFrame) -> pd.DataFrame:
    """The leaderboard, ranked by what each agent is sure to have earned."""
    rows = []
    for agent, own in scenarios.groupby("agent"):
        lows, highs = (own[column].dropna() for column in _RANGE)
        low, high = interval(lows.tolist(), highs.tolist()) or (math.nan, math.nan)
        rows.append((agent, lows.mean(), highs.mean(), low, high, len(lows)))
    table = pd.DataFrame(rows, columns=["agent", *_RANGE, "ci_low", "ci_high", "scenarios"])
    table[["ci_low", "ci_high"]] = table[["ci_low", "ci_high"]].clip(0, 100)
    order = [*_RANGE, "agent"]
    return _with_score(table).sort_values(order, ascending=[False, False, True], ignore_index=True)


def by_category(verdicts: Sequence[Verdict]) -> pd.DataFrame:
    """Each category scored as if it were the whole rubric."""
    rows = []
    in_order = sorted((v for v in verdicts if v.category), key=lambda verdict: verdict.category)
    for category, own in groupby(in_order, lambda verdict: verdict.category):
        means = by_scenario(by_submission(own)).groupby("agent")[_RANGE].mean().dropna()
        rows += [(category, *row) for row in means.itertuples()]
    table = pd.DataFrame(rows, columns=["category", "agent", *_RANGE])
    return _with_score(table.astype(dict.fromkeys(_RANGE, float)))


def trial_spread(submissions: pd.DataFrame) -> dict[str, float]:
    """Each agent's standard deviation between trials, pooled over scenarios; resolved ones only."""
    variances = submissions.groupby(["agent", "scenario"])["score"].var().dropna()
    return {str(agent): v**0.5 for agent, v in variances.groupby("agent").mean().items()}


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, with None for NaN."""
    return [
        {str(name): None if pd.isna(value) else value for name, value in row.items()}
        for row in table.to_dict("records")
    ]


def _with_score(table: pd.DataFrame) -> pd.DataFrame:
    table = table.round(DECIMALS)
    resolved = table["score_min"].where(table["score_min"] == table["score_max"])
    table.insert(list(table.columns).index("score_min"), "score", resolved)
    return table
