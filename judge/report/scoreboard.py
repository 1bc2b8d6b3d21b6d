"""Print what `judge batch` shows: the leaderboard, the scores by scenario, and the cost."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich.text import Text

from judge.core.estimate import Estimate
from judge.core.scoring import Metric, Range
from judge.core.text import duration, plural
from judge.report.figures import (
    NOTHING,
    PASS_K_COLUMNS,
    PASS_K_MEANING,
    dollars,
    estimate_title,
    measure_of,
    on_a_sample,
    optional_columns,
    pass_k_rows,
    span,
    spending,
)
from judge.report.terminal import Screen, side_by_side
from judge.results.compare.comparison import Comparison
from judge.results.compare.pairs import Pair
from judge.results.effort import Effort
from judge.results.run_results import Results
from judge.results.summary import AgentScore, PassK

MOST_SCENARIOS = 50
MOST_SENTENCES = 6


def print_results(screen: Screen, results: Results) -> None:
    """Print the summary of a finished run."""
    summary, comparison = results.summary, results.comparison()
    print_leaderboard(screen, comparison, results.effort)
    print_pass_k(screen, summary.pass_k)
    by_agent = results.scored.standings.scenarios
    scores = {row.agent: by_agent[row.agent] for row in summary.agents}
    if estimate := results.estimate:
        print_early_estimate(screen, estimate, MOST_SENTENCES)
        complete = set(estimate.chosen_scenarios)
        scores = {a: {s: own[s] for s in complete & own.keys()} for a, own in scores.items()}
    else:
        _print_sentences(screen, comparison.pairs, MOST_SENTENCES)
    print_grid(screen, "scenario", scores)
    screen.say()
    _print_facts(screen, [*spending(results.summary), ("Results", str(results.folder))])
    print_caveat(screen, results)


def print_early_estimate(screen: Screen, estimate: Comparison, most: int | None = None) -> None:
    """Print the scores and the pairs on the scenarios that a stopped run had completed."""
    screen.heading(estimate_title(estimate))
    _print_scores(screen, estimate.agents, estimate.metric, None)
    _print_sentences(screen, estimate.pairs, most)


def _print_sentences(screen: Screen, pairs: list[Pair], most: int | None) -> None:
    screen.say()
    for pair in pairs[:most]:
        screen.say((pair.sentence, "bold" if pair.significant else ""))
    if most and len(pairs) > most:
        screen.say((f"`judge compare` gives all {len(pairs):,} pairs.", "dim"))


def print_leaderboard(
    screen: Screen, comparison: Comparison, efforts: Mapping[str, Effort] | None = None
) -> None:
    """Print each agent's score and interval, and its time and cost where they are known."""
    screen.heading(f"Leaderboard{on_a_sample(comparison)}")
    _print_scores(screen, comparison.agents, comparison.metric, efforts)


def _print_scores(
    screen: Screen, agents: list[AgentScore], metric: Metric, efforts: Mapping[str, Effort] | None
) -> None:
    rows: list[list[str | Text]] = [
        [a.agent, _tinted(a.score_min, a.score_max), span(a.ci_low, a.ci_high), f"{a.scenarios:,}"]
        for a in agents
    ]
    columns = ["Agent", measure_of(metric), "95% interval", "Scenarios"]
    for heading, cells in optional_columns(agents, efforts or {}, metric).items():
        columns.append(heading)
        for row, agent in zip(rows, agents, strict=True):
            row.append(cells.get(agent.agent, NOTHING))
    screen.table(columns, rows)
    if any(row.score_min != row.score_max for row in agents):
        screen.say(("A range runs from all unresolved verdicts failing to all passing.", "dim"))


def print_pass_k(screen: Screen, rows: list[PassK]) -> None:
    """Print pass@k and pass^k, if there are any."""
    if rows:
        screen.heading("Passing over trials")
        screen.table(PASS_K_COLUMNS, pass_k_rows(rows))
        screen.say((PASS_K_MEANING, "dim"))


def print_groups(
    screen: Screen, by: str, key: str, rows: Iterable[Mapping[str, Any]], agents: list[str]
) -> None:
    """Print scores by group. Each row has an agent, a score, and the group's name under `key`."""
    scores: dict[str, dict[str, Range | None]] = {agent: {} for agent in agents}
    for row in rows:
        low, high = row["score_min"], row["score_max"]
        scores[row["agent"]][row[key]] = None if low is None else Range(low, high)
    print_grid(screen, by, scores, rest="--json")


