"""Locate the prompts, config and example that ship with judge."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """Return the path of a bundled file or folder: the wheel's copy, or else the checkout's."""
    packaged = _PACKAGE / "bundled"
    return (packaged if packaged.is_dir() else _PACKAGE.parent) / name
