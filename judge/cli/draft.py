"""The commands that help to write rubrics: `draft` and `lint`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from judge.cli import flags
from judge.cli.console import ConsoleListener, ExitCode, print_estimate, print_json
from judge.core.text import one_line, plural


@flags.takes(
    "config", "base", *flags.JUDGE_FLAGS, *flags.CALL_FLAGS, omit=("reasons", "floor", "metric")
)
def draft(
    task: Annotated[
        Path, Argument(metavar="TASK", help="A file, a scenario's folder, or - for standard input.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new .json or .yaml file. Default: print it.")
    ] = None,
    good: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Good work to try it on; repeatable.")
    ] = None,
    bad: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Bad work to try it on; repeatable.")
    ] = None,
    dry_run: flags.DryRun = False,
    yes: flags.Yes = False,
    json: flags.Json = False,
    **options: Any,
) -> None:
    """Have the judge write a first rubric from a task. It overwrites nothing."""
    from judge.features.draft import draft_rubric
    from judge.features.draft.output import draft_json, print_criteria, print_findings
    from judge.report.terminal import Screen

    source = sys.stdin.buffer.read() if str(task) == "-" else task
    with ConsoleListener(yes=yes) as listener:
        options.update(out=out, good=good, bad=bad, listener=listener)
        if dry_run:
            estimate = draft_rubric.draft(source, dry_run=True, **options)
            return print_estimate(estimate, as_json=json)
        found = draft_rubric.draft(source, dry_run=False, **options)
    if json or not out:
        print_json(draft_json(found) if json else found.document)
    else:
        print_criteria(Screen(), found)
    screen = Screen(stderr=json or not out)
    print_findings(screen, found)
    following = flags.next_command(
        "score",
        good[0] if good else "OUTPUT",
        rubric=out or "FILE",
        task=None if str(task) == "-" else _task_to_name(task, out),
        **flags.to_keep(options),
    )
    screen.say(f"To score work by it: {following}")
    if found.errors:
        raise Exit(ExitCode.UNRESOLVED)


def _task_to_name(task: Path, rubric: Path | None) -> Path | None:
    """Return the file to suggest as --task, or None if `judge score` will find it by itself."""
    from judge.rubrics.scenarios import scenario_folder, task_file_in

    file = task_file_in(task) if task.is_dir() else task
    found = task_file_in(scenario_folder(rubric)) if rubric else None
    return None if file and found and file.resolve() == found.resolve() else file


def lint(
    paths: Annotated[list[Path], Argument(metavar="PATH", help="Rubric files, or folders.")],
    json: flags.Json = False,
) -> None:
    """Check rubrics for errors and weaknesses."""
    from judge.report.terminal import Screen
    from judge.rubrics import lint

    found = lint.lint(paths)
    errors = sum(len(rubric.errors) for rubric in found)
    if json:
        print_json({"rubrics": [asdict(rubric) for rubric in found]})
    else:
        screen = Screen()
        for rubric in found:
            if rubric.errors or rubric.warnings or rubric.suggestions:
                screen.say((one_line(rubric.path), "bold"))
            for line in rubric.errors:
                screen.say(("error: ", "red"), line, indent=2)
            for line in rubric.warnings:
                screen.say(("warning: ", "yellow"), line, indent=2)
            for line in rubric.suggestions:
                screen.say(("suggestion: ", "dim"), line, indent=2)
        criteria = plural(sum(rubric.criteria for rubric in found), "criterion", "criteria")
        warnings = plural(sum(len(rubric.warnings) for rubric in found), "warning")
        screen.say(
            f"{plural(len(found), 'rubric')}, {criteria}: {plural(errors, 'error')}, {warnings}."
        )
    if errors:
        raise Exit(ExitCode.GATE_FAILED)
