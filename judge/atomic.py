"""Replace files so that a crash or a full disk leaves the old ones whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from judge.core.errors import StorageError


class Staging:
    """Files written beside their targets, to be moved into place together."""

    def __init__(self) -> None:
        self.staged: dict[Path, Path] = {}

    @contextmanager
    def open(self, target: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
        self.staged[target] = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.staged[target].open("w", encoding=encoding, newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def staging() -> Iterator[Staging]:
    stage = Staging()
    try:
        yield stage
        for target, temporary in stage.staged.items():
            temporary.replace(target)
    except OSError as error:
        raise StorageError(
            f"{next(reversed(stage.staged), error.filename)} can't be written: {error.strerror}. "
            "Earlier files are unchanged. Free some disk space, or choose another folder."
        ) from None
    finally:
        for temporary in stage.staged.values():
            with suppress(OSError):
                temporary.unlink()


def write_text(target: Path, text: str, encoding: str = "utf-8") -> None:
    with staging() as stage, stage.open(target, encoding) as file:
        file.write(text)
