"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

GATE_FAILED, BAD_INPUT, UNRESOLVED, INTERRUPTED = 1, 2, 3, 130

Scored = Annotated[
    Path, Argument(metavar="RUN", help="A run's folder or table, or its results folder.")
]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Agents = Annotated[list[str] | None, Option(metavar="NAME", help="Only this agent; repeatable.")]
Scenarios = Annotated[
    list[str] | None, Option(metavar="NAME", help="Only this scenario; repeatable.")
]
Baseline = Annotated[
    str | None,
    Option(
        metavar="AGENT",
        help="Compare each agent with this one. Default: the setting `baseline`, else an agent "
        "called baseline, without_skill or old_skill.",
    ),
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Settings. Default: the nearest config.yaml.")
]
CacheDir = Annotated[
    Path | None, Option(metavar="DIR", help="Where replies are kept. Default: your cache folder.")
]
