"""A large run, and Ray beside a single process: python -m benchmarks.scale {large,ray}"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import Bench, Sample
from benchmarks.server import serving
from benchmarks.tools import JUDGE

LARGE, FOR_RAY = 18_184, 900  # submissions, with 11 criteria each
ON_RAY = replace(JUDGE, name="judge on Ray", arguments=JUDGE.arguments + " --via ray")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["large", "ray"])
    measure = parser.parse_args().measure
    with tempfile.TemporaryDirectory() as scratch, serving() as server:
        bench = Bench(Path(scratch), server)
        bench.warm_up(JUDGE)
        work = bench.work(LARGE if measure == "large" else FOR_RAY)
        _print("one process", bench.cold(JUDGE, work))
        if measure == "ray":
            _print("on Ray", bench.cold(ON_RAY, work))
            return
        _print("from the cache", bench.cached(JUDGE, work))
        for path in (*Path(scratch, "cache").glob("*.db"), *(work.run / "_judge").iterdir()):
            print(f"{path.name}: {path.stat().st_size / 1e6:.0f} MB")


def _print(name: str, sample: Sample) -> None:
    process, calls = sample.process, sample.server
    print(
        f"{name}: {process.wall:.1f} s, {process.cpu:.1f} s of CPU, {process.megabytes:.0f} MB; "
        f"{calls.answered:,} calls in {calls.span:.1f} s"
    )


if __name__ == "__main__":
    main()
