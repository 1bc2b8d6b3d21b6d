"""The baseline: `AsyncOpenAI.create` on the default transport, with prompts the size of judge's.

Usage: python -m benchmarks.bare_loop RUN, with OPENAI_BASE_URL set.
"""

import asyncio
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from openai import AsyncOpenAI

from benchmarks.workload import CONCURRENCY, MODEL, read_run


def _object(**properties: dict) -> dict:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


_TEXT = {"type": "string"}
_SCHEMA = _object(
    evidence={"type": "array", "items": _object(file=_TEXT, quote=_TEXT)},
    explanation=_TEXT,
    verdict={**_TEXT, "enum": ["pass", "partial", "fail", "not_applicable", "cannot_assess"]},
)
FORMAT = {
    "type": "json_schema",
    "json_schema": {"name": "verdict", "strict": True, "schema": _SCHEMA},
}


def prompts_for(run: Path) -> Iterator[list[dict]]:
    system = (Path(__file__).resolve().parents[1] / "prompts/judge-instructions.md").read_text()
    for report, task, criteria in read_run(run):
        files = f"# The agent's task\n{task.read_text()}\n# Files\n{report.read_text()}\n"
        for criterion in criteria:
            user = f"{files}# Criterion: {criterion['name']}\n{criterion['description']}"
            yield [{"role": "system", "content": system}, {"role": "user", "content": user}]


async def main(run: Path) -> None:
    prompts, verdicts = prompts_for(run), []

    async def work(client: AsyncOpenAI) -> None:
        for messages in prompts:
            reply = await client.chat.completions.create(
                model=MODEL, messages=messages, response_format=FORMAT
            )
            verdicts.append(json.loads(reply.choices[0].message.content)["verdict"])

    async with AsyncOpenAI() as client:
        await asyncio.gather(*(work(client) for _ in range(CONCURRENCY)))
    print(json.dumps({"verdicts": {"scored": len(verdicts)}}))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
