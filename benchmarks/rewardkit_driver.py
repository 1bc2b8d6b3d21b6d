"""harbor-rewardkit, one call per criterion, with its stock prompt and retries. It has no cache.

Usage: python -m benchmarks.rewardkit_driver RUN, with OPENAI_BASE_URL set.
"""

import asyncio
import json
import sys
from pathlib import Path

from rewardkit import Criterion, LLMJudge, Reward

from benchmarks.workload import CONCURRENCY, CRITERIA, MODEL, Submission, read_run


async def _grade(submission: Submission) -> int:
    report, task, criteria = submission
    reward = Reward(
        criteria=[Criterion(name=c["name"], description=c["description"]) for c in criteria],
        weights=[c["max_score"] for c in criteria],
        judge=LLMJudge(model=f"openai/{MODEL}", mode="individual", files=(str(task), str(report))),
    )
    try:
        return sum(score.error is None for score in await reward.arun())
    except RuntimeError as error:  # one call out of retries loses the whole submission
        print(error, file=sys.stderr)
        return 0


async def main(run: Path) -> None:
    submissions = read_run(run)

    async def work() -> int:
        return sum([await _grade(submission) for submission in submissions])

    # It sends all of a submission's criteria at once, so 6 x 11 calls is the nearest to 64.
    counts = await asyncio.gather(*(work() for _ in range(round(CONCURRENCY / CRITERIA))))
    print(json.dumps({"verdicts": {"scored": sum(counts)}}))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
