"""calibration.json: the last result of `judge calibrate`, kept so that the report can show it."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from judge.atomic import write_text

FILE_NAME = "calibration.json"
FORMAT = 1


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class CalibratedAgent(_Part):
    agent: str
    score: float | None
    """By the judge alone; null while some of its verdicts are unresolved."""
    score_min: float | None
    score_max: float | None
    corrected: float | None
    ci_low: float | None
    ci_high: float | None
    labels: int
    random_labels: int
    false_passes: int
    false_fails: int


class Dispute(_Part):
    scenario: str
    criterion: str
    disagreements: int
    labels: int


class Calibration(_Part):
    format: int = FORMAT
    labels: int
    accuracy: float | None
    kappa: float | None
    kappa_low: float | None
    kappa_high: float | None
    confusion: dict[str, dict[str, int]]
    """The judge's answer, then the person's."""
    agents: list[CalibratedAgent]
    disputes: list[Dispute]
    unresolved: int
    """Labels that can't be compared, since the judge or the person gave no answer."""
    stale: int
    unmatched: list[str]
    notes: list[str]
    verdicts_hash: str


def save_calibration(folder: Path, calibration: Calibration) -> None:
    write_text(folder / FILE_NAME, calibration.model_dump_json(indent=2) + "\n")


def read_calibration(folder: Path) -> Calibration | None:
    """It can be worked out again, so one that can't be read counts as absent."""
    try:
        found = Calibration.model_validate_json((folder / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return None
    return found if found.format == FORMAT else None
