"""The results folder: verdicts.jsonl, scores.csv and summary.json."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from judge.atomic import Staging
from judge.core.errors import InputError
from judge.core.syntax import describe
from judge.core.verdict import Verdict
from judge.store.cells import to_cell
from judge.store.summary import FORMAT, Summary

DEFAULT_FOLDER = "_judge"
SCORE_COLUMNS = ["agent", "scenario", "trial", "score", "score_min", "score_max"]

_VERDICT = TypeAdapter(Verdict)
_REMEDY = "Run `judge batch` on the whole run to write it again; cached replies are free."


def has_results(folder: Path) -> bool:
    return (folder / "summary.json").is_file() and (folder / "verdicts.jsonl").is_file()


def read_summary(folder: Path) -> Summary:
    path = folder / "summary.json"
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise NewerFormatError(f"{path} was written by a newer judge. Upgrade to read it.")
        return Summary.model_validate(data)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} can't be read: {_cause(error)}. {_REMEDY}") from None


class NewerFormatError(InputError):
    pass


def read_verdicts(folder: Path) -> list[Verdict]:
    path, verdicts, number = folder / "verdicts.jsonl", [], 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):  # noqa: B007
                if line.strip():
                    verdicts.append(_VERDICT.validate_json(line.removeprefix(b"\xef\xbb\xbf")))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}, line {number}: {_cause(error)}. {_REMEDY}") from None
    if not verdicts:
        raise InputError(f"{path} is empty. {_REMEDY}")
    return verdicts


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    fields: dict[str, Any] = _VERDICT.dump_python(verdict, mode="json")
    return fields


def write_results(
    stage: Staging,
    folder: Path,
    summary: Summary,
    verdicts: Iterable[Verdict],
    scores: Iterable[Sequence[Any]],
) -> None:
    with stage.open(folder / "verdicts.jsonl") as file:
        file.writelines(_json_line(_VERDICT.dump_json(verdict).decode()) for verdict in verdicts)
    with stage.open(folder / "scores.csv") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(SCORE_COLUMNS)
        for agent, scenario, trial, *numbers in scores:
            figures = ("" if math.isnan(number) else number for number in numbers)
            rows.writerow([to_cell(agent), to_cell(scenario), trial, *figures])
    with stage.open(folder / "summary.json") as file:
        file.write(summary.model_dump_json(indent=2) + "\n")
    if folder.name == DEFAULT_FOLDER and not (folder / ".gitignore").exists():
        with stage.open(folder / ".gitignore") as file:
            file.write("*\n")


def _json_line(text: str) -> str:
    """Some readers split lines at these characters too."""
    for character in () if text.isascii() else "\x85\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text + "\n"


def _cause(error: Exception) -> str:
    return describe(error)[0] if isinstance(error, ValidationError) else str(error)
