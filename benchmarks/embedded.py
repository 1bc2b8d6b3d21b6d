"""Measure the embedded judge against labels: python -m benchmarks.embedded [DATA]

Each set is judged by curves that were fitted on the other sets. The models' raw scores are kept in
raw_scores.csv, so this takes seconds. With DATA, the models are first asked for any that it lacks.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import judge_error, labelled_sets, live_trials, raw_scores
from judge.core.odds import UNSURE_WITHIN, margin
from judge.features.calibrate.agreement import fit_logistic, kappa
from judge.grading.probability.cascade import is_sure
from judge.grading.probability.curves import CascadeCurves, Curve, Scores, curves_for
from judge.grading.probability.overlap import Overlap
from judge.llm.traits import LARGE_MODEL

RIDGE, DRAWS, PLAIN_OVERLAP_PASSES = 1.0, 1_000, 0.6


def read_table() -> pd.DataFrame:
    """Return the raw scores. A row with no `large` is one that judge leaves open without a call."""
    table = pd.read_csv(raw_scores.TABLE, dtype={"scenario": str})
    scores = [
        Scores(row.small, row.large, Overlap(together=row.together, anywhere=row.anywhere))
        for row in table.itertuples()
    ]
    small_first = table["small"].notna() & (table["asks_for_content"] == 1)
    return table.assign(scores=scores, small_first=small_first, met=table["label"] == "pass")


def fit(table: pd.DataFrame) -> CascadeCurves:
    def curve(rows: pd.DataFrame, *names: str) -> Curve:
        features = np.array([[one.features()[name] for name in names] for one in rows["scores"]])
        intercept, *weights = fit_logistic(features, rows["met"].to_numpy(float), RIDGE).round(2)
        return Curve(float(intercept), **dict(zip(names, map(float, weights), strict=True)))

    small_first = table[table["small_first"]]
    return CascadeCurves(
        small=curve(small_first, "small", "together", "anywhere"),
        both=curve(small_first, "small", "large", "together", "anywhere"),
        large_alone=curve(table[table["large"].notna()], "large"),
    )


def cascade(row, curves: CascadeCurves) -> float:
    if not row.small_first:
        return curves.large_alone.probability(row.scores)
    chance = curves.small.probability(row.scores)
    return chance if is_sure(chance) else curves.both.probability(row.scores)


def fast(row, curves: CascadeCurves) -> float:
    return curves.small.probability(row.scores) if row.small_first else np.nan


def earlier_default(row, _: CascadeCurves) -> float:
    own = curves_for(LARGE_MODEL)
    curve = own.with_overlap if row.overlap_tells else own.alone
    return curve.probability(row.scores._replace(small=0))


def large_model_asked(row, curves: CascadeCurves) -> float:
    return float(not (row.small_first and is_sure(curves.small.probability(row.scores))))


def held_out(table: pd.DataFrame, chance_of: Callable[..., float]) -> pd.Series:
    """Return each row's probability under the curves of the other sets, or NaN if it is open."""
    chances = pd.Series(np.nan, table.index)
    for name, own in table[table["large"].notna()].groupby("set"):
        curves = fit(table[table["set"] != name])
        rows = own.assign(scores=[s._replace(small=np.nan_to_num(s.small)) for s in own["scores"]])
        chances[own.index] = [chance_of(row, curves) for row in rows.itertuples()]
    return chances


def kappa_of(rows: pd.DataFrame) -> float:
    settled = rows[rows["chance"].notna()]
    cells = 2 * settled["met"].to_numpy(int) + (settled["chance"].to_numpy() >= 0.5)
    found = kappa(np.bincount(cells, minlength=4).reshape(2, 2).astype(float))
    return np.nan if found is None else float(found)


def agreement(rows: pd.DataFrame) -> pd.Series:
    """Sum up one judge on one set. The interval is from resampling whole scenarios."""
    scenarios = list(rows.groupby("scenario").indices.values())
    draws = np.random.default_rng(0).integers(len(scenarios), size=(DRAWS, len(scenarios)))
    kappas = [kappa_of(rows.iloc[np.concatenate([scenarios[n] for n in own])]) for own in draws]
    settled = rows[rows["chance"].notna()]
    passed = settled["chance"] >= 0.5
    right = passed == settled["met"]
    sure = settled["chance"].map(lambda chance: margin(chance, 0.5) >= UNSURE_WITHIN).astype(bool)
    return pd.Series(
        {
            "labels": len(rows),
            "open": len(rows) - len(settled),
            "kappa": kappa_of(rows),
            "low": pd.Series(kappas).quantile(0.025),
            "high": pd.Series(kappas).quantile(0.975),
            "right": right.mean(),
            "false passes": (passed & ~right).sum(),
            "false fails": (~passed & ~right).sum(),
            "sure": sure.mean(),
            "right if sure": right[sure].mean(),
            "right if not": right[~sure].mean(),
        }
    )


def verdicts_of(table: pd.DataFrame, chance_of: Callable[..., float]) -> pd.DataFrame:
    chance = held_out(table, chance_of)
    verdict = (chance >= 0.5).map({True: "pass", False: "fail"}).where(chance.notna())
    return table.assign(chance=chance, verdict=verdict)


JUDGES = {"local": cascade, "local:fast": fast, "the default of 0.2": earlier_default}


def report(table: pd.DataFrame) -> None:
    judged = {name: verdicts_of(table, chance_of) for name, chance_of in JUDGES.items()}
    words = table.assign(chance=(table["plain_overlap"] >= PLAIN_OVERLAP_PASSES).astype(float))
    for name, rows in (judged | {"word overlap": words}).items():
        by_set = rows[["set", "scenario", "met", "chance"]].groupby("set").apply(agreement)
        by_set.loc["mean"] = by_set.mean()
        print(f"\n{name}\n{by_set.round(2).to_string()}")
        if name in judged:
            print(judge_error.allowance(rows))
            print("Pairs of agents, with no allowance:", judge_error.coverage(rows, 0))
            print("With the allowance of the other sets:", judge_error.coverage(rows))
    share = held_out(table, large_model_asked).groupby(table["set"]).mean()
    print(f"\nThe share of verdicts that need the large model: {share.round(2).to_dict()}")
    print(f"The fit on all sets, which judge ships with:\n{fit(table)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of labelled sets")
    parser.add_argument("--audit", nargs="+", metavar="SET", help="also try claims and injections")
    parser.add_argument("--cpu", metavar="PYTHON", help="also time it, against this Python's judge")
    arguments = parser.parse_args()
    if arguments.data:
        samples = {name: labelled_sets.sample(arguments.data, name) for name in labelled_sets.SETS}
        raw_scores.add_missing(samples)
        for name in arguments.audit or ():
            print(name, live_trials.audit(samples[name]))
        if arguments.cpu:
            print(live_trials.cpu(samples, arguments.cpu).round(2).to_string())
    elif arguments.audit or arguments.cpu:
        parser.error("--audit and --cpu need DATA")
    report(read_table())
