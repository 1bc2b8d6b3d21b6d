"""Write a Markdown report that fits in a pull request comment."""

import re
from collections.abc import Iterable, Iterator, Sequence

from judge.core.text import one_line, plural
from judge.report.branch_text import branch_rows, upper_levels
from judge.report.comparison_text import (
    CHANGE_COLUMNS,
    KINDS,
    NO_SURE_CHANGE,
    PAIR_COLUMNS,
    change_cells,
    criterion_label,
    lift_rows,
    movement,
    pair_row,
)
from judge.report.figures import (
    NOTHING,
    PASS_K_COLUMNS,
    PASS_K_MEANING,
    estimate_title,
    measure_of,
    on_a_sample,
    optional_columns,
    pass_k_rows,
    span,
    spending,
)
from judge.results.compare.by_criterion import Kind
from judge.results.compare.comparison import Comparison
from judge.results.compare.pairs import Pair
from judge.results.compare.sides import Renames
from judge.results.gates import Gates, check_gates
from judge.results.run_results import Results, run_names
from judge.results.summary import AgentScore

MOST_CHARACTERS = 60_000  # GitHub refuses a comment of 65,536
MOST_ROWS = 60
MOST_CRITERIA = 10

Rows = Sequence[Sequence[str]]

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"}
_MARKUP = re.compile(r"[&<>@\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def markdown(results: Results, baseline: str | None, themes: Rows) -> str:
    """Return a run's scores and comparisons as Markdown."""
    comparison = results.comparison(baseline=baseline)
    board = results.summary.agents
    agents, pairs = [row.agent for row in board], comparison.pairs[:MOST_ROWS]
    sections = [
        f"## Scores for {_escaped(results.title + on_a_sample(comparison))}",
        *_estimate(results),
        "\n".join(f"- {_escaped(pair.sentence)}" for pair in pairs[:MOST_CRITERIA]),
        _undecided(comparison, results) if comparison.baseline and pairs else "",
        _leaderboard(results),
        *_cautions(results.warnings, results),
        _table(PAIR_COLUMNS, map(pair_row, pairs), left=2) if pairs else "",
        _themes(themes),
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
    sections += [_pass_k(results), _branches(comparison, agents)]
    for kind in ("regressed", "helped", "still_failing"):
        sections.append(_criteria(comparison, kind, KINDS[kind][0]))
    return _fitted(sections, results)


def markdown_against(
    results: Results,
    earlier: Results,
    themes: Rows,
    *,
    rename: Renames = None,
    agents: Sequence[str] = (),
    scenarios: Sequence[str] = (),
) -> str:
    """Return what changed since an earlier run, with the figures and the gate of `compare`."""
    comparison = results.comparison(earlier, agent=agents, scenario=scenarios, rename=rename)
    gates = check_gates(
        comparison, agents, fail_on_regression=True, results=results, earlier=earlier
    )
    pairs = comparison.pairs
    now, then = run_names([results.place, earlier.place])
    after, before = (
        {row.agent: span(row.score_min, row.score_max) for row in side.leaderboard}
        for side in comparison.on_shared_terms
    )
    rows = ([p.a, before.get(p.a, "-"), after.get(p.a, "-"), *change_cells(p)] for p in pairs)
    paired = [f"{new} was called {old} earlier." for old, new in comparison.renamed.items()]
    moved = sorted((pair for pair in pairs if pair.significant), key=lambda pair: not pair.is_worse)
    findings = [f"- {_escaped(pair.a)} {movement(pair)}." for pair in moved[:MOST_CRITERIA]]
    sections = [
        f"## {_escaped(now)} against {_escaped(then)}",
        "\n".join(findings),
        _labelled("Regression gate failed", gates.failed),
        _labelled("Undecided", gates.undecided),
        "" if findings or gates.failed or gates.undecided else NO_SURE_CHANGE,
        _passed_despite_a_fall(moved, gates),
        _table(["Agent", "Earlier", "Now", *CHANGE_COLUMNS], rows),
        f"{measure_of(comparison.metric)}s are on the scenarios and criteria that both runs have.",
        *_cautions([*paired, *comparison.warnings], results, earlier),
        _themes(themes),
        _criteria(comparison, "regressed", "Regressed"),
        _criteria(comparison, "helped", "Improved"),
        _criteria(comparison, "unresolved", "Unresolved"),
        _folded(
            "Change by scenario", _table(["Scenario", *(p.a for p in pairs)], lift_rows(pairs))
        ),
        _folded("The whole of this run", _leaderboard(results)),
    ]
    return _fitted(sections, results)


def _estimate(results: Results) -> Iterator[str]:
    """Yield the opening sections for a stopped run: its scores on the scenarios it completed."""
    if estimate := results.estimate:
        yield f"### {estimate_title(estimate)}"
        yield "\n".join(f"- {_escaped(pair.sentence)}" for pair in estimate.pairs[:MOST_CRITERIA])
        yield _leaderboard(results, estimate.agents)
        yield "### With the work that was not judged"


def _undecided(comparison: Comparison, results: Results) -> str:
    """Return the reasons why the regression gate can't be decided, to go above the figures."""
    gates = check_gates(comparison, (), fail_on_regression=True, results=results)
    return _labelled("Undecided", gates.undecided)


def _labelled(label: str, reasons: Sequence[str]) -> str:
    return "\n\n".join(f"**{label}.** {_escaped(reason)}" for reason in reasons[:MOST_CRITERIA])


def _passed_despite_a_fall(moved: Sequence[Pair], gates: Gates) -> str:
    """Explain that the regression gate passed despite a significant drop. Otherwise return ""."""
    if gates.failed or gates.undecided or not any(pair.is_worse for pair in moved):
        return ""
    return "The regression gate has its own rule, and puts that drop down to noise."


def _fitted(sections: list[str], results: Results) -> str:
    """Join the sections and the footer, dropping the last sections if the whole is too long."""
    footer = " \u00b7 ".join(
        f"{name}: {_escaped(value)}" for name, value in spending(results.summary)
    )
    while sum(map(len, sections)) > MOST_CHARACTERS:
        sections.pop()
        footer = "Shortened to fit; the HTML report has it all."
    return "\n\n".join(filter(None, [*sections, footer])) + "\n"


def _criteria(comparison: Comparison, kind: Kind, title: str) -> str:
    changes = [change for change in comparison.changes if change.kind == kind]
    if not changes:
        return ""
    rows = (
        [
            c.agent,
            criterion_label(c.scenario, c.criterion, c.description, c.penalty),
            f"{c.points:.1f}",
        ]
        for c in sorted(changes, key=lambda change: -change.points)
    )
    table = _table(["Agent", "Criterion", "Points"], rows, left=2, most=MOST_CRITERIA)
    return _folded(f"{title}: {plural(len(changes), 'criterion', 'criteria')}", table)


def _themes(rows: Rows) -> str:
    table = _table(["Agent", "Where most points were lost", "Points", "Verdicts"], rows, left=2)
    return table if rows else ""


def _branches(comparison: Comparison, agents: list[str]) -> str:
    shown = upper_levels(comparison.branches)
    rows = (
        [one.scenario, *row] for one, row in zip(shown, branch_rows(shown, agents), strict=True)
    )
    table = _table(["Scenario", "Branch", "Points", *agents], rows, left=2)
    return _folded("By branch", table) if shown else ""


def _pass_k(results: Results) -> str:
    table = _table(PASS_K_COLUMNS, pass_k_rows(results.summary.pass_k))
    content = f"{table}\n\n{_escaped(PASS_K_MEANING)}"
    return _folded("Passing over trials", content) if results.summary.pass_k else ""


def _leaderboard(results: Results, estimated: list[AgentScore] | None = None) -> str:
    agents, metric = estimated or results.summary.agents, results.summary.metric
    columns = ["Agent", measure_of(metric), "95% interval"]
    rows = [[a.agent, span(a.score_min, a.score_max), span(a.ci_low, a.ci_high)] for a in agents]
    for heading, cells in optional_columns(
        agents, {} if estimated else results.effort, metric
    ).items():
        columns.append(heading)
        for row, agent in zip(rows, agents, strict=True):
            row.append(cells.get(agent.agent, NOTHING))
    return _table(columns, rows)


def _cautions(warnings: Iterable[str], *runs: Results) -> Iterator[str]:
    """Yield warnings and caveats as block quotes. `runs` is this run, then any earlier run."""
    for warning in warnings:
        yield "  \n".join(f"> {_escaped(line.strip())}" for line in warning.split("\n"))
    for run, where in zip(runs, ("", " in the earlier run"), strict=False):
        if count := run.errors + run.scored.statuses["cannot_assess"]:
            unresolved = f"{plural(count, 'verdict is', 'verdicts are')} unresolved{where}"
            yield f"> {unresolved}. A range runs from all of them failing to all passing."
    for caveat in {run.summary.caveat for run in runs} - {None}:
        yield f"> {caveat}"


def _escaped(value: str) -> str:
    """Escape text so that it can't become markup, a link or a mention."""
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), one_line(value))


def _table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1, most: int = MOST_ROWS
) -> str:
    rows = list(rows)
    lines = ["| " + " | ".join(map(_escaped, row)) + " |" for row in (columns, *rows[:most])]
    lines.insert(1, "|" + ":--|" * left + "--:|" * (len(columns) - left))
    if len(rows) > most:
        lines += ["", f"and {len(rows) - most:,} more"]
    return "\n".join(lines)


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"
