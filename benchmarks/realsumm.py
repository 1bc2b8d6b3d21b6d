"""Build a run from a clone of neulab/REALSumm: python -m benchmarks.realsumm CLONE OUT

REALSumm is by Bhandari, Gour, Ashfaq, Liu and Neubig (EMNLP 2020), under CC-BY-4.0. Its crowd
workers said of each fact in an article's reference summary whether a system's summary holds it.
"""

import argparse
import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

RATINGS = "human_annotations/SCUs_and_annotations/SCU_rating_results_{kind}_systems/{name}.csv"
SYSTEMS = {
    "abs-banditsumm": "banditsumm_out",
    "abs-bottom-up": "bottom_up_out_Batch_crowd_3",
    "abs-presumm-abs": "presumm_out_abs_Batch_crowd_3",
    "abs-presumm-trans-abs": "presumm_out_trans_abs_Batch_crowd_3",
    "abs-t5-11B": "t5_out_11B_Batch_crowd_3",
    "abs-t5-large": "t5_out_large_Batch_crowd_3",
    "abs-unilm-v2": "unilm_out_v2_Batch_crowd_3",
    "ext-heter-graph": "heter_graph_out",
    "ext-pnbert-bert-lstm-pn-rl": "pnbert_out_bert_lstm_pn_rl",
    "ext-pnbert-bert-tf-sl": "pnbert_out_bert_tf_sl",
}
_ARTICLE_NUMBERS = """
    19 1017 1173 1492 1573 1944 2292 2748 3172 3621 3906 4303 4637 5025 5099 5243 5257 5334 5420
    5524 5576 5635 6048 6329 6714 6774 6976 7174 7535 7584 7670 7823 8001 8306 8334 8613 8997 9221
    9393 9555 9605 9781 10231 10368 10542 10586 10680 10824 11264 11351
"""
ARTICLES = {f"cnndm{number}" for number in _ARTICLE_NUMBERS.split()}
MOST_FACTS = 16
CONTEXT = "A summary of a news article. Each criterion is one fact from the reference summary."

Votes = dict[str, dict[tuple[str, str], list[bool]]]
"""By scenario, then by fact and system."""


def build(clone: Path, out: Path) -> None:
    votes: Votes = defaultdict(lambda: defaultdict(list))
    for system, name in SYSTEMS.items():
        with (clone / RATINGS.format(kind=system[:3], name=name)).open(encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["Input.eventId"] in ARTICLES]
        for row in rows:  # each is one worker's answers
            scenario = f"article-{row['Input.eventId']}"
            _write(out / "run" / system / f"{scenario}.txt", row["Input.summary_text"].strip())
            for number in range(1, MOST_FACTS + 1):
                if (fact := row[f"Input.statement_{number}"].strip()) not in ("", "BLANK"):
                    votes[scenario][fact, system].append(row[f"Answer.S{number}Answer"] == "p")

    labels = []
    for scenario, own in votes.items():
        facts = sorted({fact for fact, _ in own})
        names = {fact: f"fact-{number}" for number, fact in enumerate(facts, 1)}
        _write(out / "rubrics" / f"{scenario}.json", json.dumps(_rubric(names), indent=2))
        for (fact, system), cast in own.items():
            if 2 * sum(cast) != len(cast):  # a tie is no label
                verdict = "pass" if 2 * sum(cast) > len(cast) else "fail"
                labels.append([system, scenario, names[fact], verdict, sum(cast), len(cast)])
    with (out / "human-labels.csv").open("w", encoding="utf-8", newline="") as file:
        headings = ["agent", "scenario", "criterion", "verdict", "yes_votes", "votes"]
        csv.writer(file, lineterminator="\n").writerows([headings, *sorted(labels)])
    print(f"{len(labels):,} labels on {len(votes)} articles, in {out}")


def _rubric(names: dict[str, str]) -> dict[str, object]:
    checklist = [
        {"name": name, "description": f"The summary states or implies: {fact}", "max_score": 1}
        for fact, name in names.items()
    ]
    return {"context": CONTEXT, "checklist": checklist}


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    try:
        build(arguments.clone, arguments.out)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}. Give a clone of neulab/REALSumm.")
