"""Locate and read the records that `judge run` keeps of each time it ran an agent.

They lie beside the agent's submissions, so they are never part of one.
"""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from judge.core.errors import InputError
from judge.core.submission import FORMAT, Execution, Given, Named, Planned, SubmissionId

FOLDER = "_executions"
_PLAN_NAME = re.compile(r"trial-([0-9]{1,9})\.plan")

Record = TypeVar("Record", Execution, Given, Named, Planned)


class _Versioned(BaseModel):
    format: int


def record_path(run: Path, name: SubmissionId) -> Path:
    """Return the path of the record of how the agent's command ended."""
    return run / name.agent / FOLDER / name.scenario / f"trial-{name.trial}.json"


def stderr_path(run: Path, name: SubmissionId) -> Path:
    """Return the path of the file that holds the command's standard error."""
    return record_path(run, name).with_suffix(".stderr")


def given_path(run: Path, name: SubmissionId) -> Path:
    """Return the path of the record of the files that the agent was given."""
    return record_path(run, name).with_suffix(".given")


def named_path(run: Path, name: SubmissionId) -> Path:
    """Return the path of the record of the files that the agent's command line mentions."""
    return record_path(run, name).with_suffix(".named")


def plan_path(run: Path, name: SubmissionId) -> Path:
    """Return the path of the file that records that `judge run` planned the attempt."""
    return record_path(run, name).with_suffix(".plan")


def read_plan(run: Path) -> dict[SubmissionId, Planned]:
    """Read the plan of every attempt that `judge run` was ever asked to make in this folder."""
    plan = {}
    for path in sorted(run.glob(f"[!._]*/{FOLDER}/*/trial-*.plan")):
        if (match := _PLAN_NAME.fullmatch(path.name)) and (planned := _read(path, Planned)):
            plan[SubmissionId(path.parts[-4], path.parts[-2], int(match[1]))] = planned
    return plan


def read_planned(run: Path, name: SubmissionId) -> Planned | None:
    """Read one attempt's plan record, or return None if it has none."""
    return _read(plan_path(run, name), Planned)


def read_named(run: Path, name: SubmissionId) -> Named | None:
    """Read the fingerprints of the files that the command line mentions, or return None."""
    return _read(named_path(run, name), Named)


def read_execution(run: Path, name: SubmissionId) -> Execution | None:
    """Read the record of how the agent's command ended, or return None if there is none."""
    return _read(record_path(run, name), Execution)


def read_given(run: Path, name: SubmissionId) -> dict[str, str] | None:
    """Read the fingerprint of each file that the agent was given, or return None."""
    given = _read(given_path(run, name), Given)
    return given.files if given else None


def _read(path: Path, kind: type[Record]) -> Record | None:
    try:
        data = path.read_bytes().removeprefix(BOM_UTF8)
        if _Versioned.model_validate_json(data).format <= FORMAT:
            return kind.model_validate_json(data)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        raise InputError(
            f"{path} can't be read as a record of `judge run`. Delete it to score the work "
            "without it."
        ) from None
    raise InputError(f"{path} was written by a newer judge. Upgrade to read it.")
