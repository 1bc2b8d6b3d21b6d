"""The commands that check the judge: `audit`, `review` and `calibrate`."""

import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from judge.cli import flags
from judge.cli.console import (
    ConsoleListener,
    ExitCode,
    kill_signals_as_ctrl_c,
    print_estimate,
    print_json,
)


def review(
    run: flags.ScoredRun,
    reviewer: Annotated[
        str,
        Option(
            "--as",
            metavar="NAME",
            show_default=False,
            help="Label under this name, beside other people.",
        ),
    ] = "",
    port: Annotated[
        int,
        Option(
            min=0, max=65535, metavar="N", show_default=False, help="Default: any that is free."
        ),
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Check and overrule verdicts in your browser."""
    import webbrowser

    from judge.features.review import serve

    with (
        kill_signals_as_ctrl_c(),
        serve.review(run, port=port, reviewer=reviewer, listener=ConsoleListener()) as server,
        suppress(KeyboardInterrupt),
    ):
        # The queue of doubtful verdicts shows other people's labels, so a named reviewer starts on
        # the random queue.
        address = f"{server.url}#/review{'?queue=random' if reviewer else ''}"
        print(address, flush=True)
        print(
            "Each answer is saved at once to the run's _labels.csv. Ctrl-C ends.", file=sys.stderr
        )
        if sys.stdout.isatty() and not no_browser:
            # Opening some browsers blocks until they close, which would keep us from serving the
            # page.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()


def calibrate(
    run: flags.ScoredRun,
    labels: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A CSV of agent, scenario, [trial,] criterion, verdict, [reviewer]. Repeat it for "
            "each person's file. Default: RUN/_labels.csv.",
        ),
    ] = None,
    random_sample: Annotated[
        bool, Option("--random-sample", help="All of these labels were drawn at random.")
    ] = False,
    save: Annotated[
        bool, Option("--save", help="Keep the fitted threshold, in RUN/_threshold.json.")
    ] = False,
    json: flags.Json = False,
) -> None:
    """Measure the judge against people's labels, and correct the scores."""
    from judge.features.calibrate import run_calibration
    from judge.features.calibrate.output import calibration_notices, print_calibration
    from judge.report.terminal import Screen

    listener = ConsoleListener()
    found = run_calibration.calibrate(
        run, labels=labels, random_sample=random_sample, save=save, listener=listener
    )
    if json:
        print_json(found.model_dump())
    else:
        print_calibration(Screen(), found)
    for notice in calibration_notices(found):
        listener.warn(notice)


@flags.takes(
    *flags.RUN_FLAGS, *flags.JUDGE_FLAGS, *flags.CALL_FLAGS, omit=("reasons", "floor", "metric")
)
def audit(
    run: flags.ScoredRun,
    sample: Annotated[int, Option(metavar="N", help="Verdicts for each probe.")] = 30,
    seed: Annotated[int, Option(metavar="N", help="Another number draws another sample.")] = 0,
    out: Annotated[
        Path | None, Option(metavar="RESULTS", help="The results to read. Default: RUN/_judge.")
    ] = None,
    dry_run: flags.DryRun = False,
    yes: flags.Yes = False,
    json: flags.Json = False,
    **options: Any,
) -> None:
    """Test the judge on a scored run, with no labels. No score changes."""
    from judge.features.audit import run_audit
    from judge.features.audit.output import print_audit
    from judge.report.terminal import Screen

    with ConsoleListener(yes=yes) as listener:
        options.update(sample=sample, seed=seed, out=out, listener=listener)
        if dry_run:
            estimate = run_audit.audit(run, dry_run=True, **options)
            return print_estimate(estimate, as_json=json)
        found = run_audit.audit(run, dry_run=False, **options)
    if json:
        print_json(found.model_dump())
    else:
        print_audit(Screen(), found)
    if found.errors:
        raise Exit(ExitCode.UNRESOLVED)
