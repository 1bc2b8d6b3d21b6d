"""Create a new project, and inspect or prune the cache."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from judge.config import load_settings
from judge.core.errors import InputError, StorageError
from judge.llm.cache import ReplyCache, default_folder
from judge.resources import bundled

_PROJECT_FILES = ("config.yaml", "prompts", "rubrics", "runs/README.md", "runs/2024-06")
# Running judge in a checkout leaves these files among the example's.
_NEVER_COPIED = {"_judge", "_labels.csv", "_labels.seen.jsonl", "_labels.lost.csv", "__pycache__"}


@dataclass(frozen=True, kw_only=True)
class CacheState:
    """Where the cached replies and the embedded models are, and how much space they take."""

    location: str
    replies: int
    bytes: int
    pruned: int
    models_location: str
    models_bytes: int


def inspect_cache(
    config: Path | None, cache_dir: Path | None, prune_older_than_days: float | None
) -> CacheState:
    """Return the state of the cache, after deleting old replies if an age is given."""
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
        models_bytes=sum(path.stat().st_size for path in models.rglob("*") if path.is_file()),
    )


def create_project(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the example project into `folder`, without overwriting anything.

    Return (the files that were written, the existing files that differ from the example's).
    """
    written, kept = [], []
    for part in map(bundled, _PROJECT_FILES):
        for source in sorted(part.rglob("*")) if part.is_dir() else [part]:
            name = source.relative_to(bundled(""))
            if source.is_dir() or _NEVER_COPIED.intersection(name.parts):
                continue
            target = folder / name
            try:
                if not target.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    written.append(shutil.copyfile(source, target))
                elif target.read_bytes() != source.read_bytes():
                    kept.append(target)
            except OSError as error:
                raise InputError(f"{target}: {error.strerror}. Choose another folder.") from None
    return written, kept
