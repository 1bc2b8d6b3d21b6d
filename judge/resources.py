"""The bundled prompts, config and example."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """The wheel's copy of a top-level file or folder; in a checkout, the original."""
    packaged = _PACKAGE / "bundled"
    return (packaged if packaged.is_dir() else _PACKAGE.parent) / name
