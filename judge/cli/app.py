"""The entry point of the `judge` command. A subcommand imports what it needs only when it runs."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from judge import __version__
from judge.cli import batch, choose, compare, draft, housekeeping, review, run, score, show, why
from judge.cli.console import ExitCode
from judge.cli.flags import Command, with_flags
from judge.core.errors import InputError, JudgeError, PluginError
from judge.core.text import printable

COMMANDS: tuple[Command, ...] = (
    run.run,
    batch.batch,
    score.score,
    compare.compare,
    compare.trend,
    why.why,
    show.show,
    show.report,
    draft.draft,
    draft.lint,
    review.review,
    review.calibrate,
    review.audit,
    choose.choose,
    housekeeping.init,
    housekeeping.cache,
)
"""The subcommands, in the order in which `judge --help` lists them."""


def _build_app(arguments: Sequence[str]) -> typer.Typer:
    """Build the parser. Only the chosen command gets its flags, since they need pydantic."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_top)
    # No flag of `judge` itself takes a value, so the first non-flag argument names the command.
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    for command in COMMANDS:
        if command.__name__ == chosen:
            app.command(command.__name__)(with_flags(command))
        else:
            app.command(command.__name__, help=command.__doc__)(_only_listed)
    return app


def _only_listed() -> None:
    raise AssertionError("A command that was not chosen was run.")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"judge {__version__}")
        raise typer.Exit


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
    """Run the command line. A `JudgeError` is printed without a traceback."""
    # Imports and results make many objects and few cycles; collecting often only costs time.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every terminal takes all of Unicode
    try:
        _build_app(sys.argv[1:])(prog_name="judge")
    except JudgeError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(_exit_code(error).value)
    except SystemExit as stop:
        if stop.code == ExitCode.INTERRUPTED:
            print("\nInterrupted. Finished work is kept; run it again to go on.", file=sys.stderr)
        raise


def _exit_code(error: JudgeError) -> ExitCode:
    """Return exit code 2 for bad input found before any call was sent, and 3 for other errors."""
    if isinstance(error, PluginError):
        from judge.api.sending import LatePluginError

        return ExitCode.UNRESOLVED if isinstance(error, LatePluginError) else ExitCode.BAD_INPUT
    return ExitCode.BAD_INPUT if isinstance(error, InputError) else ExitCode.UNRESOLVED
