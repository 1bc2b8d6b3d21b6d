"""Print a trend on the terminal, or give it as JSON."""

from dataclasses import asdict
from typing import Any

from rich.text import Text

from judge.core.text import one_line, plural, some_of
from judge.features.trend.histories import History, Lapse, Uninformative
from judge.features.trend.series import Trend, TrendRun
from judge.report.comparison_text import (
    CHANGE_COLUMNS,
    FEW,
    NO_SURE_CHANGE,
    change_cells,
    criterion_label,
    movement,
    print_rest,
)
from judge.report.figures import NOTHING, span
from judge.report.terminal import COLUMN_GAP, Cell, Screen, side_by_side
from judge.results.compare.pairs import Pair
from judge.results.summary import AgentScore

RANGE_NOTE = "A range runs from all unresolved verdicts failing to all passing."
_SIGNS: dict[float | None, str] = {None: "?", 1: "+", 0: "x"}
_OUTCOMES = {
    "failed": "Every agent always fails",
    "passed": "Every agent always passes",
    "level": "The agents are always level",
}


def trend_json(trend: Trend) -> dict[str, Any]:
    """Return what `judge trend --json` prints."""
    return {
        "metric": trend.metric,
        "runs": [
            {
                **vars(run),
                "sample": run.sample and run.sample.model_dump(),
                "agents": [row.model_dump() for row in run.agents],
                "marks": [asdict(mark) for mark in run.marks],
            }
            for run in trend.runs
        ],
        "scenarios": trend.scenarios,
        "left_out": [asdict(unshared) for unshared in trend.left_out],
        "changes": [_change_json(agent, pair) for agent, pair in trend.changes.items()],
        "began_to_fail": [asdict(lapse) for lapse in trend.began_to_fail],
        "uninformative": [asdict(criterion) for criterion in trend.uninformative],
        "warnings": trend.warnings,
    }


def _change_json(agent: str, pair: Pair) -> dict[str, Any]:
    low, high = pair.difference_range or (None, None)
    sure = {
        "difference": low if low == high else None,
        "difference_min": low,
        "difference_max": high,
    }
    tested: tuple[str, ...] = (
        "ci_low",
        "ci_high",
        "p",
        "p_adjusted",
        "significant",
        "wins",
        "ties",
        "losses",
    )
    tested += ("judge_error", "label_correction")
    return {"agent": agent, **sure, **{name: getattr(pair, name) for name in tested}}


def scope(trend: Trend) -> str:
    """Return a sentence that says how many scenarios and criteria the scores cover."""
    scenarios = plural(len(trend.scenarios), "scenario")
    criteria = plural(trend.criteria, "criterion", "criteria")
    start = "Pass rates on" if trend.metric == "pass_rate" else "On"
    sampled = [run.name for run in trend.runs if run.sample]
    sample = f" Only a sample was judged in {some_of(sampled)}." if sampled else ""
    return f"{start} the {scenarios} and {criteria} that every run has, with 95% intervals.{sample}"


def day(run: TrendRun) -> str:
    """Return the day on which a run was made, or "no date"."""
    return (run.made or "no date")[:10]


def has_ranges(trend: Trend) -> bool:
    """Return whether any score in the trend is a range instead of a single number."""
    return any(row.score is None for run in trend.runs for row in run.agents)


def print_trend(screen: Screen, trend: Trend, *, everything: bool) -> None:
    """Print a trend. Long lists are cut short unless `everything` is set."""
    screen.say((f"Trend over {plural(len(trend.runs), 'run')}", "bold"))
    screen.say((scope(trend), "dim"))
    _print_scores(screen, trend)
    if marked := [run for run in trend.runs if run.marks]:
        screen.heading("* Changes in the judging")
        for run in marked:
            for mark in run.marks:
                screen.say((f"{one_line(run.name)}: ", "yellow"), one_line(mark.text), indent=2)
    if trend.changes:
        _print_changes(screen, trend)
        _print_lapses(screen, trend, None if everything else FEW)
    _print_uninformative(screen, trend.uninformative, None if everything else FEW)


