"""Turn each model or config file that the user names into a judge that can be asked."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from judge.api.options import JudgeOptions, PathLike, settings_among
from judge.api.session import nearest_prompts
from judge.config import Panelist, RunOnly, Settings, load_settings, nearest_config, read_config
from judge.core.errors import InputError
from judge.core.notices import Listener
from judge.core.text import file_name
from judge.engine.setup import Setup
from judge.llm import replay
from judge.llm.models import on_own_servers
from judge.results.folder import home_of
from judge.rubrics.scenarios import short_path

CONFIG_ENDINGS = (".yaml", ".yml", ".json")

SHARED_SETTINGS = {
    *(name for name, field in Settings.model_fields.items() if RunOnly() in field.metadata),
    *("base", "ignore", "transcripts", "allow_secrets", "metric", "max_cost", "cache_dir"),
}
"""The settings that define the work and the spending. All candidates share them."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A judge that is to be asked about the labelled verdicts."""

    name: str
    setup: Setup
    config: str
    """The YAML to put in the config to make this candidate the judge."""


def open_candidates(
    given: Sequence[PathLike], run: Path, options: JudgeOptions, stack: ExitStack
) -> list[Candidate]:
    """Open each candidate as `batch` would if its settings were added to the run's config."""
    config = Path(named) if (named := options.get("config")) else nearest_config(run)
    flags = {name: value for name, value in settings_among(options).items() if value is not None}
    configured, usual = load_settings(run, config, {}), load_settings(run, config, flags)
    listener = options.get("listener") or Listener()
    own_settings = [_settings_of(one, usual, listener) for one in given]
    recorded = replay.Replay(home_of(run) / replay.FILE_NAME, record=False)
    candidates = []
    for one, values in zip(given, _with_flags(own_settings, flags, usual), strict=True):
        settings = load_settings(run, config, values)
        stronger = settings.escalate
        if "escalate" not in values and stronger and stronger.model == values.get("model"):
            settings = settings.model_copy(update={"escalate": None})
        setup = Setup.open(
            settings,
            prompts=settings.prompts or nearest_prompts(run),
            replay=recorded,
            offline=options.get("offline", False),
        )
        stack.enter_context(closing(setup))
        name = file_name(short_path(Path(one)).as_posix()) if _is_file(one) else str(one).strip()
        lines = _config_lines(settings, configured, config.parent if config else Path())
        candidates.append(Candidate(name=name, setup=setup, config=lines))
    return list(_hiding_all_keys(candidates))


def _is_file(given: PathLike) -> bool:
    return isinstance(given, os.PathLike) or given.lower().endswith(CONFIG_ENDINGS)


def _settings_of(given: PathLike, usual: Settings, listener: Listener) -> dict[str, Any]:
    """Return a candidate's own settings: its model, or what its config file sets."""
    if not _is_file(given):
        return {"model": str(given).strip()}
    path = Path(given).expanduser()
    values = read_config(path, required=True) or {}
    own = Settings(**values)
    shared = sorted(values.keys() & SHARED_SETTINGS)
    if unused := [f"`{name}`" for name in shared if getattr(own, name) != getattr(usual, name)]:
        listener.warn(
            f"{path}: not used, since all candidates share the work, the cache and the cap: "
            f"{', '.join(unused)}. Set that in the run's config."
        )
    return {name: value for name, value in values.items() if name not in shared}


def _with_flags(
    own_settings: list[dict[str, Any]], flags: dict[str, Any], usual: Settings
) -> list[dict[str, Any]]:
    """Merge each candidate's settings with the flags. The candidate's own settings win.

    `--base-url` is given only to the candidates that would get it in a panel, because one
    provider's key must not go to a server that is meant for another.
    """
    if not (own_settings and "base_url" in flags):
        return [flags | own for own in own_settings]
    server = Panelist(model="local", base_url=usual.base_url)
    judges = [
        Panelist(model=own.get("model", usual.model), base_url=own.get("base_url"))
        for own in own_settings
    ]
    placed = on_own_servers(server, judges)
    uses_server = [
        judge.base_url == server.base_url or "panel" in own
        for judge, own in zip(placed, own_settings, strict=True)
    ]
    if not any(uses_server):
        raise InputError(
            "--base-url is for `compatible` candidates, or for those of a single provider. To give "
            "a candidate a server of its own, put its `model` and `base_url` in a config file."
        )
    others = {name: flags[name] for name in flags.keys() - {"base_url", "api_key_env"}}
    return [
        (flags if uses else others) | own
        for uses, own in zip(uses_server, own_settings, strict=True)
    ]


def _hiding_all_keys(candidates: list[Candidate]) -> Iterator[Candidate]:
    """Mask every candidate's key in the work that any of them is shown."""
    variables = tuple(name for one in candidates for name in one.setup.rules.key_variables)
    for one in candidates:
        rules = replace(one.setup.rules, key_variables=variables)
        yield replace(one, setup=replace(one.setup, rules=rules))


def _config_lines(settings: Settings, configured: Settings, folder: Path) -> str:
    """Return, as YAML, the judge's name and the settings in which it differs from the config."""
    import yaml

    names = {name for name, value in settings if value != getattr(configured, name)}
    names = (names | {"panel" if settings.panel else "model"}) - SHARED_SETTINGS
    lines = settings.model_dump(mode="json", include=names)
    lines |= settings.model_dump(mode="json", include=names, exclude_none=True)
    if settings.prompts and "prompts" in lines:
        lines["prompts"] = Path(os.path.relpath(settings.prompts, folder)).as_posix()
    return yaml.safe_dump({"judge": lines}, sort_keys=False, allow_unicode=True)
