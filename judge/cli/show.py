"""The commands that present one run's results: `show` and `report`."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from judge.cli import flags
from judge.cli.console import ConsoleListener, print_json
from judge.core.errors import InputError, check_names
from judge.core.text import printable


def show(
    run: flags.ScoredRun,
    agent: Annotated[str | None, Argument(metavar="AGENT", help="Only this agent.")] = None,
    scenario: Annotated[str | None, Argument(metavar="SCENARIO", help="Only this one.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Passes too, as when a scenario is named.")
    ] = False,
    json: flags.Json = False,
) -> None:
    """Say why submissions lost points, verdict by verdict."""
    from judge.api.load import load
    from judge.report.explanations import print_verdicts
    from judge.report.terminal import Screen
    from judge.results.folder import verdict_json

    results = load(run, listener=ConsoleListener())
    log = results.scored.log
    check_names("agent", filter(None, [agent]), {name.agent for name in log})
    check_names("scenario", filter(None, [scenario]), {name.scenario for name in log})
    chosen = (log[n] for n in log if agent in (None, n.agent) and scenario in (None, n.scenario))
    if json:
        print_json([verdict_json(verdict) for verdicts in chosen for verdict in verdicts])
    else:
        print_verdicts(
            Screen(), chosen, results.summary, everything=everything or scenario is not None
        )
    if weakness := results.summary.weakness:
        Screen(stderr=json).say((f"\n{weakness}", "yellow"))


class Format(StrEnum):
    """The formats that `report` can produce."""

    HTML = "html"
    MARKDOWN = "markdown"
    JUNIT = "junit"


def report(
    run: flags.ScoredRun,
    form: Annotated[
        Format, Option("--format", help="html writes report.html; the others print.")
    ] = Format.HTML,
    baseline: flags.SettingFlag[str] = None,
    against: Annotated[
        Path | None,
        Option(metavar="EARLIER_RUN", help="With markdown: say what changed since that run."),
    ] = None,
    rename: flags.Rename = None,
    agent: flags.Agents = None,
    scenario: flags.Scenarios = None,
    metric: flags.Metric = None,
) -> None:
    """Write the report again, or print it for a pull request or a test dashboard."""
    from judge.api.load import checked_metric, find_results, load, rewrite, warn_about
    from judge.features.why.output import comment_rows
    from judge.report.junit import junit
    from judge.report.markdown import markdown, markdown_against

    if baseline and form is Format.JUNIT:
        raise InputError("--baseline goes with --format html or markdown.")
    if against and form is not Format.MARKDOWN:
        raise InputError("--against goes with --format markdown.")
    if metric and form is not Format.MARKDOWN:
        raise InputError(
            f"--metric goes with --format markdown. For the page, run `judge batch {run} --metric "
            f"{metric}` with the same judge, which asks nothing twice."
        )
    if against and baseline:
        raise InputError("Compare with a baseline or with an earlier run, not both.")
    if rename and not against:
        raise InputError("--rename pairs agents across runs, so it needs --against EARLIER_RUN.")
    if (agent or scenario) and not against:
        raise InputError("--agent and --scenario narrow a report with --against EARLIER_RUN.")
    if form is Format.HTML:
        folder = find_results(run)
        warn_about(folder, rewrite(folder, baseline), ConsoleListener())
        return print(printable(str(folder.report)))
    results = load(run, metric=checked_metric(metric), listener=ConsoleListener())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if against:
        earlier = load(against, metric=checked_metric(metric), listener=ConsoleListener())
        themes = [row for row in comment_rows(results) if not agent or row[0] in agent]
        sys.stdout.write(
            markdown_against(
                results,
                earlier,
                themes,
                rename=rename,
                agents=agent or (),
                scenarios=scenario or (),
            )
        )
    elif form is Format.JUNIT:
        sys.stdout.write(junit(results))
    else:
        sys.stdout.write(markdown(results, baseline, comment_rows(results)))
