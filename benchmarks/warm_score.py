"""The CPU of one `Judge.score` of ten criteria, beside that of its ten calls alone.

Usage: python -m benchmarks.warm_score, with OPENAI_BASE_URL set. It prints milliseconds.
"""

import asyncio
import json
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import median

from openai import AsyncOpenAI, DefaultAioHttpClient

import judge
from benchmarks.bare_loop import FORMAT, prompts_for
from benchmarks.workload import MODEL, make_run, read_run

CRITERIA = 10
SCORES = 120
WARM_UP = 20


async def measure(scratch: Path) -> dict[str, float]:
    run = make_run(scratch, SCORES, CRITERIA)
    prompts, times = prompts_for(run), defaultdict(list)
    cached = judge.Judge("openai", cache_dir=scratch / "cache")
    uncached = judge.Judge("openai", cache=False)
    # The transport that judge uses, which is the cheaper of the SDK's two.
    async with AsyncOpenAI(http_client=DefaultAioHttpClient()) as client, cached, uncached:
        create = client.chat.completions.create
        for report, task, criteria in read_run(run):
            text, asked, calls = (
                report.read_text(),
                task.read_text(),
                list(islice(prompts, CRITERIA)),
            )
            start = time.process_time()
            await asyncio.gather(
                *(create(model=MODEL, messages=call, response_format=FORMAT) for call in calls)
            )
            times["calls"].append(time.process_time() - start)
            for name, scorer in (("score", cached), ("uncached", uncached)):
                start = time.process_time()
                graded = scorer.score(text, criteria, task=asked)
                times[name].append(time.process_time() - start)
                assert graded.score is not None
        assert cached.calls.sent == uncached.calls.sent == SCORES * CRITERIA
    return {name: 1000 * median(seconds[WARM_UP:]) for name, seconds in times.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(asyncio.run(measure(Path(folder)))))
