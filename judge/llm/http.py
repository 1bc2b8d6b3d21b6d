"""One POST through either SDK, with each failure classed."""

import asyncio
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic_core import to_json

from judge.llm.calls import Allowance, Fault, Reply
from judge.llm.faults import Parser, brief, interpret
from judge.llm.models import Model

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_ALLOWANCE_HEADERS = (
    ("requests", "x-ratelimit-{}-requests"),
    ("tokens", "x-ratelimit-{}-tokens"),
    ("requests", "anthropic-ratelimit-requests-{}"),
    ("tokens", "anthropic-ratelimit-tokens-{}"),
)


async def post(
    sdk: Any, client: Any, model: Model, url: str, body: dict[str, Any], parse: Parser
) -> Reply:
    """It skips the SDK's typed models and its encoder, which cost more CPU than all the rest."""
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
    elif fault is Fault.REJECTED and retry_after is not None:  # it says when to come back
        fault = Fault.TRANSIENT
    return replace(reply, fault=fault, retry_after=retry_after, allowances=_allowances(headers))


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
    detail = (
        f"no answer in {timeout:g} s" if timed_out else f"{host} broke off: {brief(causes[-1])}"
    )
    return Reply(fault=Fault.TRANSIENT, detail=detail, may_be_billed=True)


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
