"""_threshold.json: the threshold that `judge calibrate --save` fitted to a run's labels."""

from codecs import BOM_UTF8
from pathlib import Path

from pydantic import BaseModel, Field

from judge.atomic import write_text
from judge.core.errors import InputError

FORMAT = 1
FILE_NAME = "_threshold.json"


class _Versioned(BaseModel):
    format: int


class SavedThreshold(BaseModel):
    format: int = FORMAT
    judge: str
    """It holds for this judge alone."""
    threshold: float = Field(gt=0, lt=1)
    labels: int


def read_threshold(home: Path) -> SavedThreshold | None:
    path = home / FILE_NAME
    if not path.is_file():
        return None
    try:
        data = path.read_bytes().removeprefix(BOM_UTF8)
        if _Versioned.model_validate_json(data).format <= FORMAT:
            return SavedThreshold.model_validate_json(data)
    except (OSError, ValueError):
        raise InputError(
            f"{path} can't be read as a saved threshold. Delete it, or write it again with "
            "`judge calibrate --save`."
        ) from None
    raise InputError(f"{path} was saved by a newer judge. Upgrade to read it.")


def write_threshold(home: Path, saved: SavedThreshold) -> Path:
    write_text(home / FILE_NAME, saved.model_dump_json(indent=2) + "\n")
    return home / FILE_NAME
