"""Find the tokens and dollars that an agent's log says it spent."""

import math
from collections.abc import Iterable
from typing import Any

from judge.core.transcript import Spending
from judge.formats.records import Record, field, mapping, parse_records, string

# Anthropic counts cached tokens separately from `input_tokens`, while OpenAI includes them.
_ANTHROPIC_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_CLAUDE_CODE_INPUT = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")


def spending_in(log: str) -> Spending:
    """Return the last usage total in the log, or else the sum of the usage of each model reply."""
    total: Spending | None = None
    replies: dict[str, Spending] = {}  # by id, since a reply is repeated for each of its parts
    for record in map(mapping, parse_records(log.removeprefix("\ufeff"))):
        total = _total_in(record) or total
        if usage := mapping(field(record, "message", "usage")):
            replies[string(record, "message", "id")] = _counted([usage], _ANTHROPIC_INPUT)
        elif reply := field(record, "tool_call_metadata", "model_response"):
            usage = mapping(field(reply, "usage"))
            replies[string(reply, "id")] = _counted([usage], ["prompt_tokens"], "completion_tokens")
    return total or _counted([reply.model_dump() for reply in replies.values()], ["input_tokens"])


def _total_in(record: Record) -> Spending | None:
    usage = mapping(record.get("usage"))
    if record.get("type") == "result" and usage:  # Claude Code
        cost = record.get("total_cost_usd")
        if by_model := mapping(record.get("modelUsage")):  # this includes sub-agents' usage
            models = [mapping(one) for one in by_model.values()]
            return _counted(models, _CLAUDE_CODE_INPUT, "outputTokens", cost)
        return _counted([usage], _ANTHROPIC_INPUT, cost=cost)
    if record.get("type") == "turn.completed" and usage:  # codex exec
        return _counted([usage], ["input_tokens"])
    if usage := mapping(field(record, "payload", "info", "total_token_usage")):  # Codex
        return _counted([usage], ["input_tokens"])
    if usage := mapping(record.get("final_metrics")):  # ATIF
        cost = usage.get("total_cost_usd")
        return _counted([usage], ["total_prompt_tokens"], "total_completion_tokens", cost)
    if usage := mapping(field(record, "info", "model_stats")):  # SWE-agent
        return _counted([usage], ["tokens_sent"], "tokens_received", usage.get("instance_cost"))
    if metrics := mapping(record.get("llm_metrics")):  # OpenHands
        usage = mapping(metrics.get("accumulated_token_usage"))
        cost = metrics.get("accumulated_cost")
        return _counted([usage], ["prompt_tokens"], "completion_tokens", cost)
    return None


def _counted(
    usages: list[Record], inputs: Iterable[str], output: str = "output_tokens", cost: Any = None
) -> Spending:
    return Spending(
        input_tokens=_sum(usage.get(key) for key in inputs for usage in usages),
        output_tokens=_sum(usage.get(output) for usage in usages),
        cost_usd=cost if _is_amount(cost) else None,
    )


def _sum(values: Iterable[Any]) -> int | None:
    amounts = list(filter(_is_amount, values))
    return math.floor(sum(amounts)) if amounts else None


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 1e15
