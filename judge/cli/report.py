import io
import sys
from enum import StrEnum
from typing import Annotated

from typer import Option

from judge.cli.options import Baseline, Scored


class Format(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    JUNIT = "junit"


def report(
    run: Scored,
    form: Annotated[
        Format, Option("--format", help="html writes report.html; the others print.")
    ] = Format.HTML,
    baseline: Baseline = None,
) -> None:
    """Write the report again, or print it for a pull request or a test dashboard."""
    from judge.api.reading import find_results, load, rewrite, warn_about
    from judge.cli.console import ConsoleListener
    from judge.core.errors import InputError
    from judge.core.text import printable
    from judge.report.junit import junit
    from judge.report.markdown import markdown

    if baseline and form is Format.JUNIT:
        raise InputError("--baseline goes with --format html or markdown.")
    if form is Format.HTML:
        folder = find_results(run)
        warn_about(folder, rewrite(folder, baseline), ConsoleListener())
        return print(printable(str(folder.report)))
    results = load(run, listener=ConsoleListener())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(junit(results) if form is Format.JUNIT else markdown(results, baseline))
