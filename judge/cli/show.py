from typing import Annotated

from typer import Argument, Option

from judge.cli.options import Json, Scored
from judge.core.errors import check_names


def show(
    run: Scored,
    agent: Annotated[str | None, Argument(metavar="AGENT", help="Only this agent.")] = None,
    scenario: Annotated[str | None, Argument(metavar="SCENARIO", help="Only this one.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Passes too, as when a scenario is named.")
    ] = False,
    json: Json = False,
) -> None:
    """Say why submissions lost points."""
    from judge.api.reading import load
    from judge.cli.console import print_json
    from judge.report.explanations import print_verdicts
    from judge.report.scoreboard import print_caveat
    from judge.report.terminal import Screen
    from judge.store.results import verdict_json

    results = load(run)
    check_names("agent", filter(None, [agent]), {v.agent for v in results.records})
    check_names("scenario", filter(None, [scenario]), {v.scenario for v in results.records})
    chosen = [
        v for v in results.records if agent in (None, v.agent) and scenario in (None, v.scenario)
    ]
    if json:
        print_json([verdict_json(verdict) for verdict in chosen])
    else:
        print_verdicts(Screen(), chosen, everything=everything or scenario is not None)
    print_caveat(Screen(stderr=json), results)
