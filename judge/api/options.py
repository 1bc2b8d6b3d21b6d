"""The keywords of the Python API: the settings, and a few that config.yaml does not have."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypedDict

from judge.api.setting_keywords import JudgeSettings, RunSettings
from judge.config import Settings, load_settings
from judge.core.notices import Listener

PathLike = str | os.PathLike[str]
Via = Literal["live", "batch-api", "ray"]


class _CallOptions(TypedDict, total=False):
    config: PathLike | None
    offline: bool
    record: bool
    listener: Listener | None


class _Filters(TypedDict, total=False):
    agent: str | Iterable[str] | None
    scenario: str | Iterable[str] | None


class JudgeOptions(_CallOptions, JudgeSettings, total=False):
    """The keywords of `Judge`. A value of None falls back to the config or the default."""


class RunOptions(JudgeOptions, RunSettings, _Filters, total=False):
    """The keywords of `batch`, apart from `model`."""


class BatchOptions(RunOptions, total=False):
    """The keywords of every function that works on a whole run."""

    model: str | None


class SampleOptions(TypedDict, total=False):
    """The keywords that make `batch` judge only part of a run."""

    sample: int | None
    seed: int | None
    until_decided: bool
    margin: float | None


class ScoringOptions(BatchOptions, SampleOptions, total=False):
    """The keywords of `batch`, `estimate`, `submit` and `cancel`."""


def settings_among(options: JudgeOptions) -> dict[str, Any]:
    """Return the keywords that are settings. Unknown keywords are kept, to be reported later."""
    others = _CallOptions.__optional_keys__ | _Filters.__optional_keys__
    return {name: value for name, value in options.items() if name not in others}


def settings_from(options: JudgeOptions, near: Path | None, **more: Any) -> Settings:
    """Load settings from `options` and a config file.

    The config is the one that `options` names, or else the one closest to the path `near`.
    """
    config = options.get("config")
    return load_settings(near, Path(config) if config else None, settings_among(options) | more)
