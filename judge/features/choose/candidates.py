"""Turn each model or config file that the user names into a judge that can be asked."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import compress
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
from judge.llm.models import is_embedded, on_own_servers
from judge.results.folder import home_of
from judge.rubrics.scenarios import short_path

CONFIG_ENDINGS = (".yaml", ".yml", ".json")

SHARED_SETTINGS = {
    *(name for name, field in Settings.model_fields.items() if RunOnly() in field.metadata),
    *("base", "ignore", "transcripts", "allow_secrets", "metric", "max_cost", "cache_dir"),
}
"""The settings that define the work and the spending. All candidates share them."""
SERVER_SETTINGS = {"base_url", "api_key_env"}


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
    # If the config names a model, `load_settings` withholds its server and API key from other
    # providers.
    names_no_model = "model" not in configured.model_fields_set
    of_server = SERVER_SETTINGS & {*flags, *(configured.model_fields_set if names_no_model else ())}
    gets_server = _who_gets_the_server(own_settings, usual) if of_server else [True] * len(given)
    candidates = []
    for one, own, has_server in zip(given, own_settings, gets_server, strict=True):
        withheld = set() if has_server else SERVER_SETTINGS - own.keys()
        values = {name: flags[name] for name in flags.keys() - withheld} | own
        settings = load_settings(run, config, values)
        if names_no_model:
            settings = settings.model_copy(update=dict.fromkeys(withheld))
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


def _who_gets_the_server(own_settings: list[dict[str, Any]], usual: Settings) -> list[bool]:
    """Return, for each candidate, whether it gets the shared `base_url` and `api_key_env`.

    The shared values are the ones that the user gave without naming a model.

    A `base_url` goes to the candidates that would get it in a panel. An API key alone goes to all
    candidates that have none, but only if they share a provider or server, because one provider's
    key must not be sent to another.
    """
    server = Panelist(model="local", base_url=usual.base_url, api_key_env=usual.api_key_env)
    judges = [
        Panelist(model=own.get("model", usual.model), base_url=own.get("base_url"))
        for own in own_settings
    ]
    if server.base_url:
        gets_it = [
            after is not before or "panel" in own or before.base_url == server.base_url
            for before, after, own in zip(
                judges, on_own_servers(server, judges), own_settings, strict=True
            )
        ]
        is_clear = any(gets_it) or all(judge.base_url or is_embedded(judge) for judge in judges)
    else:
        gets_it = ["api_key_env" not in own for own in own_settings]
        hosted = [judge for judge in compress(judges, gets_it) if not is_embedded(judge)]
        is_clear = len({judge.base_url or judge.model.partition(":")[0] for judge in hosted}) < 2
    if not is_clear:
        raise InputError(
            "--base-url and `api_key_env` are for `compatible` candidates, or for those of a "
            "single provider. To give a candidate its own, put them in a config file with its "
            "`model`."
        )
    return gets_it


def _hiding_all_keys(candidates: list[Candidate]) -> Iterator[Candidate]:
    """Yield the candidates, each set to mask every candidate's API key in the work it is shown."""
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
