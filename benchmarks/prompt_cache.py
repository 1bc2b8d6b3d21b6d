"""A provider's prompt cache, simulated. A call with no explicit breakpoint is billed uncached."""

import hashlib
import json

MINIMUM_TOKENS = 1024
READ_PRICE = 0.1
WRITE_PRICE = 1.25


def parts(body: dict) -> list[dict]:
    """The prompt's parts in order, starting with the reply's schema, which is billed as input."""
    found = [{"text": json.dumps(body.get("response_format"))}]
    for message in body["messages"]:
        content = message["content"]
        found += [{"text": content}] if isinstance(content, str) else content
    return found


def tokens(text: str) -> int:
    return len(text) // 4


class PromptCache:
    def __init__(self) -> None:
        self._readable_at: dict[bytes, float] = {}

    def use(self, body: dict, now: float, response_at: float) -> tuple[int, int]:
        """Tokens read and written. A prefix is readable once its first response has begun."""
        prompt = parts(body)
        ends = [i + 1 for i, part in enumerate(prompt) if "prompt_cache_breakpoint" in part]
        prefix = "".join(part["text"] for part in prompt[: max(ends, default=0)])
        if tokens(prefix) < MINIMUM_TOKENS:
            return 0, 0
        scope = f"{body['model']} {body.get('prompt_cache_key')} "
        key = hashlib.sha256((scope + prefix).encode()).digest()
        if key in self._readable_at and self._readable_at[key] <= now:
            return tokens(prefix), 0
        self._readable_at.setdefault(key, response_at)
        return 0, tokens(prefix)
