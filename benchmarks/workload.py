"""A seeded synthetic run in judge's layout, and a reader of it for the other tools."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

AGENTS = 4
CRITERIA = 11
FINDINGS = 11
REPORT_BYTES = 8192
CONCURRENCY = 64
MODEL = "gpt-6-luna"

_VOCABULARY = """
    the a of to in and that with for when after before each every service request queue worker
    retry timeout payment ledger index cache replica schema column migration deploy rollback alert
    metric latency budget customer order invoice batch job lock thread fails returns writes reads
    drops holds exceeds blocks records checks slow stale missing duplicate partial nightly unsafe
"""
_WORDS = _VOCABULARY.split()


class Submission(NamedTuple):
    report: Path
    task: Path
    criteria: list[dict]


def make_run(folder: Path, submissions: int, criteria: int = CRITERIA) -> Path:
    """Write `folder`/rubrics and `folder`/run, and return the latter. No two reports are alike."""
    rng, run = random.Random(0), folder / "run"
    for number in range(submissions):
        index, agent = divmod(number, AGENTS)
        scenario = f"scenario-{index:05}"
        if agent == 0:
            rubric = folder / "rubrics" / scenario
            _write(rubric / "task.md", f"Review the system in report.md. {_sentence(rng, 30)}\n")
            _write(rubric / "criteria.json", json.dumps(_checklist(rng, criteria), indent=2))
        _write(run / f"agent-{agent}" / scenario / "report.md", _report(rng, number))
    return run


def read_run(run: Path) -> Iterator[Submission]:
    for rubric in sorted((run.parent / "rubrics").iterdir()):
        criteria = json.loads((rubric / "criteria.json").read_text())["checklist"]
        for report in sorted(run.glob(f"agent-*/{rubric.name}/report.md")):
            yield Submission(report, rubric / "task.md", criteria)


def _checklist(rng: random.Random, criteria: int) -> dict:
    checklist = [
        {
            "name": f"point-{number}",
            "description": f"The report explains this: {_sentence(rng, 14)}",
            "max_score": rng.randint(5, 15),
        }
        for number in range(1, criteria + 1)
    ]
    return {"type": "weighted_checklist", "checklist": checklist}


def _report(rng: random.Random, number: int) -> str:
    text = f"# Review {number}\n"
    for finding in range(1, FINDINGS + 1):
        text += f"\n## Part {finding}\n\nFinding {finding}: {_sentence(rng, 9)}\n\n"
        while len(text) < REPORT_BYTES * finding // FINDINGS:
            text += _sentence(rng, rng.randint(8, 20)) + rng.choice("   \n")
        text = text[:-1] + "\n"
    return text[: REPORT_BYTES - 1] + "\n"


def _sentence(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(_WORDS, k=words)).capitalize() + "."


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
