"""Replace files so that a crash, a full disk or a file in use leaves the old ones whole."""

import errno
import glob
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from judge.core.errors import StorageError

SECONDS_UNTIL_STALE = 3600


class FileSet:
    """Files in one folder that are replaced together or not at all.

    The caller must keep other writers out. Each new file is written beside its target, and the old
    one is backed up. A marker file exists while the new files are being moved in, so that a later
    process can undo an interrupted replacement.
    """

    def __init__(self, targets: Sequence[Path]) -> None:
        self._targets = targets
        self._marker = targets[0].with_name(".replacing")
        self._staged: list[Path] = []

    @property
    def is_half_replaced(self) -> bool:
        """Whether a writer has begun to move the files in, and has not finished."""
        return self._marker.exists()

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """Stage the files that are opened in this block, and move them all in at its end."""
        self.restore()
        self._staged = []
        try:
            yield
            self._move_in()
        finally:
            self.restore()

    @contextmanager
    def open(self, target: Path) -> Iterator[TextIO]:
        """Open a temporary file that will replace `target`."""
        assert target in self._targets
        self._staged.append(target)
        with _naming(target), _durable(_beside(target, "new")) as file:
            yield file

    def restore(self) -> None:
        """Roll back an interrupted replacement, and delete any leftover temporary files."""
        if self.is_half_replaced:
            try:
                for target in self._targets:
                    _put_back(target)
                self._marker.unlink()
            except OSError as error:
                raise StorageError(
                    f"The files in {self._marker.parent} are half replaced, and the earlier ones "
                    f"can't be put back: {error}. Put that right, and run the command again."
                ) from None
        for target in self._targets:
            for leftover in _leftovers(target):
                with suppress(OSError):
                    leftover.unlink()

    def _move_in(self) -> None:
        for target in self._staged:
            with _naming(target):
                _keep_old(target)
        with _naming(self._marker):
            self._marker.touch()
        for target in self._staged:
            with _naming(target):
                _beside(target, "new").replace(target)
        with _naming(self._marker):
            self._marker.unlink()


def write_text(target: Path, text: str, encoding: str = "utf-8") -> None:
    """Replace one text file, so that a crash leaves either the old or the new one."""
    write_bytes(target, text.encode(encoding))


def write_bytes(target: Path, data: bytes) -> None:
    """Replace one file atomically, and delete its stale temporary files.

    There is no lock, so a recent temporary file may be another writer's, and is kept.
    """
    for leftover in _leftovers(target):
        with suppress(OSError):
            if time.time() - leftover.stat().st_mtime > SECONDS_UNTIL_STALE:
                leftover.unlink()
    temporary = _beside(target, str(os.getpid()))
    try:
        with _naming(target):
            with _durable(temporary) as file:
                file.buffer.write(data)
            temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _keep_old(target: Path) -> None:
    if not target.exists():
        _beside(target, "absent").touch()
        return
    try:
        os.link(target, _beside(target, "old"))
    except OSError:  # not every file system has links
        shutil.copy2(target, _beside(target, "old"))


def _put_back(target: Path) -> None:
    if _beside(target, "new").exists():
        return  # it was never moved in
    if _beside(target, "old").exists():
        _beside(target, "old").replace(target)
    elif _beside(target, "absent").exists():
        target.unlink(missing_ok=True)


def _beside(target: Path, tag: str) -> Path:
    return target.with_name(f".{target.name}.{tag}.tmp")


def _leftovers(target: Path) -> list[Path]:
    return list(target.parent.glob(f".{glob.escape(target.name)}.*.tmp"))


@contextmanager
def _durable(path: Path) -> Iterator[TextIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = "Free some disk space, or choose another folder."
        elif os.path.isdir(target):
            remedy = "Move that folder away."
        else:
            remedy = "Close any program that has it open, or choose another folder."
        raise StorageError(
            f"{target} can't be written: {error.strerror}. Earlier files are unchanged. {remedy}"
        ) from None
