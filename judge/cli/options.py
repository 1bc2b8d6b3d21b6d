"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

GATE_FAILED, BAD_INPUT, UNRESOLVED, INTERRUPTED = 1, 2, 3, 130


def text(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning)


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
Rename = Annotated[
    list[str] | None, text("OLD=NEW", "Pair an agent with its later name; repeatable.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Settings. Default: the nearest config.yaml.")
]
CacheDir = Annotated[
    Path | None, Option(metavar="DIR", help="Where replies are kept. Default: your cache folder.")
]
Rubrics = Annotated[
    Path | None,
    text("DIR", "Default: the nearest rubrics/ or evals/. For a table, one file will do."),
]
Layout = Annotated[
    str | None, text("PATTERN", "Another layout, as '{agent}/eval-{scenario}-output.md'.")
]
Columns = Annotated[str | None, text("PAIRS", "A table's columns, as agent=model,output=text.")]
Base = Annotated[
    str | None, text("REF|FOLDER", "Judge only the changes from there. Or: inputs, none.")
]
Model = Annotated[
    str | None,
    text("JUDGE", "local (the default), or PROVIDER[:MODEL], such as openai or compatible:qwen3."),
]
BaseUrl = Annotated[str | None, text("URL", "The judge's server.")]
Probability = Annotated[
    bool | None, Option(help="Judge by the probability of Yes over No. Default: local does.")
]
Threshold = Annotated[
    float | None, text("P", "The probability that passes. Default: as saved, else 0.5.")
]
Reasons = Annotated[
    bool | None, Option(help="Explain those verdicts, in a second call. Default: if recorded.")
]
Votes = Annotated[int | None, text("N", "Ask up to N times; the median wins.")]
Escalate = Annotated[str | None, text("JUDGE", "Send doubtful verdicts to this judge.")]
Group = Annotated[int | None, text("N", "Judge up to N criteria in one call.")]
Unproven = Annotated[
    str | None, text("HOW", "Credit with no real quote: count, unresolved or fail.")
]
Concurrency = Annotated[int | None, text("N", "Most calls in flight. Default: 32.")]
MaxCost = Annotated[float | None, text("USD", "Never spend more than this.")]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate calls and cost only.")]
Offline = Annotated[bool, Option("--offline", help="Use only the replay and cache.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Don't ask before a download or a long run.")]
