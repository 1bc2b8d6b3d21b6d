"""Show a choice between judges in the terminal, and as a section of the report."""

from collections.abc import Iterator, Sequence
from math import ceil, floor, log10

from rich.cells import cell_len
from rich.text import Text

from judge.core.text import one_line, plural
from judge.features.choose.choice_file import Choice, ComparedJudge
from judge.report.figures import NOTHING, dollars, page_span, span
from judge.report.page.blocks import Json
from judge.report.terminal import Cell, Screen, side_by_side
from judge.results.folder import ResultsFolder
from judge.results.run_results import Results

MOST_AGENTS_SHOWN = 12


def print_choice(screen: Screen, found: Choice) -> None:
    """Print the judges' figures, their bias for each agent, the advice and the config to use."""
    screen.say((f"{_title(found)}.", "bold"))
    columns = ["Judge", "Kappa", "95% interval", "Against the best", "Cost of 1,000", "Agrees"]
    columns += ["False passes", "False fails", "Failed", "No answer"]
    _print_table(screen, columns, [_row(found, one) for one in found.judges])
    _print_biases(screen, found)
    screen.say()
    screen.say((found.advice[0], "bold"))
    for sentence in found.advice[1:]:
        screen.say(sentence)
    if found.config:
        screen.heading("Put this in config.yaml")
        screen.say(found.config.rstrip())
    screen.say()
    calls = found.calls
    spent = f"{calls.sent:,} sent, {calls.cached + calls.replayed:,} reused"
    screen.say((f"Calls: {spent}. Cost: {dollars(found.cost_usd)}. No score was changed.", "dim"))


def _print_table(screen: Screen, columns: list[str], rows: Sequence[Sequence[Cell]]) -> None:
    """Print the columns that have something to show, in as many tables as the screen needs."""
    widths = [max(cell_len(str(cell)) for cell in own) for own in zip(columns, *rows, strict=True)]
    used = {str(n): widths[n] for n in range(1, len(columns)) if any(x[n] != NOTHING for x in rows)}
    for place, group in enumerate(side_by_side(used, screen.console.width - widths[0])):
        if place:
            screen.say()
        shown = [0, *map(int, group)]
        screen.table([columns[n] for n in shown], ([row[n] for n in shown] for row in rows))


def _title(found: Choice) -> str:
    labels = f"{plural(found.labels, 'label')} from {plural(found.scenarios, 'scenario')}"
    return f"{plural(len(found.judges), 'judge')} on {labels}"


def _row(found: Choice, one: ComparedJudge) -> list[Cell]:
    return [
        Text(one_line(one.judge), "bold green" if one.judge == found.recommended else ""),
        span(one.kappa, one.kappa, digits=2),
        span(one.kappa_low, one.kappa_high, digits=2),
        _standing(found, one),
        NOTHING if one.cost_per_1000 is None else _cost(one),
        NOTHING if one.accuracy is None else f"{one.accuracy:.0%}",
        f"{one.false_passes:,}",
        f"{one.false_fails:,}",
        f"{one.failed:,}" if one.models else NOTHING,
        f"{one.unanswered:,}" if one.unanswered else NOTHING,
    ]


def _standing(found: Choice, one: ComparedJudge) -> str:
    """Say how a judge compares with the best one."""
    if one.judge == found.best:
        return "best"
    pair = next((p for p in found.pairs if (p.a, p.b) == (found.best, one.judge)), None)
    if not one.answered_enough or pair is None or pair.low is None:
        return "not ranked"
    return "clearly worse" if pair.low > 0 else "not clearly worse"


def _cost(one: ComparedJudge) -> str:
    return ("about " if one.cost_is_estimate else "") + dollars(one.cost_per_1000)


def _print_biases(screen: Screen, found: Choice) -> None:
    """Print a table of each judge's bias for each agent, limited to the most labelled agents."""
    biases = [{row.agent: row for row in one.agents} for one in found.judges]
    labels = {agent: row.labels for own in reversed(biases) for agent, row in own.items()}
    if not labels:
        return
    agents = sorted(labels, key=lambda agent: (-labels[agent], agent))
    screen.heading("Bias: points in 100 above what people gave")
    _print_table(
        screen,
        ["Agent", "Labels", *(one.judge for one in found.judges)],
        [
            [
                agent,
                f"{labels[agent]:,}",
                *(_signed(own[agent].bias) if agent in own else NOTHING for own in biases),
            ]
            for agent in agents[:MOST_AGENTS_SHOWN]
        ],
    )
    if rest := agents[MOST_AGENTS_SHOWN:]:
        screen.say((f"--json has the other {plural(len(rest), 'agent')}.", "dim"))


def _signed(bias: float) -> str:
    return span(bias, bias, signed=True, digits=0)


def page_section(results: Results) -> Json | None:
    """Return the data for the report's section on the choice, or None if none was made."""
    if (found := ResultsFolder(results.folder).read_finding("choice.json", Choice)) is None:
        return None
    return found.model_dump(mode="json", include={"recommended", "advice", "notes"}) | {
        "about": f"On {found.created.partition('T')[0]}: {_title(found)}.",
        "judges": [_judge(found, one) for one in found.judges],
        "cost_ticks": list(_cost_ticks(found)),
    }


def _judge(found: Choice, one: ComparedJudge) -> Json:
    facts = [
        plural(one.false_passes, "false pass", "false passes"),
        plural(one.false_fails, "false fail"),
        *([f"{one.failed:,} failed"] if one.failed else []),
        *([f"{one.unanswered:,} with no answer"] if one.unanswered else []),
    ]
    shown = {
        "kappa": page_span(one.kappa, one.kappa, digits=2),
        "interval": page_span(one.kappa_low, one.kappa_high, digits=2),
        "standing": _standing(found, one),
        "cost": one.cost_per_1000 is not None and _cost(one),
        "facts": " \N{MIDDLE DOT} ".join(facts),
    }
    fields = {"judge", "kappa", "kappa_low", "kappa_high", "cost_per_1000", "answered_enough"}
    return one.model_dump(include=fields) | {"shown": shown}


def _cost_ticks(found: Choice) -> Iterator[tuple[int, str]]:
    """Yield (exponent, dollar label) for each power of ten on the cost axis."""
    if logs := [log10(one.cost_per_1000) for one in found.judges if one.cost_per_1000]:
        lowest = floor(min(logs))
        for power in range(lowest, max(lowest + 1, ceil(max(logs))) + 1):
            yield power, f"${10.0**power:,.{max(0, -power)}f}"