def _print_scores(screen: Screen, trend: Trend) -> None:
    starts = [[one_line(run.name) + (" *" if run.marks else ""), day(run)] for run in trend.runs]
    cells = {agent: [_cell(run.score_of(agent)) for run in trend.runs] for agent in trend.agents}
    widths = {agent: max(len(agent), *map(len, own)) for agent, own in cells.items()}
    room = screen.console.width - max(len(name) + len(date) for name, date in starts) - COLUMN_GAP
    for group in side_by_side(widths, room):
        screen.say()
        rows: list[list[Cell]] = [
            [*start, *(cells[agent][n] for agent in group)] for n, start in enumerate(starts)
        ]
        screen.table(["Run", "Date", *group], rows, left=2 + len(group))
    if has_ranges(trend):
        screen.say((RANGE_NOTE, "dim"))


def _cell(row: AgentScore | None) -> Text:
    if row is None:
        return Text(NOTHING)
    score = span(row.score_min, row.score_max).rjust(5)
    interval = "" if row.ci_low is None else f" ({span(row.ci_low, row.ci_high)})"
    return Text.assemble((score, "yellow" if row.score is None else "bold"), (interval, "dim"))


def _print_changes(screen: Screen, trend: Trend) -> None:
    screen.heading("From each agent's first run to its last, paired by scenario")
    rows = ([agent, *change_cells(pair)] for agent, pair in trend.changes.items())
    screen.table(["Agent", *CHANGE_COLUMNS], rows)
    for agent, pair in trend.changes.items():
        if not pair.significant:
            continue
        own = trend.runs_of(agent)
        first, *later = trend.runs[own[0] : own[-1] + 1]
        finding = f"{agent} {movement(pair)} from {first.name} to {later[-1].name}."
        doubt = " The judging changed too (*)." if any(run.marks for run in later) else ""
        screen.say((one_line(finding), "bold"), (doubt, "yellow"))
    if not any(pair.significant for pair in trend.changes.values()):
        screen.say(NO_SURE_CHANGE)


def _print_lapses(screen: Screen, trend: Trend, most: int | None) -> None:
    screen.heading("Began to fail")
    lasting = [lapse for lapse in trend.began_to_fail if not lapse.recovered]
    recovered = len(trend.began_to_fail) - len(lasting)
    listed = lasting if most else trend.began_to_fail
    if listed:
        screen.say(("A sign for each run: + passed, ~ in part, x failed, ? not known.", "dim"))
    else:
        screen.say("No criterion that an agent once passed is known to be failing.", indent=2)
    for run in trend.runs:
        if own := [lapse for lapse in listed if lapse.run == run.name]:
            title = f"In {one_line(run.name)}" + (" *" if run.marks else "")
            screen.say((title, "bold red"), f" ({len(own):,})", indent=2)
            for lapse in own[:most]:
                facts = f"{_signs(lapse.history)} {lapse.points:5.1f} points  "
                screen.line((facts, "dim"), f"{one_line(lapse.agent)}, {_label(lapse)}", indent=3)
            print_rest(screen, len(own) - len(own[:most]), indent=3)
    if most and recovered:
        screen.say(
            (f"{recovered:,} failed and then passed again; --all lists them", "dim"), indent=2
        )


def _signs(history: History) -> str:
    return "".join(_SIGNS.get(share, "~") for share in history)


def _label(one: Lapse | Uninformative) -> str:
    label = criterion_label(one.scenario, one.criterion, one.description)
    if not one.penalty:
        return label
    if isinstance(one, Lapse) or one.outcome == "failed":
        return f"penalty incurred, {label}"
    return f"penalty avoided, {label}" if one.outcome == "passed" else f"penalty, {label}"


def _print_uninformative(screen: Screen, criteria: list[Uninformative], most: int | None) -> None:
    if not criteria:
        return
    count = plural(len(criteria), "criterion never tells", "criteria never tell")
    screen.heading(f"{count} the agents apart")
    for outcome, title in _OUTCOMES.items():
        if own := [one for one in criteria if one.outcome == outcome]:
            screen.say((title, "bold"), f" ({len(own):,})", indent=2)
            for one in own[:most]:
                screen.line(_label(one), indent=3)
            print_rest(screen, len(own) - len(own[:most]), indent=3)
