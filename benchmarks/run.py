"""Measure judge's speed and cost beside a bare SDK loop and two peers, against a loopback server.

The Markdown table goes to standard output, and a line for each run to standard error.
The exit status is 1 if a run was not valid; a missed target shows only in the table.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.machine import describe
from benchmarks.peers import install_peers
from benchmarks.process import BenchmarkError
from benchmarks.rows import Row, Rows
from benchmarks.server import serving
from benchmarks.workload import CONCURRENCY, CRITERIA

_ALONE = {"scale", "score", "repository", "help"}  # rows with no peer


def main() -> None:
    flags = _flags()
    names = [name for name in Rows.NAMES if name in flags.only]
    peers = [] if flags.no_peers or set(names) <= _ALONE else install_peers()
    notes = [
        f"{flags.submissions * CRITERIA:,} verdicts on {flags.submissions:,} submissions of 8 KB, "
        f"at concurrency {CONCURRENCY}; median of {flags.repeats}",
        *describe(peers),
    ]
    rows: list[Row] = []
    try:
        with tempfile.TemporaryDirectory(prefix="judge-bench-") as scratch, serving() as server:
            bench = Bench(Path(scratch), server)
            rows.extend(Rows(bench, peers, flags.submissions, flags.repeats, names))
    except BenchmarkError as error:
        sys.exit(f"The benchmark stopped: {error}")
    finally:
        if rows:  # keep what was measured before a failure or Ctrl-C
            print(_line(map(str.capitalize, Row._fields)), _line(["---"] * len(rows[0])), sep="\n")
            print(*map(_line, rows), "", *(f"- {note}" for note in notes), sep="\n")


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    add, names = parser.add_argument, Rows.NAMES
    add("--only", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names))
    add("--no-peers", action="store_true", help="run only judge and the bare loop")
    add("--repeats", type=_positive, default=3, metavar="N", help="default: 3")
    add("--submissions", type=_positive, default=180, metavar="N", help="the targets assume 180")
    return parser.parse_args()


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
