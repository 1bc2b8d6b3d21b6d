"""autorubric, with its stock prompt and retries, and its reply cache on, as judge's is.

Usage: python -m benchmarks.autorubric_driver RUN CACHE, with OPENAI_BASE_URL set.
"""

import asyncio
import json
import sys
from pathlib import Path

from autorubric import LLMConfig, Rubric
from autorubric.graders import CriterionGrader

from benchmarks.workload import CONCURRENCY, CRITERIA, MODEL, Submission, read_run


async def _grade(grader: CriterionGrader, submission: Submission) -> int:
    report, task, criteria = submission
    rubric = Rubric.from_dict(
        [
            {"name": c["name"], "requirement": c["description"], "weight": c["max_score"]}
            for c in criteria
        ]
    )
    result = await rubric.grade(report.read_text(), grader, query=task.read_text())
    return sum(item.error is None for item in result.report or [])


async def main(run: Path, cache: Path) -> None:
    config = LLMConfig(
        model=f"openai/{MODEL}",
        max_parallel_requests=CONCURRENCY,
        cache_enabled=True,
        cache_dir=cache,
    )
    grader, submissions = CriterionGrader(judge_model_config=config), read_run(run)

    async def work() -> int:
        return sum([await _grade(grader, submission) for submission in submissions])

    # Enough open submissions to fill its slots; opening them all would inflate its memory.
    counts = await asyncio.gather(*(work() for _ in range(2 * CONCURRENCY // CRITERIA)))
    print(json.dumps({"verdicts": {"scored": sum(counts)}}))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2])))
