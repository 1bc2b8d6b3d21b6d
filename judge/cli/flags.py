"""The flags that commands share. The flags for settings are built from the fields of `Settings`.

A command takes a setting's flag in one of two ways. To use the value itself, it has a parameter
such as `baseline: SettingFlag[str] = None`. To pass values on to the Python API, it names the
flags in `@takes(...)`, and receives them in `**options`.
"""

import inspect
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from typer import Argument, Option

T = TypeVar("T")
Command = Callable[..., None]

RUN_FLAGS = ("rubrics", "config", "layout", "columns", "base", "agent", "scenario")
"""The flags that say how a run is read, and which of its agents and scenarios are used."""
JUDGE_FLAGS = (
    "model",
    "base_url",
    "probability",
    "threshold",
    "reasons",
    "votes",
    "escalate",
    "group",
    "floor",
    "metric",
    "unproven",
    "concurrency",
    "max_cost",
)
"""The flags that choose the judge, how it grades, and its limits."""
SAMPLE_FLAGS = ("sample", "seed", "until_decided", "margin")
"""The flags that make `batch` judge only a sample of a run, or stop early."""
CALL_FLAGS = ("dry_run", "offline", "cache_dir", "yes", "json")
"""The flags that come last in the help of a command that calls a model."""

_FROM_SETTINGS = object()
SettingFlag = Annotated[T | None, _FROM_SETTINGS]

ScoredRun = Annotated[
    Path, Argument(metavar="RUN", help="A run's folder or table, or its results folder.")
]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Agents = Annotated[list[str] | None, Option(metavar="NAME", help="Only this agent; repeatable.")]
Scenarios = Annotated[
    list[str] | None, Option(metavar="NAME", help="Only this scenario; repeatable.")
]
Rename = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="Pair an agent with its later name; repeatable."),
]
Metric = Annotated[
    str | None,
    Option(metavar="NAME", help="score or pass_rate. Default: the one that it was scored by."),
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Settings. Default: the nearest config.yaml.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate calls and cost only.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Don't ask before a download or a long run.")]
_Offline = Annotated[bool, Option("--offline", help="Use only the replay and cache.")]
_Record = Annotated[bool, Option("--record", help="Write RUN/_replay.jsonl.")]
_Sample = Annotated[
    int | None, Option(metavar="N", help="Judge only N scenarios, drawn at random.")
]
_Seed = Annotated[int | None, Option(metavar="S", help="Draw another sample. Default: 0.")]
_UntilDecided = Annotated[
    bool, Option("--until-decided", help="Judge in rounds, and stop when the agents are ordered.")
]
_Margin = Annotated[
    float | None,
    Option(metavar="POINTS", help="--until-decided: a gap too small to matter. Default: 3."),
]

# The flag and the default of each keyword of the Python API that is not a setting.
_OTHER_KEYWORDS: dict[str, tuple[Any, Any]] = {
    "config": (Config, None),
    "agent": (Agents, None),
    "scenario": (Scenarios, None),
    "offline": (_Offline, False),
    "record": (_Record, False),
    "sample": (_Sample, None),
    "seed": (_Seed, None),
    "until_decided": (_UntilDecided, False),
    "margin": (_Margin, None),
}

_flags_taken: dict[Command, list[str]] = {}


def takes(*names: str, omit: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command the flags with these names, except for those in `omit`.

    `--help` lists the command's own parameters first, and then these flags in the order given. To
    list one of the command's own parameters among the flags, include it in `names`.
    """

    def decorate(command: Command) -> Command:
        _flags_taken[command] = [name for name in names if name not in omit]
        return command

    return decorate


def to_keep(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that a suggested follow-up command must repeat to use the same judge."""
    return {name: options.get(name) for name in ("config", "base", *JUDGE_FLAGS, "cache_dir")}


def next_command(*words: object, **options: object) -> str:
    """Return a `judge` command line to paste into a shell, omitting options that are None."""
    command = ["judge", *map(str, words)]
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            command.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            may_hold_key = name == "base_url" and re.search("[@?]", str(value))
            command += [f"--{flag}", "URL" if may_hold_key else str(value)]
    return shlex.join(command)


def with_flags(command: Command) -> Command:
    """Return the command with all of its flags in its signature, where typer looks for them."""
    signature = inspect.signature(command).parameters
    own = {name: one for name, one in signature.items() if one.kind is not Parameter.VAR_KEYWORD}
    taken = _flags_taken.get(command, [])
    names = [name for name in own if name not in taken] + taken
    parameters = [_parameter(name, own.get(name)) for name in names]

    def call(**values: Any) -> None:
        command(**values)

    call.__doc__ = command.__doc__
    call.__annotations__ = {one.name: one.annotation for one in parameters}
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


def _parameter(name: str, own: Parameter | None) -> Parameter:
    if own and _FROM_SETTINGS not in get_args(own.annotation):
        annotation, default = own.annotation, own.default
    elif name in _OTHER_KEYWORDS:
        annotation, default = _OTHER_KEYWORDS[name]
    else:
        annotation, default = _flag_of_setting(name), None  # None means that the config decides
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _flag_of_setting(name: str) -> Any:
    """Build the annotation from which typer makes a setting's flag."""
    from judge.config import Flag, Settings

    field = Settings.model_fields[name]
    (flag,) = (mark for mark in field.metadata if isinstance(mark, Flag))
    meaning = flag.help or (field.description or "").replace("`", "")
    # Any other type is taken as text, which `Settings` parses and checks.
    parsed_as: Any = str
    for kind in (bool, int, float, Path):
        if field.annotation in (kind, kind | None):
            parsed_as = kind
    return Annotated[parsed_as | None, Option(metavar=flag.metavar, help=meaning)]
