"""One POST through either SDK, with each failure classed."""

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

from judge.core.text import well_formed
from judge.llm.calls import Allowance, Fault, Reply

_NO_MONEY = re.compile(
    r"insufficient_quota|credit.balance|spend.limit|usage.limits?|billing_(error|not_active|hard)"
)
_TOO_LONG = re.compile(
    r"context.(length|size|window)|prompt is too long|request.too.large|too many (input )?tokens"
    r"|string_above_max_length|input token count.*exceeds|maximum model length"
)
_FILTERED = re.compile(r"content.(filter|policy|management)|moderation|invalid_prompt|flagged")
_BAD_IMAGE = re.compile(
    r"(invalid|unsupported|process|parse).{0,12}image|image.{0,30}(exceed|pars)"
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_ALLOWANCE_HEADERS = (
    ("requests", "x-ratelimit-{}-requests"),
    ("tokens", "x-ratelimit-{}-tokens"),
    ("requests", "anthropic-ratelimit-requests-{}"),
    ("tokens", "anthropic-ratelimit-tokens-{}"),
)
_NOT_RETRIED = {Fault.TRANSIENT: Fault.REJECTED, Fault.RATE_LIMITED: Fault.FATAL}

Parser = Callable[[dict[str, Any]], Reply]


async def post(
    sdk: Any, client: Any, path: str, body: dict[str, Any], parse: Parser, timeout: float
) -> Reply:
    """`client.post` skips the SDK's typed models, which cost more CPU than all the rest."""
    import httpx2

    try:
        async with asyncio.timeout(timeout):
            response = await client.post(path, cast_to=httpx2.Response, body=body)
    except sdk.APIStatusError as error:
        response = error.response
    except (TimeoutError, sdk.APIConnectionError) as error:
        return _no_response(error, client.base_url.netloc.decode(), timeout)
    try:
        answer = json.loads(response.content)
    except (ValueError, RecursionError):
        answer = response.text
    headers = dict(response.headers.items())
    reply = interpret(response.status_code, answer, parse)
    if reply.fault and headers.get("x-should-retry") == "false":
        reply = replace(reply, fault=_NOT_RETRIED.get(reply.fault, reply.fault))
    if reply.fault or any("ratelimit" in name for name in headers):
        return replace(reply, retry_after=_retry_after(headers), allowances=_allowances(headers))
    return reply


def _no_response(error: BaseException, host: str, timeout: float) -> Reply:
    """By its causes, since the SDKs' aiohttp transport calls a refused connection a timeout."""
    import aiohttp

    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    for cause in causes:
        if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return Reply(fault=Fault.UNREACHABLE, detail=f"no connection to {host}: {causes[-1]}")
    timed_out = any(isinstance(cause, TimeoutError) for cause in causes)
    detail = f"no answer in {timeout:g} s" if timed_out else f"{host} broke off: {causes[-1]}"
    return Reply(fault=Fault.TRANSIENT, detail=detail, may_be_billed=True)


def interpret(status: int, body: Any, parse: Parser) -> Reply:
    """Neither SDK checks a 200, which can hold an error, a web page or half an answer."""
    if isinstance(body, list) and body:  # Gemini's errors
        body = body[0]
    error = body.get("error") if isinstance(body, dict) else None
    if status == 200 and not error:
        try:
            return parse(body)
        except (LookupError, TypeError, AttributeError, ValueError):
            detail = f"HTTP 200 with no answer: {_brief(body)}"
            return Reply(fault=Fault.TRANSIENT, detail=detail, may_be_billed=True)
    message = error.get("message") if isinstance(error, dict) else error
    fault = _classify(status, str(error or body).lower())
    return Reply(fault=fault, detail=f"HTTP {status}: {_brief(message or body)}")


def _classify(status: int, text: str) -> Fault:
    if status == 402 or _NO_MONEY.search(text):
        return Fault.FATAL
    if status == 429:  # one call can be more than a whole minute's tokens
        return Fault.TOO_LONG if "request too large" in text else Fault.RATE_LIMITED
    if status == 413 or _TOO_LONG.search(text):
        return Fault.TOO_LONG
    if status in (200, 400, 403) and _FILTERED.search(text):
        return Fault.REFUSED
    if status == 400 and _BAD_IMAGE.search(text):
        return Fault.REJECTED
    return Fault.TRANSIENT if status < 300 or status in (408, 409) or status >= 500 else Fault.FATAL


def _brief(value: Any) -> str:
    return well_formed(" ".join(str(value)[:2000].split())[:500]) or "(empty)"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    milliseconds = _seconds(headers.get("retry-after-ms", ""))
    return _seconds(headers.get("retry-after", "")) if milliseconds is None else milliseconds / 1000


def _allowances(headers: Mapping[str, str]) -> dict[str, Allowance]:
    allowances = {}
    for kind, pattern in _ALLOWANCE_HEADERS:
        remaining, limit, reset = (
            headers.get(pattern.format(part), "") for part in ("remaining", "limit", "reset")
        )
        if remaining.isdecimal() and (seconds := _seconds(reset)) is not None:
            allowances[kind] = Allowance(
                limit=float(limit) if limit.isdecimal() else math.inf,
                remaining=float(remaining),
                reset_seconds=seconds,
            )
    return allowances


def _seconds(text: str) -> float | None:
    """From a number, a duration such as `6m0s`, or a time in RFC 3339 or HTTP form."""
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if re.fullmatch(r"(\d+(\.\d+)?(ms|s|m|h|d))+", text):
        return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+)([a-z]+)", text))
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            return max(0.0, parse(text).timestamp() - time.time())
        except (ValueError, OverflowError):
            continue
    return None
