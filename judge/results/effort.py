"""Sum up the time, tokens, cost and failures of the attempts that `judge run` made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean

from judge.core.text import plural
from judge.results.summary import Executed


@dataclass(frozen=True, kw_only=True)
class Effort:
    """Counts of one agent's attempts, with their mean time, tokens and cost where known."""

    attempts: int
    crashed: int
    timed_out: int
    seconds: float
    tokens: float | None
    cost_usd: float | None


def effort_by_agent(executions: Iterable[Executed]) -> dict[str, Effort]:
    """Sum up the attempts of each agent."""
    by_agent = defaultdict(list)
    for execution in executions:
        by_agent[execution.agent].append(execution)
    return {agent: _effort(own) for agent, own in by_agent.items()}


def about_failed_attempts(efforts: dict[str, Effort]) -> Iterator[str]:
    """Yield a warning for each agent whose attempts crashed or timed out."""
    for agent, effort in efforts.items():
        counts = {"crashed": effort.crashed, "timed out": effort.timed_out}
        if failures := [f"{count:,} {what}" for what, count in counts.items() if count]:
            yield (
                f"Of {plural(effort.attempts, 'attempt')} by {agent}, {' and '.join(failures)}. "
                "What they left is judged."
            )


def _effort(own: list[Executed]) -> Effort:
    counted = [one for one in own if (one.input_tokens, one.output_tokens) != (None, None)]
    tokens = [(one.input_tokens or 0) + (one.output_tokens or 0) for one in counted]
    costs = [one.cost_usd for one in own if one.cost_usd is not None]
    return Effort(
        attempts=len(own),
        crashed=sum(one.state == "crashed" for one in own),
        timed_out=sum(one.state == "timed_out" for one in own),
        seconds=fmean(one.seconds for one in own),
        tokens=fmean(tokens) if tokens else None,
        cost_usd=fmean(costs) if costs else None,
    )
