"""Format what `judge compare` prints, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from judge.core.text import file_name, one_line, plural, short_name
from judge.report.branch_text import print_branches
from judge.report.figures import NOTHING, p_value, span
from judge.report.scoreboard import print_groups, print_leaderboard, print_pass_k
from judge.report.terminal import Screen
from judge.results.compare.by_criterion import CriterionChange, Kind
from judge.results.compare.comparison import Comparison
from judge.results.compare.pairs import Pair
from judge.results.compare.sides import is_reversed
from judge.results.run_results import Results

FEW = 5
MOST_LABEL_CHARACTERS = 160

KINDS: dict[Kind, tuple[str, str]] = {
    "regressed": ("Regressed", "red"),
    "helped": ("Helped", "green"),
    "still_failing": ("Still failing", "yellow"),
    "passed_anyway": ("Passed anyway", "dim"),
    "unresolved": ("Unresolved", "magenta"),
}
PAIR_COLUMNS = ["A", "B", "A - B", "95% interval", "p", "Won-tied-lost"]
CHANGE_COLUMNS = ["Change", *PAIR_COLUMNS[3:]]
NO_SURE_CHANGE = "These runs are not enough to show that any agent changed."


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    """Return a comparison as `judge compare --json` prints it."""
    return {
        "pairs": [asdict(pair) for pair in comparison.pairs],
        "metric": comparison.metric,
        "baseline": comparison.baseline,
        "agents": [row.model_dump() for row in comparison.agents],
        "criteria": [asdict(change) for change in comparison.changes],
        "unanimous": [asdict(criterion) for criterion in comparison.unanimous],
        "categories": comparison.category_rows,
        "branches": comparison.branch_rows,
        "pass_k": [row.model_dump() for row in comparison.pass_k],
        "trial_spread": comparison.trial_spread,
        "rubric_edits": [asdict(edit) for edit in comparison.rubric_edits],
        "warnings": comparison.warnings,
    }


def runs_json(results: Results, earlier: Results | None) -> dict[str, Any]:
    """Return the JSON fields that say which runs were compared, and how much of the later one."""
    return {
        "run": file_name(str(results.folder)),
        "earlier_run": file_name(str(earlier.folder)) if earlier else None,
        **results.summary.model_dump(include={"sample", "until_decided", "estimate"}),
        "order_reversed": bool(earlier and is_reversed(results.summary, earlier.summary)),
    }


def print_runs(screen: Screen, results: Results, earlier: Results) -> None:
    """Print the folder and the date of the two runs that are compared."""
    for role, run in (("Tested:  ", results), ("Earlier: ", earlier)):
        when = f" (scored {run.summary.created})" if run.summary.created else ""
        screen.say((role, "dim"), one_line(str(run.folder)), (when, "dim"))
    screen.say()


def pair_row(pair: Pair) -> list[str]:
    """Return a pair's cells for `PAIR_COLUMNS`."""
    record = f"{pair.wins}-{pair.ties}-{pair.losses}"
    return [
        pair.a,
        pair.b,
        span(pair.difference_min, pair.difference_max, signed=True),
        why_no_interval(pair) or span(pair.ci_low, pair.ci_high, signed=True),
        p_value(pair.p_adjusted),
        f"{record} ({pair.undecided} open)" if pair.undecided else record,
    ]


def why_no_interval(pair: Pair) -> str | None:
    """Return the words that replace an interval if the difference is the same in every scenario."""
    return "same on each" if pair.test == "sign" and not pair.is_range else None


def change_cells(pair: Pair) -> list[str]:
    """Return the cells for `CHANGE_COLUMNS`, which compare an agent with its earlier run."""
    return pair_row(pair)[2:]


def lift_rows(pairs: Sequence[Pair]) -> Iterator[list[str]]:
    """Yield a row for each scenario: its name, then each pair's difference on it."""
    columns = [
        {lift.scenario: span(lift.low, lift.high, signed=True) for lift in pair.lifts}
        for pair in pairs
    ]
    for scenario in sorted({scenario for column in columns for scenario in column}):
        yield [scenario, *(column.get(scenario, NOTHING) for column in columns)]


def movement(pair: Pair) -> str:
    """Describe a significant change, as in `fell by 5.0 points over 9 scenarios`."""
    verb = "fell" if pair.is_worse else "rose"
    return f"{verb} by {pair.lead} points over {plural(pair.scenarios, 'scenario')}"


def criterion_label(scenario: str, name: str, description: str, penalty: bool = False) -> str:
    """Name a criterion in one line, adding its description to a bare name such as `check-3`."""
    label = f"{scenario}: {'avoids the penalty: ' if penalty else ''}{short_name(name)}"
    if description not in ("", name) and " " not in name:
        label += f" ({description})"
    too_long = len(label) > MOST_LABEL_CHARACTERS
    return one_line(label[: MOST_LABEL_CHARACTERS - 3] + "..." if too_long else label)


