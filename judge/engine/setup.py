"""How work is judged, whatever the work is: settings, judges, prompts and kept replies."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from judge.config import Settings
from judge.core.errors import InputError, StorageError
from judge.engine.judges import Judges
from judge.grading.prompt import Prompts
from judge.llm.cache import ReplyCache, default_folder
from judge.llm.calls import Usage
from judge.llm.client import ReplyStore
from judge.llm.ledger import Account
from judge.llm.models import Model
from judge.llm.prices import Pricing
from judge.llm.replay import Replay
from judge.loading.files import FileRules
from judge.store.threshold import SavedThreshold


@dataclass(frozen=True, kw_only=True)
class Setup:
    settings: Settings
    judges: Judges
    prompts: Prompts
    rules: FileRules
    store: ReplyStore
    pricing: Mapping[Model, Pricing]

    @classmethod
    def open(
        cls,
        settings: Settings,
        *,
        prompts: Path | None,
        replay: Replay,
        offline: bool,
        cache: bool = True,
        batch_prices: bool = False,
        saved: SavedThreshold | None = None,
    ) -> "Setup":
        if prompts and not prompts.is_dir():
            raise InputError(f"{prompts}: no such folder. Check `prompts` in the config.")
        templates = Prompts(prompts, partial=settings.partial)
        judges = Judges.chosen_in(settings, replay, templates)
        if saved and saved.judge == judges.name and settings.threshold is None:
            settings = settings.model_copy(update={"threshold": saved.threshold})
        return cls(
            settings=settings,
            judges=judges,
            prompts=templates,
            rules=FileRules(
                ignore=settings.ignore,
                allow_secrets=settings.allow_secrets,
                transcripts=settings.transcripts,
                images=any(model.images for model in judges.models),
                longest_image_side=min(m.traits.longest_image_side for m in judges.models),
            ),
            pricing={model: _pricing(model, settings, batch_prices) for model in judges.models},
            store=ReplyStore(
                cache=_open_cache(settings) if cache else None, replay=replay, offline=offline
            ),
        )

    @property
    def cache_folder(self) -> Path:
        return self.settings.cache_dir or default_folder()

    def new_accounts(self) -> dict[Model, Account]:
        return {model: Account() for model in self.judges.models}

    def close(self) -> None:
        if self.store.cache is not None:
            self.store.cache.close()


def _pricing(model: Model, settings: Settings, batch: bool) -> Pricing:
    pricing = Pricing(model, settings.prices, batch=batch)
    if settings.max_cost is not None and pricing.cost(Usage()) is None:
        raise InputError(
            f"--max-cost needs a price for {model}, and none is known. Give one in "
            "config.yaml, in US dollars per million tokens:\n  judge:\n    prices:\n"
            f'      "{model.name}": {{input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}}'
        )
    return pricing


def _open_cache(settings: Settings) -> ReplyCache:
    try:
        return ReplyCache(settings.cache_dir or default_folder())
    except StorageError as error:
        raise InputError(str(error)) from None
