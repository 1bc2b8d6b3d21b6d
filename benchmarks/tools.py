"""The tools under test. Each prints, last, a JSON object whose `verdicts` are counts by status."""

import sys
from dataclasses import dataclass

from benchmarks.workload import CONCURRENCY


@dataclass(frozen=True)
class Tool:
    name: str
    arguments: str
    """For Python, with {run}, {url} and {cache} to fill in."""
    python: str = sys.executable

    @property
    def has_cache(self) -> bool:
        return "{cache}" in self.arguments

    def command(self, **values: object) -> list[str]:
        return [self.python, *(word.format(**values) for word in self.arguments.split())]


JUDGE = Tool(
    "judge",
    "-m judge batch {run} --model openai --base-url {url} --cache-dir {cache} "
    f"--concurrency {CONCURRENCY} --json",
)
BARE = Tool("bare loop", "-m benchmarks.bare_loop {run}")