def print_comparison(
    screen: Screen,
    comparison: Comparison,
    by: Mapping[str, list[dict[str, Any]]],
    *,
    everything: bool,
) -> None:
    """Print a whole comparison. `by` holds the scores for each tag that was asked for."""
    most = None if everything else FEW
    for pair in comparison.pairs:
        screen.say((pair.sentence, "bold" if pair.significant else ""))
    if not comparison.pairs:
        screen.say("There is only one agent. To see how it changed, add --against EARLIER_RUN.")
    print_leaderboard(screen, comparison)
    print_pass_k(screen, comparison.pass_k)
    agents = [row.agent for row in comparison.agents]
    for tag, groups in by.items():
        print_groups(screen, tag, "value", groups, agents)
    if comparison.pairs:
        screen.heading("Differences, paired by scenario")
        screen.table(PAIR_COLUMNS, map(pair_row, comparison.pairs), left=2)
    if len(comparison.pairs) > 1:
        screen.say((f"p allows for {len(comparison.pairs)} comparisons (Holm).", "dim"))
    if comparison.trial_spread:
        screen.heading("Spread between trials")
        rows = ([agent, f"{spread:.1f}"] for agent, spread in comparison.trial_spread.items())
        screen.table(["Agent", "Standard deviation"], rows)
    if (comparison.baseline or comparison.against_earlier) and comparison.pairs:
        _print_lifts(screen, comparison)
        for pair in comparison.pairs:
            screen.heading(f"Criteria: {pair.a} against {pair.b}")
            own = [change for change in comparison.changes if change.agent == pair.a]
            _print_changes(screen, own, most, flips_only=comparison.against_earlier)
    _print_rubric_edits(screen, comparison, most)
    if comparison.category_rows and "category" not in by:
        print_groups(screen, "category", "category", comparison.category_rows, agents)
    print_branches(screen, comparison.branches, agents, everything=everything)
    _print_unanimous(screen, comparison, most)


def _print_rubric_edits(screen: Screen, comparison: Comparison, most: int | None) -> None:
    if edits := comparison.rubric_edits:
        screen.heading("Rubric edits since the earlier run")
        for edit in edits[:most]:
            label = criterion_label(edit.scenario, edit.criterion, "")
            screen.line((f"{edit.kind:12}", "dim"), label, indent=2)
        print_rest(screen, len(edits) - len(edits[:most]), indent=2)


def _print_unanimous(screen: Screen, comparison: Comparison, most: int | None) -> None:
    for passed, verb in ((False, "fails"), (True, "passes")):
        if same := [criterion for criterion in comparison.unanimous if criterion.passed == passed]:
            screen.heading(f"Every agent {verb} {plural(len(same), 'criterion', 'criteria')}")
            for one in same[:most]:
                label = criterion_label(one.scenario, one.criterion, one.description, one.penalty)
                screen.line(label, indent=2)
            print_rest(screen, len(same) - len(same[:most]), indent=2)


def _print_lifts(screen: Screen, comparison: Comparison) -> None:
    against = comparison.baseline or "the earlier run"
    screen.heading(f"Lift over {against}")
    screen.table(["Scenario", *(pair.a for pair in comparison.pairs)], lift_rows(comparison.pairs))


def _print_changes(
    screen: Screen, changes: list[CriterionChange], most: int | None, *, flips_only: bool
) -> None:
    counts = Counter(change.kind for change in changes)
    if flips_only and not counts["helped"] and not counts["regressed"]:
        screen.say("No criterion flipped.", indent=2)
    for kind, (title, colour) in KINDS.items():
        flipped = kind in ("helped", "regressed")
        if not counts[kind] or (flips_only and not flipped and kind != "unresolved"):
            continue
        title = "Improved" if flips_only and kind == "helped" else title
        screen.say((title, f"bold {colour}"), f" ({counts[kind]:,})", indent=2)
        limit = most and (most * 4 if flips_only else most)
        shown = [change for change in changes if change.kind == kind][:limit]
        for change in shown:
            label = criterion_label(
                change.scenario, change.criterion, change.description, change.penalty
            )
            screen.line((f"{change.points:5.1f} points  ", "dim"), label, indent=2)
        print_rest(screen, counts[kind] - len(shown), indent=3)


def print_rest(screen: Screen, count: int, indent: int) -> None:
    """Print how many items a shortened list leaves out, if any."""
    if count:
        screen.say((f"and {count:,} more; --all lists them", "dim"), indent=indent)
