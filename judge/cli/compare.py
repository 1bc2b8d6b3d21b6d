"""The commands that compare agents and runs: `compare` and `trend`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from judge.cli import flags
from judge.cli.console import ConsoleListener, ExitCode, print_json
from judge.core.errors import InputError


def compare(
    run: flags.ScoredRun,
    earlier_run: Annotated[
        Path | None, Argument(metavar="EARLIER_RUN", help="The same as --against.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="EARLIER_RUN", help="Compare each agent with itself there.")
    ] = None,
    rename: flags.Rename = None,
    baseline: flags.SettingFlag[str] = None,
    agent: flags.Agents = None,
    scenario: flags.Scenarios = None,
    metric: flags.Metric = None,
    by: Annotated[
        list[str] | None, Option(metavar="TAG", help="Also give scores by this tag; repeatable.")
    ] = None,
    min_score: Annotated[
        float | None,
        Option(metavar="N", help="Exit 1 unless every agent is sure of this score."),
    ] = None,
    fail_on_regression: Annotated[
        bool,
        Option(
            "--fail-on-regression",
            help="Exit 1 on a drop beyond noise, and 3 if what was not seen could hide one.",
        ),
    ] = False,
    everything: Annotated[bool, Option("--all", help="List every criterion and branch.")] = False,
    json: flags.Json = False,
) -> None:
    """Say which agent is better, by how much, and how sure that is."""
    from judge.api.load import find_results, read_results
    from judge.api.run_notices import about_labels
    from judge.report.comparison_text import (
        comparison_json,
        print_comparison,
        print_runs,
        runs_json,
    )
    from judge.report.scoreboard import print_caveat, print_early_estimate
    from judge.report.terminal import Screen
    from judge.results.compare.comparison import NoSharedAgentError
    from judge.results.compare.sides import is_reversed
    from judge.results.gates import check_gates

    if earlier_run and against:
        raise InputError("Name the earlier run once: `judge compare NEW --against OLD`.")
    folders = [find_results(path) for path in (run, against or earlier_run) if path]
    results = read_results(folders[0], metric=metric)
    earlier = read_results(folders[1], metric=metric) if len(folders) > 1 else None
    try:
        comparison = results.comparison(
            earlier, baseline=baseline, agent=agent, scenario=scenario, rename=rename
        )
        gates = check_gates(
            comparison, agent or (), min_score, fail_on_regression, results, earlier
        )
    except NoSharedAgentError as error:
        if min_score is None and not fail_on_regression:
            raise
        # With no shared agent the gates are undecided, but the run can still be shown and checked
        # against --min-score.
        comparison = results.comparison(agent=agent, scenario=scenario)
        gates = check_gates(comparison, agent or (), min_score, results=results)
        gates.undecided.append(str(error))
    groups = {tag: comparison.scores_by(tag) for tag in by or ()}
    if json:
        rows = [row for own in groups.values() for row in own]
        found = comparison_json(comparison) | runs_json(results, earlier)
        print_json({**found, "by": rows, "gates": asdict(gates)})
    if earlier:
        print_runs(Screen(stderr=json), results, earlier)
    if not json:
        print_comparison(Screen(), comparison, groups, everything=everything)
        if results.estimate and not (earlier or agent or scenario):
            print_early_estimate(Screen(), results.estimate)
    weak = earlier if earlier and earlier.summary.caveat else results
    print_caveat(Screen(stderr=json), weak)
    notices = Screen(stderr=True)
    damage = dict.fromkeys(line for folder in folders for line in folder.warnings)
    for line in (*damage, *about_labels(results), *comparison.warnings, *gates.notes):
        if line not in gates.undecided:
            notices.say((line, "yellow"))
    for line in (*gates.failed, *gates.undecided):
        notices.say((f"Gate not passed: {line}", "bold red"))
    if gates.failed or gates.undecided:
        raise Exit(ExitCode.GATE_FAILED if gates.failed else ExitCode.UNRESOLVED)
    if fail_on_regression and earlier and is_reversed(results.summary, earlier.summary):
        notices.say(("Gates passed, but the order of the runs may be reversed.", "bold yellow"))
    elif gates.any_checked:
        notices.say((f"Gates passed{' on a sample' if comparison.sample else ''}.", "green"))


class Order(StrEnum):
    """The orders in which `trend` can put the runs."""

    CREATED = "created"
    GIVEN = "given"


def trend(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="Runs' folders or tables, or results folders.")
    ],
    chart: Annotated[
        Path | None,
        Option("--chart", "--out", metavar="FILE.svg", help="Also draw it, with intervals."),
    ] = None,
    order: Annotated[
        Order, Option(help="By when each was made, or as given, oldest first.")
    ] = Order.CREATED,
    rename: flags.Rename = None,
    agent: flags.Agents = None,
    scenario: flags.Scenarios = None,
    metric: flags.Metric = None,
    everything: Annotated[bool, Option("--all", help="List every criterion.")] = False,
    json: flags.Json = False,
) -> None:
    """Follow each agent across runs, and say when a criterion began to fail."""
    from judge.api.load import checked_metric
    from judge.features.trend import load_runs
    from judge.features.trend.output import print_trend, trend_json
    from judge.report.terminal import Screen

    found = load_runs.trend(
        runs,
        order=order.value,
        rename=rename,
        agent=agent,
        scenario=scenario,
        metric=checked_metric(metric),
        chart=chart,
        listener=ConsoleListener(),
    )
    screen = Screen(stderr=json)
    if json:
        print_json(trend_json(found))
    else:
        print_trend(screen, found, everything=everything)
        screen.say()
        screen.say(f"Chart: {chart}" if chart else ("--chart FILE.svg draws it.", "dim"))
    if found.caveat:
        screen.say((found.caveat, "yellow"))
