"""Send one POST through either SDK, and turn the response or the failure into a `Reply`."""

import asyncio
import json
import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic_core import to_json

from judge.core.text import well_formed
from judge.llm import one_token
from judge.llm.calls import Fault, Reply, ReportedLimit
from judge.llm.models import Model
from judge.llm.sent_keys import without_keys

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LIMIT_HEADERS = (
    ("requests", "x-ratelimit-{}-requests"),
    ("tokens", "x-ratelimit-{}-tokens"),
    ("requests", "anthropic-ratelimit-requests-{}"),
    ("tokens", "anthropic-ratelimit-tokens-{}"),
)

MOST_CHARACTERS_READ = 2_000

_NO_MONEY = re.compile(r"insufficient_quota|credit_balance|(spend|usage)_limit|billing_")
_TOO_LONG = re.compile(
    r"context.(length|size|window)|(prompt|input) is too long|request.too.large"
    r"|too many (input )?tokens|string_above_max_length|input token count.*exceeds"
    r"|maximum model length"
)
_CUT_OFF = re.compile(r"max.{0,15}tokens.{0,30}reached")
_FILTERED = re.compile(r"content.(filter|policy|management)|moderation|invalid_prompt|flagged")
# What to tell the user, by the field of our request that an error names.
_ADVICE = {
    r"response.?format|json.?schema|output_config\.format|structured.output": (
        "If the server takes no JSON schema, set `structured_output: false` in the config."
    ),
    r"cache_control|prompt_cache": "Set `cache_markers: false` in the config.",
    r"logprobs": one_token.IF_REJECTED,
    r"effort": "Change `effort`, or leave it out.",
    r"temperature": "Leave out `temperature`.",
    r"max_(completion_)?tokens": "Try a lower `max_output_tokens` in the config.",
    r"image": "If the model takes no images, set `images: false` in the config.",
}

Parser = Callable[[dict[str, Any]], Reply]


async def post(
    sdk: Any, client: Any, model: Model, url: str, body: dict[str, Any], parse: Parser
) -> Reply:
    """Send a request's body, and return the reply that `parse` reads from the response.

    It bypasses the SDK's typed models and its encoder, which cost more CPU than all the rest.
    """
    import httpx2

    try:
        sent = {"body": body} if model.traits.client_edits_body else {"content": to_json(body)}
        async with asyncio.timeout(model.timeout):
            response = await client.post(url, cast_to=httpx2.Response, **sent)
    except sdk.APIStatusError as error:
        response = error.response
    except (TimeoutError, sdk.APIConnectionError) as error:
        return _no_response(error, client.base_url.netloc.decode(), model.timeout)
    except Exception as error:  # such as a cloud's library, when a login has expired
        return Reply(fault=Fault.REJECTED, detail=f"The call could not be made: {brief(error)}")
    return read_response(
        response.status_code, dict(response.headers.items()), response.content, parse
    )


def read_response(status: int, headers: Mapping[str, str], content: bytes, parse: Parser) -> Reply:
    """Turn an HTTP response into a reply, with what its headers say about limits and retries."""
    try:
        answer = json.loads(content)
    except (ValueError, RecursionError):
        answer = content.decode(errors="replace")
    reply = interpret(status, answer, parse)
    if not reply.fault and not any("ratelimit" in name for name in headers):
        return reply
    fault, retry_after = reply.fault, _retry_after(headers)
    if headers.get("x-should-retry") == "false":
        fault = Fault.REJECTED if fault in (Fault.TRANSIENT, Fault.RATE_LIMITED) else fault
    elif fault is Fault.REJECTED and retry_after is not None:  # the server invites a retry
        fault = Fault.TRANSIENT
    return replace(
        reply, fault=fault, retry_after=retry_after, reported_limits=_reported_limits(headers)
    )


