"""What `batch` prints: the leaderboard, the scores by scenario, and the bill."""

from typing import TYPE_CHECKING

from rich.text import Text

from judge.analysis.tables import records
from judge.core.estimate import Estimate
from judge.core.text import duration, plural
from judge.core.verdict import WEAK_JUDGE
from judge.report.figures import dollars, score_of, span, spending
from judge.report.terminal import Screen

if TYPE_CHECKING:
    import pandas as pd

    from judge.analysis.results import Results

MOST_SCENARIOS = 50
MOST_SENTENCES = 6


def print_results(screen: Screen, results: "Results") -> None:
    print_leaderboard(screen, results.leaderboard)
    pairs = results.comparison().pairs
    screen.say()
    for pair in pairs[:MOST_SENTENCES]:
        screen.say((pair.sentence, "bold" if pair.significant else ""))
    if len(pairs) > MOST_SENTENCES:
        screen.say((f"`judge compare` gives all {len(pairs):,} pairs.", "dim"))
    print_grid(
        screen, "By scenario", results.scenarios, "scenario", list(results.leaderboard["agent"])
    )
    screen.say()
    _print_facts(screen, [*spending(results.summary), ("Results", str(results.folder))])
    print_caveat(screen, results)


def print_leaderboard(screen: Screen, leaderboard: "pd.DataFrame") -> None:
    screen.heading("Leaderboard")
    rows = records(leaderboard)
    screen.table(
        ["Agent", "Score", "95% interval", "Scenarios"],
        (
            [
                row["agent"],
                _tinted(row),
                span(row["ci_low"], row["ci_high"]),
                f"{row['scenarios']:,}",
            ]
            for row in rows
        ),
    )
    if any(row["score_min"] != row["score_max"] for row in rows):
        screen.say(("A range runs from all unresolved verdicts failing to all passing.", "dim"))


def print_grid(
    screen: Screen, title: str, scores: "pd.DataFrame", by: str, agents: list[str]
) -> None:
    """Agents as columns, in as many tables as the terminal's width asks for."""
    names = sorted(set(scores[by]))
    shown = names[:MOST_SCENARIOS]
    cells = {(r[by], r["agent"]): _tinted(r) for r in records(scores[scores[by].isin(shown)])}
    room = screen.console.width - min(max(map(len, [by, *shown])), 40)
    groups: list[list[str]] = [[]]
    used = 0
    for agent in agents:
        width = 3 + max([len(agent), *(len(cells.get((name, agent), "")) for name in shown)])
        if groups[-1] and used + width > room:
            groups.append([])
            used = 0
        groups[-1].append(agent)
        used += width
    for group in groups:
        screen.heading(title)
        rows = ([name, *(cells.get((name, agent), "-") for agent in group)] for name in shown)
        screen.table([by.capitalize(), *group], rows)
    if len(names) > len(shown):
        screen.say((f"and {len(names) - len(shown):,} more, in the report", "dim"))


def print_caveat(screen: Screen, results: "Results") -> None:
    if results.summary.weak_judge:
        screen.say()
        screen.say((WEAK_JUDGE, "yellow"))


def print_estimate(screen: Screen, estimate: Estimate) -> None:
    calls, cost = f"{estimate.calls:,} to send", f"about {dollars(estimate.cost_usd)}"
    if estimate.calls_min < estimate.calls:
        calls = f"{estimate.calls_min:,} to {calls}, as votes, further reading and escalation need"
        cost = f"about {dollars(estimate.cost_usd_min)} to {dollars(estimate.cost_usd)}"
    if not estimate.cost_usd:
        cost = (
            "$0" if estimate.cost_usd == 0 else "unknown; give this model's `prices` in the config"
        )
    elif estimate.max_cost is not None and estimate.cost_usd > estimate.max_cost:
        cost += f"; the cap of ${estimate.max_cost:g} may stop the run early"
    work = f"{plural(estimate.submissions, 'submission')}, {plural(estimate.verdicts, 'verdict')}"
    facts = [
        ("Judge", estimate.judge),
        (
            "Work",
            work + f" ({estimate.without_model:,} need no model)" * bool(estimate.without_model),
        ),
        ("Calls", f"{calls}; {estimate.cached:,} cached, {estimate.replayed:,} replayed"),
        ("Tokens", f"about {estimate.input_tokens:,} in, {estimate.output_tokens:,} out"),
        ("Cost", cost),
    ]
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


def _tinted(row: dict[str, float | None]) -> Text:
    score = row["score"]
    colour = "yellow" if score is None else "green" if score >= 75 else "red" if score < 40 else ""
    return Text(score_of(row), colour)
