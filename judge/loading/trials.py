"""Tell a scenario's repeated attempts from one attempt's own numbered folders."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from judge.core.errors import InputError
from judge.core.ordering import in_natural_order
from judge.core.text import file_name, some_of

_DIGITS = re.compile("[0-9]{1,9}")
_TRIAL = re.compile(r"(?i)(trial|attempt|run)[-_ .#]*(\d{1,9})")
_LIKE_A_TRIAL = re.compile(
    r"(?i)(trial|attempt|run)[-_ .].*|(trial|attempt|run|try|sample|seed|rollout|rep|repeat"
    r"|repetition|replicate|epoch|take|iter|iteration|t|r|v|)[-_ .=]*\d+"
)
BOOKKEEPING = {"eval_metadata.json", "benchmark.json", "benchmark.md", "timing.json"}
_SETUP = re.compile(r"(?i).*\.log|(config|meta(data)?|task|prompt)\.\w+|inputs")
_NOTES = re.compile(r"(?i)(readme|notes?)(\.\w+)?")
_MEASUREMENTS = re.compile(
    r"(?i).*\.(csv|tsv|jsonl?|ya?ml|log|out|png|jpe?g|svg|np[yz]|pkl|pth?|ckpt|safetensors|h5|bin"
    r"|parquet)|.*(log|std(out|err)|metrics|tfevents).*"
)


class Trial(NamedTuple):
    number: int
    path: Path
    beside: tuple[str, ...] = ()
    """What its scenario's folder holds that belongs to no trial."""


def trials_in(
    folder: Path, entries: Sequence[Path], notify: Callable[[str], None], *, in_workspace: bool
) -> list[Trial]:
    """The attempts among a scenario folder's `entries`; or the folder itself, if it is one."""
    whole = [Trial(1, folder)]
    entries = [path for path in entries if path.name not in BOOKKEEPING]
    numbered = {path: number for path in entries if (number := _number(path)) is not None}
    beside = tuple(file_name(path.name) for path in entries if path not in numbered)
    if not numbered or (beside and not any(path.is_dir() for path in numbered)):
        alike = [
            p.name for p in entries if _LIKE_A_TRIAL.fullmatch(p.stem if p.is_file() else p.name)
        ]
        if len(alike) == len(entries) > 1:
            notify(
                f"{folder}: {some_of(alike, 3)} are judged together, as one submission. If each "
                "is a trial, use --layout '{agent}/{scenario}/{trial}'."
            )
        return whole
    if (in_workspace and "outputs" not in beside) or _are_trials(list(numbered), beside):
        return [Trial(number, path, beside) for path, number in numbered.items()]
    names = some_of([path.name for path in numbered], 3)
    is_work_beside = not all(_NOTES.fullmatch(name) or _SETUP.fullmatch(name) for name in beside)
    if is_work_beside and all(map(_holds_only_measurements, numbered)):
        notify(
            f"{folder}: judged as one submission. There is only data in {names}, which is taken "
            f"to go with {some_of(list(beside), 3)} and not for trials."
        )
        return whole
    raise InputError(
        f"{folder}: can't tell if {names} are trials, or parts of one submission with "
        f"{some_of(list(beside), 3)}. For trials, move the rest away or use "
        "--layout '{agent}/{scenario}/{trial}'. For one submission, use "
        "--layout '{agent}/{scenario}'."
    )


def numbered_trials(labels: Mapping[Path, str]) -> dict[Path, int]:
    """A number for each path that a layout's {trial} matched, unless it is a stray beside them."""
    numbers = {path: int(label) for path, label in labels.items() if _DIGITS.fullmatch(label)}
    if numbers:
        return numbers
    paths = [path for path in labels if _LIKE_A_TRIAL.fullmatch(Path(labels[path]).stem)]
    paths = paths or [path for path in labels if path.is_dir() or labels[path] != path.name]
    digits = [_DIGITS.findall(labels[path]) for path in paths]
    if all(len(found) == 1 for found in digits) and len({int(d[0]) for d in digits}) == len(paths):
        return {path: int(found[0]) for path, found in zip(paths, digits, strict=True)}
    names = sorted({labels[path] for path in paths}, key=in_natural_order)
    return {path: names.index(labels[path]) + 1 for path in paths}


def _number(path: Path) -> int | None:
    if path.is_dir():
        found = _TRIAL.fullmatch(path.name)
        return int(found[2]) if found else None
    found = _TRIAL.fullmatch(path.stem)  # a run1.csv is likelier the agent's own
    return int(found[2]) if found and found[1].lower() != "run" else None


def _are_trials(numbered: list[Path], beside: tuple[str, ...]) -> bool:
    others = [name for name in beside if not _SETUP.fullmatch(name)]
    if not others:
        return True
    if not all(map(_NOTES.fullmatch, others)):
        return False
    # A README beside the runs of an experiment may be the report on them.
    is_run = any(path.name.lower().startswith("run") for path in numbered)
    return not is_run or not all(map(_holds_only_measurements, numbered))


def _holds_only_measurements(folder: Path) -> bool:
    names = (name for _, _, names in os.walk(folder) for name in names if name[0] != ".")
    return folder.is_dir() and all(map(_MEASUREMENTS.fullmatch, names))
