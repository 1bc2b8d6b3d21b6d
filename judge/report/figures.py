"""Format numbers in the same way for every report."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from judge.core.scoring import Metric, deciding, is_unmet
from judge.core.text import duration, plural, short_name, some_of
from judge.core.verdict import Verdict
from judge.results.compare.comparison import Comparison
from judge.results.effort import Effort
from judge.results.samples import sample_size
from judge.results.summary import AgentScore, Executed, PassK, Summary

NOTHING = "-"
PASS_K_COLUMNS = ["Agent", "k", "pass@k", "pass^k"]
PASS_K_MEANING = "pass@k: at least one of k trials passes. pass^k: all k of them pass."


def span(low: float | None, high: float | None, *, signed: bool = False, digits: int = 1) -> str:
    """Format a range as `low to high`, or as one number if its ends are equal."""
    if low is None or high is None:
        return NOTHING
    sign = "+" if signed else ""
    ends = [f"{x:{sign}.{digits}f}" if round(x, digits) else f"{0:.{digits}f}" for x in (low, high)]
    return ends[0] if abs(high - low) < 1e-6 else " to ".join(ends)


def page_span(
    low: float | None, high: float | None, *, signed: bool = False, digits: int = 1
) -> str:
    """Format a range like `span`, with a true minus sign for the web page."""
    text = span(low, high, signed=signed, digits=digits)
    return "\N{EN DASH}" if text == NOTHING else text.replace("-", "\N{MINUS SIGN}")


def page_points(verdict: Verdict, points: float) -> str:
    """Format a number of points like `points_of`, with a true minus sign for the web page."""
    return points_of(verdict, points).replace("-", "\N{MINUS SIGN}")


def leaf_points(points: float) -> str:
    """Format a share of a tree's 100 points, to three significant figures."""
    return f"{float(f'{points:.3g}') + 0:g}"


def points_of(verdict: Verdict, points: float) -> str:
    """Format a number of points on a verdict's criterion.

    A share of a tree's points or of a level's is rounded to three significant figures. Any other
    number is shown as the rubric wrote it.
    """
    is_share = verdict.branches or (
        verdict.levels and abs(points) < min(100, abs(verdict.max_score))
    )
    return leaf_points(points) if is_share else f"{points + 0:g}"


def title_of(verdict: Verdict) -> str:
    """Return a criterion's short name, or the start of its description if its name is a hash."""
    is_id = re.fullmatch(r"(?i)[\da-f-]{16,}", verdict.criterion)
    return short_name((is_id and verdict.description) or verdict.criterion)


def outcome_of_fault(verdict: Verdict) -> str:
    """Say how the work did on a negated criterion, where a verdict of `pass` is the bad outcome."""
    return {1.0: "avoided", 0.0: "not avoided"}.get(verdict.success, "partly avoided")


def passing_in_words(verdicts: Sequence[Verdict], metric: Metric) -> str:
    """Say whether a submission passed and why. Return "" if the run does not measure passing."""
    if metric == "score" and verdicts[0].required is None:
        return ""
    kind = "" if verdicts[0].required is None else "required "
    if not (required := deciding(verdicts)):
        return f"Neither passed nor failed: no {kind}criterion applies."
    of_all = plural(len(required), f"{kind}criterion", f"{kind}criteria")
    if unmet := sum(map(is_unmet, required)):
        return f"Not passed: it falls short on {unmet:,} of {of_all}."
    if unresolved := sum(verdict.unresolved for verdict in required):
        return f"Passing is open: no verdict counts yet on {unresolved:,} of {of_all}."
    return f"Passed, on {of_all}."


def measure_of(metric: Metric) -> str:
    """Return the heading for the figures of a metric."""
    return "Pass rate" if metric == "pass_rate" else "Score"


def pass_k_rows(rows: Sequence[PassK]) -> Iterator[list[str]]:
    """Yield the cells for `PASS_K_COLUMNS`, for a few values of k and each agent's largest."""
    largest = {row.agent: row.k for row in rows}
    for row in rows:
        if row.k in (1, 2, 3, 4, 5, 10, 100, largest[row.agent]):
            once = span(row.pass_at_k_min, row.pass_at_k_max)
            yield [row.agent, str(row.k), once, span(row.pass_hat_k_min, row.pass_hat_k_max)]


def share(part: float) -> str:
    """Format a fraction as a percentage, never rounding a small one down to 0%."""
    return "<1%" if 0 < part < 0.01 else f"{part:.0%}"


def dollars(amount: float | None) -> str:
    """Format a cost, with four decimals if it is under ten cents."""
    if amount is None:
        return "unknown"
    if amount == 0:
        return "$0"
    return f"${amount:,.2f}" if amount >= 0.1 else f"${max(amount, 0.0001):.4f}"


