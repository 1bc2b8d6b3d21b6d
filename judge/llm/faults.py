"""What an answer means, if it is not a reply.

An error's wording only chooses how to try again. One that is not understood fails its own call,
and `engine/live.py` finds out whether it would fail every call.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from judge.core.text import well_formed
from judge.llm.calls import Fault, Reply

MOST_CHARACTERS_READ = 2_000

_NO_MONEY = re.compile(r"insufficient_quota|credit_balance|(spend|usage)_limit|billing_")
_TOO_LONG = re.compile(
    r"context.(length|size|window)|(prompt|input) is too long|request.too.large"
    r"|too many (input )?tokens|string_above_max_length|input token count.*exceeds"
    r"|maximum model length"
)
_CUT_OFF = re.compile(r"max.{0,15}tokens.{0,30}reached")
_FILTERED = re.compile(r"content.(filter|policy|management)|moderation|invalid_prompt|flagged")
# By the field of our request that an error names.
_ADVICE = {
    r"response.?format|json.?schema|output_config\.format|structured.output": (
        "If the server takes no JSON schema, set `structured_output: false` in the config."
    ),
    r"cache_control|prompt_cache": "Set `cache_markers: false` in the config.",
    r"effort": "Change `effort`, or leave it out.",
    r"temperature": "Leave out `temperature`.",
    r"max_(completion_)?tokens": "Try a lower `max_output_tokens` in the config.",
    r"image": "If the model takes no images, set `images: false` in the config.",
}

Parser = Callable[[dict[str, Any]], Reply]


def interpret(status: int, body: Any, parse: Parser) -> Reply:
    """Neither SDK checks a 200, which can hold an error, a web page or half an answer."""
    if isinstance(body, list) and body:  # Gemini's errors
        body = body[0]
    error = body.get("error") if isinstance(body, dict) else None
    if status != 200 or error:
        return failure(status, error or body)
    try:
        return parse(body)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        detail = f"HTTP 200 with no answer: {brief(body)}"
        return Reply(fault=Fault.TRANSIENT, detail=detail, may_be_billed=True)


def failure(status: int, error: Any) -> Reply:
    fields = error if isinstance(error, dict) else {}
    message = brief(fields.get("message") or error)
    # Not the whole error, which can repeat the model's text, and so the agent's.
    codes = " ".join(brief(fields.get(name, "")) for name in ("code", "type", "details")).lower()
    words = f"{codes} {brief(fields.get('param', ''))} {message}".lower()
    if status == 200:
        status = _status_within(codes)
    reply = Reply(fault=_classify(status, codes, words), detail=f"HTTP {status}: {message}")
    if reply.fault is Fault.TOO_LONG and status >= 500:  # the server does not blame the call
        return replace(reply, crowded=True)
    if reply.fault is not Fault.REJECTED:
        return reply
    attempt = fields.get("failed_generation")  # Groq answers 400 to its own model's bad JSON
    if _CUT_OFF.search(f"{words} {brief(attempt)}".lower()):
        return replace(reply, fault=Fault.CUT_OFF)
    if attempt is not None:
        return replace(reply, fault=Fault.INVALID, text=str(attempt))
    advice = (advice for field, advice in _ADVICE.items() if re.search(field, words))
    return replace(reply, advice=next(advice, ""))


def _status_within(codes: str) -> int:
    """A gateway that has begun its 200 gives the real status in the body."""
    if status := re.match(r"[45]\d\d\b", codes):
        return int(status[0])
    return 429 if "rate_limit" in codes else 200


def _classify(status: int, codes: str, words: str) -> Fault:
    if status == 401 or _NO_MONEY.search(codes):  # about the account, whatever was asked
        return Fault.FATAL
    if status == 429:  # one call can be more than a whole minute's tokens
        return Fault.TOO_LONG if "request too large" in words else Fault.RATE_LIMITED
    if status == 413 or _TOO_LONG.search(words):
        return Fault.TOO_LONG
    if status in (200, 400, 403) and _FILTERED.search(words):
        return Fault.REFUSED
    if status < 300 or status in (408, 409) or status >= 500:
        return Fault.TRANSIENT
    return Fault.REJECTED


def brief(value: Any) -> str:
    return well_formed(" ".join(str(value)[:MOST_CHARACTERS_READ].split())[:500]) or "(empty)"
