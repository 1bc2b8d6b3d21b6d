"""The CPU to score a ten-line change to a repository of 10,000 files, by checks alone.

Usage: python -m benchmarks.repository. It needs git, and prints seconds of CPU.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import judge

FOLDERS, FILES_PER_FOLDER, LINES_PER_FILE = 500, 20, 100
REPEATS = 3
RUBRIC = [
    {
        "name": "Deletes no test",
        "check": {"type": "changed", "files": "tests/", "how": "deleted", "negate": True},
    },
    {"name": "Adds ten lines", "check": {"type": "count", "pattern": "=", "min": 10, "max": 10}},
]


def measure(scratch: Path) -> dict[str, float]:
    base, work, patch = scratch / "base", scratch / "work", scratch / "changes.patch"
    _write_files(base)
    shutil.copytree(base, work)
    for command in ("init", "add .", "commit -m start", "gc"):
        _git(work, command)
    with (work / "src/1/0.py").open("a") as file:
        file.writelines(f"added_{number} = {number}\n" for number in range(10))
    patch.write_bytes(_git(work, "diff"))
    with judge.Judge("openai", cache=False) as scorer:

        def score(output: Path, start: Path | str) -> None:
            assert scorer.score(output, RUBRIC, base=start).score == 100

        return {
            "reading every file": _seconds(partial(_read_all, base)),
            "against a commit": _seconds(partial(score, work, "HEAD")),
            "against a folder": _seconds(partial(score, work, base)),
            "as a patch to a folder": _seconds(partial(score, patch, base)),
        }


def _write_files(root: Path) -> None:
    for number in range(FOLDERS):
        folder = root / ("src" if number % 5 else "tests") / str(number)
        folder.mkdir(parents=True)
        for name in range(FILES_PER_FOLDER):
            lines = (f"value_{number}_{name}_{n} = compute({n})\n" for n in range(LINES_PER_FILE))
            (folder / f"{name}.py").write_text("".join(lines))


def _git(folder: Path, command: str) -> bytes:
    settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    ran = subprocess.run(
        ["git", *settings, *command.split()], cwd=folder, check=True, capture_output=True
    )
    return ran.stdout


def _read_all(root: Path) -> None:
    for folder, _, names in os.walk(root):
        for name in names:
            Path(folder, name).read_bytes()


def _seconds(work: Callable[[], None]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return median(times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder))))
