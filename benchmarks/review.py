"""How long review takes to save a label, on 20,000 verdicts: python -m benchmarks.review"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from urllib.request import ProxyHandler, Request, build_opener

import judge
from benchmarks.workload import make_run

SUBMISSIONS = 1_820  # with 11 criteria each
SAVES = 100
PAUSES = (0.3, 0.3, 0.3, 2.05)  # in the last, the result files start to be written
NAMES = ("agent", "scenario", "trial", "criterion", "hash")

_open = build_opener(ProxyHandler({})).open


def measure(run: Path, verdicts: list[dict], labelled: int) -> list[float]:
    """Milliseconds from sending an answer to its reply, asking for the progress as a page does."""
    with (run / "_labels.csv").open("w", newline="") as file:
        rows = csv.DictWriter(file, [*NAMES, "verdict", "queue"])
        rows.writeheader()
        rows.writerows(v | {"verdict": "fail", "queue": "random"} for v in verdicts[:labelled])
    command = [sys.executable, "-m", "judge", "review", str(run), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            origin, _, token = server.stdout.readline().partition("#")[0].partition("/?")
            revision = json.load(_open(f"{origin}/data?{token}"))["review"]["revision"]
            times = []
            for number, verdict in enumerate(verdicts[-SAVES:]):
                body = json.dumps(verdict | {"verdict": "fail", "queue": "random"}).encode()
                start = time.perf_counter()
                headers = {"Content-Type": "application/json"}
                json.load(_open(Request(f"{origin}/label?{token}", body, headers)))
                times.append(1000 * (time.perf_counter() - start))
                changes = json.load(_open(f"{origin}/changes?{token}&since={revision}"))
                revision = changes["revision"]
                time.sleep(PAUSES[number % len(PAUSES)])
            return times
        finally:
            server.terminate()


def scored_run(folder: Path) -> Path:
    """By checks, which is quick. A save costs the same whoever gave the verdicts."""
    run = make_run(folder, SUBMISSIONS)
    for path in folder.glob("rubrics/*/criteria.json"):
        rubric = json.loads(path.read_text())
        for number, criterion in enumerate(rubric["checklist"], 1):
            criterion["check"] = {"type": "contains", "text": f"Finding {number}:"}
        path.write_text(json.dumps(rubric))
    judge.batch(run, model="openai", offline=True, cache_dir=folder / "cache")
    return run


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = scored_run(Path(scratch))
        with (run / "_judge/verdicts.jsonl").open() as file:
            verdicts = [{name: row[name] for name in NAMES} for row in map(json.loads, file)]
        random.Random(0).shuffle(verdicts)
        for labelled in (0, 5_000):
            times = measure(run, verdicts, labelled)
            print(
                f"{len(verdicts):,} verdicts, {labelled:,} labelled: "
                f"median {median(times):.0f} ms, "
                f"95th percentile {quantiles(times, n=20)[-1]:.0f} ms, most {max(times):.0f} ms; "
                f"load average {os.getloadavg()[0]:.1f}"
            )


if __name__ == "__main__":
    main()