def print_grid(
    screen: Screen,
    by: str,
    scores: Mapping[str, Mapping[str, Range | None]],
    rest: str = "the report",
) -> None:
    """Print scores with a column for each agent, in several tables if the terminal is narrow."""
    names = sorted({name for own in scores.values() for name in own})
    shown = names[:MOST_SCENARIOS]
    cells = {
        (name, agent): _tinted(*(own[name] or (None, None)))
        for agent, own in scores.items()
        for name in shown
        if name in own
    }
    room = screen.console.width - min(max(map(len, [by, *shown])), 40)
    widths = {
        agent: max([len(agent), *(len(cells.get((name, agent), "")) for name in shown)])
        for agent in scores
    }
    for group in side_by_side(widths, room):
        screen.heading(f"By {by}")
        rows = ([name, *(cells.get((name, agent), "-") for agent in group)] for name in shown)
        screen.table([by.capitalize(), *group], rows)
    if len(names) > len(shown):
        screen.say((f"and {len(names) - len(shown):,} more, in {rest}", "dim"))


def print_caveat(screen: Screen, results: Results) -> None:
    """Print the run's caveat about its judge, if it has one."""
    if caveat := results.summary.caveat:
        screen.say()
        screen.say((caveat, "yellow"))


def print_estimate(screen: Screen, estimate: Estimate) -> None:
    """Print the calls, tokens and cost that a dry run expects."""
    calls, cost = f"{estimate.calls:,} to send", f"about {dollars(estimate.cost_usd)}"
    if estimate.calls_min < estimate.calls:
        needs = "the rounds" if estimate.first_round else "votes, further reading and escalation"
        calls = f"{estimate.calls_min:,} to {calls}, as {needs} need"
        cost = f"about {dollars(estimate.cost_usd_min)} to {dollars(estimate.cost_usd)}"
    if not estimate.cost_usd:
        cost = (
            "$0" if estimate.cost_usd == 0 else "unknown; give this model's `prices` in the config"
        )
    elif estimate.max_cost is not None and estimate.cost_usd > estimate.max_cost:
        cost += f"; the cap of ${estimate.max_cost:g} may stop the run early"
    work = f"{plural(estimate.submissions, 'submission')}, {plural(estimate.verdicts, 'verdict')}"
    if estimate.without_model:
        work += f" ({estimate.without_model:,} need no model)"
    facts = [
        ("Judge", estimate.judge),
        ("Work", work if estimate.submissions else "no submission to score"),
        ("Calls", f"{calls}; {estimate.cached:,} cached, {estimate.replayed:,} replayed"),
        ("Tokens", f"about {estimate.input_tokens:,} in, {estimate.output_tokens:,} out"),
        ("Cost", cost),
    ]
    if estimate.sample:
        most = "at most " if estimate.first_round else ""
        size, of = estimate.sample["scenarios"], plural(estimate.sample["of"], "scenario")
        facts.insert(1, ("Sample", f"{most}{size:,} of {of}, seed {estimate.sample['seed']}"))
    if first := estimate.first_round:
        price = f" and about {dollars(first.cost_usd)}" if first.cost_usd else ""
        reach = plural(first.scenarios, "scenario")
        facts.append(("First round", f"{plural(first.calls, 'call')}{price}, to reach {reach}"))
    if estimate.calls:
        most = f"up to {plural(estimate.calls_max, 'call')}"
        if estimate.cost_usd_max:
            most += f" and about {dollars(estimate.cost_usd_max)}"
        facts.append(("Re-asks", f"{most} in all, were every reply invalid or misquoted"))
    if estimate.batch_cost_usd and estimate.live_cost_usd:
        live, batch = dollars(estimate.live_cost_usd), dollars(estimate.batch_cost_usd)
        facts.append(("Compare", f"{live} live, with the prompt cache; {batch} via batch-api"))
    if estimate.local_seconds:
        facts.append(("Time", f"about {duration(estimate.local_seconds)} on two cores"))
    screen.say(("Dry run: nothing was sent.", "bold"))
    _print_facts(screen, facts)


def _print_facts(screen: Screen, facts: list[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in facts) + 2
    for name, value in facts:
        screen.say((name.ljust(width), "dim"), value)


def _tinted(low: float | None, high: float | None) -> Text:
    """Format a score: red below 40, green from 75, and yellow if it is a range."""
    if low is None or low != high:
        return Text(span(low, high), "yellow")
    if low < 40:
        return Text(span(low, high), "red")
    return Text(span(low, high), "green" if low >= 75 else "")
