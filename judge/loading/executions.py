"""Where `judge run` keeps its records: beside the agent's submissions, so never part of one."""

from codecs import BOM_UTF8
from pathlib import Path

from pydantic import BaseModel

from judge.core.errors import InputError
from judge.core.execution import FORMAT, Execution
from judge.core.submission import SubmissionId

FOLDER = "_executions"


class _Versioned(BaseModel):
    format: int


def record_path(run: Path, name: SubmissionId) -> Path:
    return run / name.agent / FOLDER / name.scenario / f"trial-{name.trial}.json"


def stderr_path(run: Path, name: SubmissionId) -> Path:
    return record_path(run, name).with_suffix(".stderr")


def read_execution(run: Path, name: SubmissionId) -> Execution | None:
    path = record_path(run, name)
    try:
        data = path.read_bytes().removeprefix(BOM_UTF8)
        if _Versioned.model_validate_json(data).format <= FORMAT:
            return Execution.model_validate_json(data)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        raise InputError(
            f"{path} can't be read as a record of `judge run`. Delete it to score the work "
            "without its time and exit code."
        ) from None
    raise InputError(f"{path} was written by a newer judge. Upgrade to read it.")
