"""Show the themes in the terminal, in the report, and in the Markdown comment."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from judge.core.text import one_line, plural
from judge.features.why.current import current_themes, saved_themes
from judge.features.why.themes import OTHER, AgentThemes, Theme, ThemeExample, Themes
from judge.report.figures import NOTHING, dollars
from judge.report.page.blocks import Json
from judge.report.terminal import COLUMN_GAP, Screen, side_by_side
from judge.results.run_results import Results

WIDTH = 120
MOST_IN_COMMENT = 3


class _Row(NamedTuple):
    title: str
    cells: dict[str, str]
    examples: Sequence[str] = ()


def print_themes(screen: Screen, found: Themes, run: str) -> None:
    """Print a row for each theme, with examples. With several agents, each gets a column."""
    if not any(one.themes for one in found.agents):
        screen.say("No points were surely lost.")
    elif len(found.agents) == 1:
        _print_one(screen, found.agents[0])
    else:
        _print_all(screen, found.agents, run)
    for one in found.agents:
        if one.unresolved:
            more = f"may have lost up to {one.unresolved:.1f} more points"
            screen.say(
                (f"{one_line(one.agent)} {more}, on verdicts that are unresolved.", "yellow")
            )
    if calls := found.calls:
        spent = f"{calls.sent:,} sent, {calls.cached:,} reused"
        screen.say((f"Calls: {spent}. Cost: {dollars(found.cost_usd)}.", "dim"))


def _print_one(screen: Screen, one: AgentThemes) -> None:
    screen.say((f"{one_line(one.agent)} lost {one.lost:.1f} points, {_grouped(one)}.", "bold"))
    points, rows = _points(one), []
    for theme in _other_last(one.themes):
        cells = {"Points": points[theme.title], "Verdicts": f"{len(theme.verdicts):,}"}
        cells |= {f"{one_line(other.agent)} ": f"{other.met:.0%}" for other in theme.others}
        rows.append(_Row(theme.title, cells, [_example(x, one) for x in theme.examples]))
    left_out = _print_rows(screen, list(dict.fromkeys(c for row in rows for c in row.cells)), rows)
    if any(theme.others for theme in one.themes):
        rest = f" --json has {plural(left_out, 'more column')}." if left_out else ""
        key = "Under each other agent is the share of the same criteria on which it did well."
        screen.say((key + rest, "dim"))


def _print_all(screen: Screen, agents: list[AgentThemes], run: str) -> None:
    screen.say((f"Points lost, {_grouped(agents[0])}.", "bold"))
    by_title: dict[str, list[Theme]] = defaultdict(list)
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for one in agents:
        points = _points(one)
        for theme in one.themes:
            by_title[theme.title].append(theme)
            cells[theme.title][one_line(one.agent)] = points[theme.title]
    rows = []
    for title in sorted(by_title, key=lambda t: (t == OTHER, -sum(x.points for x in by_title[t]))):
        largest_first = sorted(by_title[title], key=lambda theme: -theme.points)
        examples = dict.fromkeys(_example(x, agents[0]) for t in largest_first for x in t.examples)
        rows.append(_Row(title, cells[title], list(examples)[:2]))
    totals = {one_line(one.agent): f"{one.lost:.1f}" for one in agents}
    left_out = _print_rows(screen, list(totals), [*rows, _Row("Lost, of 100", totals)])
    rest = f" {plural(left_out, 'more agent')} did not fit." if left_out else ""
    more = "gives one agent's themes, and how the others do on the same criteria."
    screen.say((f"`judge why {one_line(run)} AGENT` {more}{rest}", "dim"))


def _print_rows(screen: Screen, columns: list[str], rows: list[_Row]) -> int:
    """Print a table that has examples under its rows. Return how many columns did not fit."""
    room = screen.console.width if screen.is_terminal else WIDTH
    headings = {name: _wrapped(name) for name in columns}
    widths = {name: max(5, *map(cell_len, lines)) for name, lines in headings.items()}
    titles = max(cell_len(one_line(row.title)) for row in rows)
    first = min(titles, max(room // 2, room - sum(x + COLUMN_GAP for x in widths.values())))
    shown = side_by_side(widths, room - first)[0]

    def line(title: str, cells: dict[str, str]) -> tuple[str, str]:
        texts = ((cells.get(name, NOTHING), widths[name] + COLUMN_GAP) for name in shown)
        return _fitted(title, first), "".join(" " * (n - cell_len(x)) + x for x, n in texts)

    for up in range(max(len(headings[name]) for name in shown), 0, -1):
        cells = {name: headings[name][-up] if len(headings[name]) >= up else "" for name in shown}
        heading = "".join(line("Theme" if up == 1 else "", cells))
        screen.line((heading.rstrip(), "dim"))
    screen.line(("\N{BOX DRAWINGS LIGHT HORIZONTAL}" * cell_len(heading), "dim"))
    for row in rows:
        title, figures = line(row.title, row.cells)
        screen.line((title, "bold"), figures)
        for example in row.examples if row.title != OTHER or len(rows) < 5 else ():
            screen.line((_fitted(example, room - 2).rstrip(), "dim"), indent=2)
    return len(columns) - len(shown)


def _wrapped(name: str) -> list[str]:
    """Break a column's heading into a few short lines, after its separators."""
    lines, width = [""], max(8, len(name) // 2)
    for piece in re.split(r"(?<=[-_/: ])", name.strip()):
        if lines[-1] and len(lines[-1] + piece) > width:
            lines.append("")
        lines[-1] += piece
    return lines


def _fitted(text: str, width: int) -> str:
    """Pad or cut a text to a width."""
    text = one_line(text)
    return (
        set_cell_size(text, width)
        if cell_len(text) <= width
        else set_cell_size(text, width - 3) + "..."
    )


def _grouped(one: AgentThemes) -> str:
    return (
        f"in themes that {one.named_by} named"
        if one.named_by
        else "grouped by the criteria's words"
    )


def _example(example: ThemeExample, one: AgentThemes) -> str:
    """Describe an example by its explanation if a model named the themes, else by its criterion."""
    return f"{example.scenario}: {(one.named_by and example.explanation) or example.text}"


def _other_last(themes: list[Theme]) -> list[Theme]:
    return sorted(themes, key=lambda theme: theme.title == OTHER)


def _points(one: AgentThemes) -> dict[str, str]:
    """Map each theme's title to its points as text, rounded to tenths that sum to the total."""
    tenths = {theme.title: int(theme.points * 10) for theme in one.themes}
    spare = round(round(one.lost, 1) * 10) - sum(tenths.values())
    for theme in sorted(one.themes, key=lambda theme: -(theme.points * 10 % 1))[:spare]:
        tenths[theme.title] += 1
    return {title: f"{number / 10:.1f}" for title, number in tenths.items()}


def comment_rows(results: Results) -> list[list[str]]:
    """Return [agent, title, points, number of verdicts] rows for each agent's largest themes."""
    rows = []
    for one in current_themes(results):
        points, named = _points(one), [theme for theme in one.themes if theme.title != OTHER]
        for theme in named[:MOST_IN_COMMENT]:
            rows.append([one.agent, theme.title, points[theme.title], f"{len(theme.verdicts):,}"])
    return rows


def page_section(results: Results) -> list[Json]:
    """Return the saved themes for the report. Computing new ones here would slow every batch."""
    saved = saved_themes(results)
    agents = (saved[row.agent] for row in results.summary.agents if row.agent in saved)
    return [_on_page(one) for one in agents if one.themes]


def _on_page(one: AgentThemes) -> Json:
    points = _points(one)
    about = f"{one.agent} lost {one.lost:.1f} points, {_grouped(one)}."
    if one.unresolved:
        about += f" Up to {one.unresolved:.1f} more are unresolved."
    themes = [
        {
            "title": theme.title,
            "points": theme.points,
            "shown": points[theme.title],
            "scenarios": theme.scenarios,
            "verdicts": [(v.scenario, v.trial, v.criterion) for v in theme.verdicts],
            "examples": [_example(example, one) for example in theme.examples],
            "others": [(other.agent, f"{other.met:.0%}") for other in theme.others],
        }
        for theme in _other_last(one.themes)
    ]
    return {"agent": one.agent, "about": about, "themes": themes}
