"""A report that fits a pull request comment."""

import re
from collections.abc import Iterable, Iterator, Sequence

from judge.analysis.effort import Effort
from judge.analysis.results import Results
from judge.core.text import one_line, plural
from judge.report.comparison import KINDS, PAIR_COLUMNS, criterion_label, pair_row
from judge.report.figures import NOTHING, effort_columns, share, span, spending
from judge.store.summary import AgentScore

MOST_CHARACTERS = 60_000  # GitHub refuses a comment of 65,536
MOST_ROWS = 60
MOST_CRITERIA = 10

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"}
_MARKUP = re.compile(r"[&<>@\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def markdown(results: Results, baseline: str | None) -> str:
    comparison = results.comparison(baseline=baseline)
    board = results.summary.agents
    agents, pairs = [row.agent for row in board], comparison.pairs[:MOST_ROWS]
    sections = [
        f"## Scores for {_text(results.title)}",
        "\n".join(f"- {_text(pair.sentence)}" for pair in pairs[:MOST_CRITERIA]),
        _leaderboard(board, results.effort),
        *_cautions(results),
        _table(PAIR_COLUMNS, map(pair_row, pairs), left=2) if pairs else "",
    ]
    cells = {
        (scenario, agent): span(*(found or (None, None)))
        for agent, own in results.scored.standings.scenarios.items()
        for scenario, found in own.items()
    }
    rows = (
        [scenario, *(cells.get((scenario, agent), "-") for agent in agents)]
        for scenario in sorted({scenario for scenario, _ in cells})
    )
    sections.append(_folded("By scenario", _table(["Scenario", *agents], rows)))
    for kind in ("regressed", "helped", "still_failing"):
        if changes := [change for change in comparison.changes if change.kind == kind]:
            changes.sort(key=lambda change: -change.points)
            listed = (
                [
                    c.agent,
                    criterion_label(c.scenario, c.criterion, c.description),
                    f"{c.points:.1f}",
                ]
                for c in changes
            )
            title = f"{KINDS[kind][0]}: {plural(len(changes), 'criterion', 'criteria')}"
            table = _table(["Agent", "Criterion", "Points"], listed, left=2, most=MOST_CRITERIA)
            sections.append(_folded(title, table))
    footer = " \u00b7 ".join(f"{name}: {_text(value)}" for name, value in spending(results.summary))
    while sum(map(len, sections)) > MOST_CHARACTERS:
        sections.pop()
        footer = "Shortened to fit; the HTML report has it all."
    return "\n\n".join(filter(None, [*sections, footer])) + "\n"


def _leaderboard(agents: list[AgentScore], efforts: dict[str, Effort]) -> str:
    columns = ["Agent", "Score", "95% interval"]
    rows = [[a.agent, span(a.score_min, a.score_max), span(a.ci_low, a.ci_high)] for a in agents]
    if any(agent.not_applicable_share for agent in agents):
        columns.append("Points not applicable")
        for row, agent in zip(rows, agents, strict=True):
            row.append(share(agent.not_applicable_share))
    for heading, cells in effort_columns(efforts).items():
        columns.append(heading)
        for row, agent in zip(rows, agents, strict=True):
            row.append(cells.get(agent.agent, NOTHING))
    return _table(columns, rows)


def _cautions(results: Results) -> Iterator[str]:
    for warning in results.warnings:
        yield f"> {_text(warning)}"
    if count := results.errors + results.scored.statuses["cannot_assess"]:
        unresolved = plural(count, "verdict is", "verdicts are")
        yield f"> {unresolved} unresolved. A range runs from all of them failing to all passing."
    if results.summary.caveat:
        yield f"> {results.summary.caveat}"


def _text(value: str) -> str:
    """Never markup, a link or a mention."""
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), one_line(value))


def _table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1, most: int = MOST_ROWS
) -> str:
    rows = list(rows)
    lines = ["| " + " | ".join(map(_text, row)) + " |" for row in (columns, *rows[:most])]
    lines.insert(1, "|" + ":--|" * left + "--:|" * (len(columns) - left))
    if len(rows) > most:
        lines += ["", f"and {len(rows) - most:,} more"]
    return "\n".join(lines)


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"
