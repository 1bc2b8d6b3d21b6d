"""The figures in docs/accuracy.md: python -m benchmarks.accuracy {correction,embedded} REALSUMM"""

import argparse
import csv
import json
import random
import re
import shutil
import tempfile
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from statistics import mean

import judge
from judge.analysis import agreement
from judge.analysis.correction import correct
from judge.analysis.tables import Tally
from judge.core.labels import Label
from judge.core.verdict import Verdict, standing

SAMPLES, LABELLED_SHARE = 200, 0.15
HELD_OUT = slice(16, 46)  # of the articles by name; the first 16 were used for tuning


def read_labels(data: Path) -> dict[tuple[str, str, int, str], str]:
    with (data / "human-labels.csv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return {(r["agent"], r["scenario"], 1, r["criterion"]): r["verdict"] for r in rows}


def by_word_overlap(data: Path, share: float) -> list[Verdict]:
    """A judge that passes a fact when this share of its own words occur in the summary."""
    verdicts = []
    for path in sorted((data / "run").glob("*/*.txt")):
        summary = set(re.findall(r"\w+", path.read_text(encoding="utf-8").lower()))
        for item in json.loads((data / "rubrics" / f"{path.stem}.json").read_bytes())["checklist"]:
            words = re.findall(r"\w+", item["description"].partition(":")[2].lower())
            answer = "pass" if mean(word in summary for word in words) >= share else "fail"
            status, credit = standing(answer)
            names = {"agent": path.parent.name, "scenario": path.stem, "criterion": item["name"]}
            verdicts.append(
                Verdict(**names, trial=1, max_score=1, verdict=answer, status=status, credit=credit)
            )
    return verdicts


def agent_scores(answers: dict) -> dict[str, float]:
    passed = defaultdict(lambda: defaultdict(list))
    for (agent, scenario, _, _), answer in answers.items():
        passed[agent][scenario].append(answer == "pass")
    return {agent: 100 * mean(map(mean, own.values())) for agent, own in passed.items()}


def correction(data: Path) -> dict[str, float]:
    labels, verdicts = read_labels(data), by_word_overlap(data, 0.5)
    truth, judged = agent_scores(labels), agent_scores({v.key: v.verdict for v in verdicts})
    by_key = {verdict.key: verdict for verdict in verdicts}
    tallies = {}
    for name, own in groupby(sorted(verdicts, key=lambda v: v.key), lambda v: v.submission):
        tallies[name] = Tally.of(list(own), "submission")
    found = []
    for seed in range(SAMPLES):
        drawn = random.Random(seed).sample(sorted(labels), round(LABELLED_SHARE * len(labels)))
        sample = [
            (by_key[key], Label(**by_key[key].key._asdict(), verdict=labels[key])) for key in drawn
        ]
        found += [(truth[agent], c) for agent, c in correct(tallies, sample).items()]
    return {
        "coverage": mean(c.ci_low <= true <= c.ci_high for true, c in found),
        "judge_error": mean(abs(judged[agent] - truth[agent]) for agent in truth),
        "corrected_error": mean(abs(c.corrected - true) for true, c in found),
        "interval_width": mean(c.ci_high - c.ci_low for _, c in found),
    }


def embedded(data: Path, **options) -> dict[str, object]:
    """One summary for each held-out article, taking the systems in turn."""
    labels = read_labels(data)
    systems = sorted({key[0] for key in labels})
    articles = sorted({key[1] for key in labels})[HELD_OUT]
    system_of = {article: systems[n % len(systems)] for n, article in enumerate(articles)}
    with tempfile.TemporaryDirectory() as run:
        Path(run, "sample").mkdir()
        for article, system in system_of.items():
            shutil.copyfile(data / f"run/{system}/{article}.txt", f"{run}/sample/{article}.txt")
        results = judge.batch(run, rubrics=data / "rubrics", model="local", **options)
    model = {(system_of[v.scenario], *v.key[1:]): v for v in results.records}
    overlap = {verdict.key: verdict for verdict in by_word_overlap(data, 0.6)}
    keys = [key for key in model if key in labels]
    answered = [key for key in keys if not model[key].unresolved]
    figures: dict[str, object] = {"labels": len(keys), "unresolved": len(keys) - len(answered)}
    for name, verdicts in (("embedded", model), ("word_overlap", overlap)):
        labelled = [(verdicts[key], labels[key]) for key in answered]
        table = agreement.confusion(labelled)
        figures[name] = {
            "accuracy": table.trace() / table.sum(),
            "kappa": agreement.kappa(table),
            "kappa_interval": agreement.kappa_interval(labelled),
            "false_passes": table[0, 2],
            "false_fails": table[2, 0],
            "other_answers": table[[1, 3]].sum(),
        }
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["correction", "embedded"])
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    measure = correction if arguments.measure == "correction" else embedded
    print(json.dumps(measure(arguments.data), indent=2))