def _no_response(error: BaseException, host: str, timeout: float) -> Reply:
    """Return the failed reply for a call that got no response.

    The fault is chosen from the error's causes, since the SDKs' aiohttp transport reports a refused
    connection as a timeout.
    """
    import aiohttp

    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    for cause in causes:
        if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return Reply(
                fault=Fault.UNREACHABLE, detail=f"no connection to {host}: {brief(causes[-1])}"
            )
    timed_out = any(isinstance(cause, TimeoutError) for cause in causes)
    detail = (
        f"no answer in {timeout:g} s" if timed_out else f"{host} broke off: {brief(causes[-1])}"
    )
    return Reply(fault=Fault.TRANSIENT, detail=detail, may_be_billed=True)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    milliseconds = _seconds(headers.get("retry-after-ms", ""))
    return _seconds(headers.get("retry-after", "")) if milliseconds is None else milliseconds / 1000


def _reported_limits(headers: Mapping[str, str]) -> dict[str, ReportedLimit]:
    limits = {}
    for kind, pattern in _LIMIT_HEADERS:
        remaining, limit, reset = (
            headers.get(pattern.format(part), "") for part in ("remaining", "limit", "reset")
        )
        if remaining.isdecimal() and (seconds := _seconds(reset)) is not None:
            limits[kind] = ReportedLimit(
                limit=float(limit) if limit.isdecimal() else math.inf,
                remaining=float(remaining),
                reset_seconds=seconds,
            )
    return limits


def _seconds(text: str) -> float | None:
    """Read seconds from a number, a duration such as `6m0s`, or an RFC 3339 or HTTP time."""
    if len(text) > 64:
        return None
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if re.fullmatch(r"(\d+(\.\d+)?(ms|s|m|h|d))+", text):
        return sum(
            float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+)(ms|s|m|h|d)", text)
        )
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            return max(0.0, parse(text).timestamp() - time.time())
        except (ValueError, OverflowError, OSError):
            continue
    return None


def interpret(status: int, body: Any, parse: Parser) -> Reply:
    """Turn a status and a decoded body into a reply.

    A 200 can hold an error, a web page or half an answer, and neither SDK checks for that.
    """
    if isinstance(body, list) and body:  # Gemini's errors
        body = body[0]
    error = body.get("error") if isinstance(body, dict) else None
    if status != 200 or error:
        return failure(status, error or body)
    try:
        reply = parse(body)
        text = without_keys(reply.text)
        return reply if text == reply.text else replace(reply, text=text)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        detail = f"HTTP 200 with no answer: {brief(body)}"
        return Reply(fault=Fault.TRANSIENT, detail=detail, may_be_billed=True)


def failure(status: int, error: Any) -> Reply:
    """Turn a provider's error into a reply with the right fault, and advice where there is any."""
    fields = error if isinstance(error, dict) else {}
    message = brief(fields.get("message") or error)
    # Only some fields are searched, since the whole error can repeat the agent's own words.
    codes = " ".join(brief(fields.get(name, "")) for name in ("code", "type", "details")).lower()
    words = f"{codes} {brief(fields.get('param', ''))} {message}".lower()
    if status == 200:
        status = _status_within(codes)
    reply = Reply(fault=_classify(status, codes, words), detail=f"HTTP {status}: {message}")
    # A 5xx means that the server does not blame the call, so others may have filled the window.
    if reply.fault is Fault.TOO_LONG and status >= 500:
        return replace(reply, crowded=True)
    if reply.fault is not Fault.REJECTED:
        return reply
    attempt = fields.get("failed_generation")  # Groq answers 400 to its own model's bad JSON
    if _CUT_OFF.search(f"{words} {brief(attempt)}".lower()):
        return replace(reply, fault=Fault.CUT_OFF)
    if attempt is not None:
        return replace(reply, fault=Fault.INVALID, text=without_keys(str(attempt)))
    advice = (advice for field, advice in _ADVICE.items() if re.search(field, words))
    return replace(reply, advice=next(advice, ""))


def _status_within(codes: str) -> int:
    """Find the real status in an error's codes, where a gateway puts it after sending a 200."""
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
    """Return a value as one short line of valid text for a message, with API keys masked."""
    text = without_keys(str(value))  # mask first, as truncating could leave half of a key
    return well_formed(" ".join(text[:MOST_CHARACTERS_READ].split())[:500]) or "(empty)"
