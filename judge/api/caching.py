"""Look at the cache, and prune it."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from judge.config import load_settings
from judge.core.errors import InputError, StorageError
from judge.llm.cache import ReplyCache, default_folder


@dataclass(frozen=True, kw_only=True)
class CacheState:
    location: str
    replies: int
    bytes: int
    pruned: int
    models_location: str
    models_bytes: int


def inspect_cache(
    config: Path | None, cache_dir: Path | None, prune_older_than_days: float | None
) -> CacheState:
    # The config is the one that a run in the working folder would find.
    folder = load_settings(Path("run"), config, {"cache_dir": cache_dir}).cache_dir
    models = default_folder() / "models"
    try:
        with closing(ReplyCache(folder or default_folder())) as cache:
            pruned = 0 if prune_older_than_days is None else cache.prune(prune_older_than_days)
            replies = len(cache)
    except StorageError as error:
        raise InputError(str(error)) from None
    return CacheState(
        location=str(cache.folder),
        replies=replies,
        bytes=cache.size,
        pruned=pruned,
        models_location=str(models),
        models_bytes=sum(path.stat().st_size for path in models.glob("*")),
    )