def p_value(p: float | None) -> str:
    """Format a p-value to three decimals."""
    return NOTHING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def optional_columns(
    agents: Sequence[AgentScore], efforts: Mapping[str, Effort], metric: Metric
) -> dict[str, dict[str, str]]:
    """Return the leaderboard's columns that only some runs have, as {heading: {agent: cell}}."""
    columns = {}
    if metric == "score" and any(row.pass_rate_min is not None for row in agents):
        columns["Pass rate"] = {a.agent: span(a.pass_rate_min, a.pass_rate_max) for a in agents}
    if any(row.not_applicable_share for row in agents):
        columns["Points not applicable"] = {
            row.agent: share(row.not_applicable_share) for row in agents
        }
    return columns | effort_columns(efforts)


def effort_columns(efforts: Mapping[str, Effort]) -> dict[str, dict[str, str]]:
    """Return the leaderboard's columns on crashes, time and cost, as {heading: {agent: cell}}.

    A column that has nothing to show is left out.
    """
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for agent, effort in efforts.items():
        columns["Crashed"][agent] = f"{effort.crashed:,}"
        columns["Timed out"][agent] = f"{effort.timed_out:,}"
        columns["Mean time"][agent] = elapsed(effort.seconds)
        if effort.tokens is not None:
            columns["Mean tokens"][agent] = f"{effort.tokens:,.0f}"
        if effort.cost_usd is not None:
            columns["Mean cost"][agent] = dollars(effort.cost_usd)
    if not any(effort.crashed for effort in efforts.values()):
        columns.pop("Crashed", None)
    if not any(effort.timed_out for effort in efforts.values()):
        columns.pop("Timed out", None)
    return dict(columns)


def elapsed(seconds: float) -> str:
    """Format a duration, with tenths of a second if it is short."""
    return f"{seconds:.1f} s" if seconds < 10 else duration(seconds)


def how_it_ended(execution: Executed) -> str:
    """Describe in one sentence how an agent's run ended, and what it cost."""
    words = [f"{execution.state.replace('_', ' ')} after {elapsed(execution.seconds)}"]
    if execution.exit_code is not None:
        words.append(f"exit code {execution.exit_code}")
    if execution.input_tokens is not None and execution.output_tokens is not None:
        words.append(f"{execution.input_tokens:,} tokens in and {execution.output_tokens:,} out")
    if execution.cost_usd is not None:
        words.append(dollars(execution.cost_usd))
    return f"The agent {', '.join(words)}."


def on_a_sample(comparison: Comparison) -> str:
    """Return a heading suffix that says which agents were only sampled, or "" if none were."""
    agents = [row.agent for row in comparison.agents]
    if not (sampled := list(filter(comparison.is_sampled, agents))):
        return ""
    return ", on a random sample" + ("" if sampled == agents else f" for {some_of(sampled, 3)}")


def estimate_title(estimate: Comparison) -> str:
    """Return the heading of the scores on the scenarios that a stopped run had completed."""
    assert estimate.sample is not None
    complete, of = estimate.sample.scenarios, plural(estimate.sample.of, "scenario")
    return f"Estimate from a random sample: {complete:,} of {of} complete"


def spending(summary: Summary) -> list[tuple[str, str]]:
    """Return (heading, text) pairs that name the judge and give its calls and cost."""
    calls, saved = summary.calls, summary.saved
    cost = dollars(summary.cost_usd)
    if summary.cost_usd is None:
        cost += " (no price or token count for this model; see `prices` in the config)"
    elif (lost := summary.unmetered) and lost.most_usd:
        cost = (
            f"{cost} to {dollars(summary.cost_usd + lost.most_usd)}, since "
            f"{plural(lost.calls, 'call')} that timed out or broke off may be billed"
        )
    savings = [
        f"{dollars(amount)} by {means}"
        for amount, means in (
            (saved.reuse_usd, "reusing replies"),
            (saved.prompt_cache_usd, "the prompt cache"),
        )
        if amount > 0
    ]
    limited = f" ({calls.rate_limited:,} rate-limited)" if calls.rate_limited else ""
    lines = [
        ("Judge", summary.judge),
        (
            "Calls",
            f"{calls.sent:,} sent{limited}, {calls.cached:,} cached, {calls.replayed:,} replayed",
        ),
        ("Cost", cost + (f"; saved {' and '.join(savings)}" if savings else "")),
    ]
    if summary.sample and summary.is_sample:
        lines.insert(0, ("Sample", f"{sample_size(summary)}, seed {summary.sample.seed}"))
    if escalation := summary.escalation:
        went = f"{plural(escalation.verdicts, 'verdict')} in {plural(escalation.calls, 'call')}"
        lines.append(("Escalated", f"{went}, for {dollars(escalation.cost_usd)}"))
    return lines
