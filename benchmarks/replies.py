"""What the simulated model says, in the shape that each tool's schema asks for."""

import json
import zlib

from benchmarks.prompt_cache import tokens
from benchmarks.workload import FINDINGS

_EXPLANATION = "The report's finding on this point was compared with what the criterion asks for."


def completion(body: dict, prompt: str, read: int, written: int) -> dict:
    fields = body["response_format"]["json_schema"]["schema"]["properties"]
    text = json.dumps(_ruling(fields, prompt))
    message = {"role": "assistant", "content": text, "refusal": None}
    return {
        "id": "chatcmpl-benchmark",
        "object": "chat.completion",
        "created": 0,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": tokens(prompt),
            "completion_tokens": tokens(text),
            "total_tokens": tokens(prompt) + tokens(text),
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        },
    }


def _ruling(fields: dict, prompt: str) -> dict:
    """The same for the same prompt; three in four pass."""
    chance = zlib.crc32(prompt.encode())
    met = chance % 4 > 0
    if "score" in fields:  # harbor-rewardkit
        return {"score": "yes" if met else "no", "reasoning": _EXPLANATION}
    if "criterion_status" in fields:  # autorubric
        return {"criterion_status": "MET" if met else "UNMET", "explanation": _EXPLANATION}
    start = prompt.index(f"Finding {chance % FINDINGS + 1}: ")
    return {
        "evidence": [{"file": "report.md", "quote": prompt[start : prompt.index("\n", start)]}],
        "explanation": _EXPLANATION,
        "verdict": "pass" if met else "fail",
    }
