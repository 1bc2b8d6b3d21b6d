"""Put a tool through a workload, and check that it did all of it."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.process import BenchmarkError, Finished, environment, measure
from benchmarks.server import Options, Server, Stats
from benchmarks.tools import Tool
from benchmarks.workload import CRITERIA, make_run

_NO_DELAY = Options()


@dataclass(frozen=True)
class Work:
    run: Path
    verdicts: int


@dataclass(frozen=True)
class Sample:
    process: Finished
    server: Stats
    lost: int
    """Verdicts that the tool gave up on, which only a rate limit excuses."""


class Bench:
    def __init__(self, scratch: Path, server: Server) -> None:
        self._scratch, self._server = scratch, server
        self._env = environment(scratch, server.url)

    def work(self, submissions: int, criteria: int = CRITERIA) -> Work:
        folder = self._scratch / f"{submissions}x{criteria}"
        if not folder.exists():
            make_run(folder, submissions, criteria)
        return Work(folder / "run", submissions * criteria)

    def warm_up(self, tool: Tool) -> None:
        """Get its bytecode written. The server stands as its proxy, to catch any download."""
        origin = self._server.origin
        proxy = {"http_proxy": origin, "https_proxy": origin, "no_proxy": "127.0.0.1"}
        if self.cold(tool, self.work(8), env=proxy).server.strays:
            raise BenchmarkError(f"{tool.name} asked for something other than a completion.")

    def cold(
        self, tool: Tool, work: Work, options: Options = _NO_DELAY, env: dict | None = None
    ) -> Sample:
        for folder in (self._scratch / "cache", work.run / "_judge"):
            shutil.rmtree(folder, ignore_errors=True)
        return self._sample(tool, work, options, work.verdicts, env or {})

    def cached(self, tool: Tool, work: Work) -> Sample:
        """Straight after `cold`."""
        return self._sample(tool, work, _NO_DELAY, 0, {})

    def python(self, *arguments: str) -> Finished:
        return measure([sys.executable, *arguments], self._scratch, self._env)

    def script(self, module: str) -> str:
        """What a benchmark that times itself prints."""
        self._server.reset(_NO_DELAY)
        return self.python("-m", module).stdout

    def _sample(self, tool: Tool, work: Work, options: Options, calls: int, env: dict) -> Sample:
        self._server.reset(options)
        command = tool.command(run=work.run, url=self._server.url, cache=self._scratch / "cache")
        process = measure(command, self._scratch, self._env | env, check=not options.limit)
        stats, judged = self._server.stats(), _judged(process.stdout)
        lost = work.verdicts - judged
        print(
            f"{tool.name}: {judged:,} verdicts, {stats.answered:,} calls, {stats.refused:,} 429s, "
            f"{process.cpu:.2f} s CPU, {process.wall:.2f} s, {process.megabytes:.0f} MB",
            file=sys.stderr,
        )
        if (lost or stats.answered != calls) and not (options.limit and lost):
            raise BenchmarkError(
                f"{tool.name} should have given {work.verdicts:,} verdicts in {calls:,} calls, "
                f"but gave {judged:,} in {stats.answered:,}.\n{process.stderr[-2000:]}"
            )
        return Sample(process, stats, lost)


def _judged(stdout: str) -> int:
    # litellm prints its own notices to standard output, ahead of the result.
    _, brace, rest = f"\n{stdout}".rpartition("\n{")
    counts = json.loads("{" + rest)["verdicts"] if brace else {}
    return counts.get("scored", 0)
