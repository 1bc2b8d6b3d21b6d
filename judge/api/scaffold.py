"""Copy the bundled example into a user's folder."""

import shutil
from pathlib import Path

from judge.core.errors import InputError
from judge.resources import bundled

_PARTS = ("config.yaml", "prompts", "rubrics", "runs/README.md", "runs/2024-06")
_NOT_OURS = {"_judge", "_labels.csv", "__pycache__"}


def create_project(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files written, and the user's own that differ and were kept in their place."""
    written, kept = [], []
    for part in map(bundled, _PARTS):
        for source in sorted(part.rglob("*")) if part.is_dir() else [part]:
            name = source.relative_to(bundled(""))
            if source.is_dir() or _NOT_OURS.intersection(name.parts):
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
