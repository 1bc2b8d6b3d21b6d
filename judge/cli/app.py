"""The `judge` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from judge import __version__
from judge.cli import (
    audit,
    batch,
    cache,
    calibrate,
    compare,
    draft,
    init,
    lint,
    report,
    review,
    run,
    show,
    trend,
)
from judge.cli.options import BAD_INPUT, INTERRUPTED, UNRESOLVED
from judge.core.errors import InputError, JudgeError
from judge.core.text import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    run.run,
    batch.batch,
    compare.compare,
    trend.trend,
    show.show,
    report.report,
    draft.draft,
    lint.lint,
    review.review,
    calibrate.calibrate,
    audit.audit,
    init.init,
    cache.cache,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"judge {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Score AI agents' work against weighted checklists, with a language model as the judge."""


def main() -> None:
    # Imports and results make many objects and few cycles; collecting often only costs time.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every terminal takes all of Unicode
    try:
        app(prog_name="judge")
    except JudgeError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else UNRESOLVED)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            print("\nInterrupted. Finished work is kept; run it again to go on.", file=sys.stderr)
        raise
