"""Where a run's labels, replay and results are kept."""

from pathlib import Path

TABLE_HOME_SUFFIX = ".judge"


def home_of(run: Path) -> Path:
    """A run folder is its own home. That of `rows.csv` is `rows.csv.judge/`, beside it."""
    return run.with_name(run.name + TABLE_HOME_SUFFIX) if run.is_file() else run
