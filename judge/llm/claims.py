"""Lock each piece of paid work, so that of all the runs that share a cache only one does it.

A claim is the operating system's lock on one byte of an empty file. It takes one system call and
writes nothing, and it ends when its process does, however that happens.
"""

import asyncio
import errno
import os
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from judge.core.errors import StorageError

# diskcache treats a file as stray unless its name contains "cache.db".
FILE_NAME = "cache.db-claims"
FIRST_PAUSE_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 0.5

if sys.platform == "win32":
    import msvcrt

    def _set_lock(file: int, byte: int, *, locked: bool) -> None:
        os.lseek(file, byte, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set_lock(file: int, byte: int, *, locked: bool) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)


@dataclass
class _OpenFile:
    descriptor: int
    held: set[int] = field(default_factory=set)


class Claims:
    """The locks ("claims") in one cache folder. Each is named by a hexadecimal hash."""

    # The operating system does not tell one thread's locks from another's, and it drops all of a
    # process's locks when any of its descriptors for the file is closed. So all instances share one
    # descriptor for each file.
    _files: dict[str, _OpenFile] = {}  # noqa: RUF012
    _threads = threading.Lock()

    def __init__(self, cache_folder: Path) -> None:
        self._path = os.path.realpath(cache_folder / FILE_NAME)

    def take(self, name: str) -> bool:
        """Take the lock `name` and return True, or return False at once if it is already held."""
        byte = _byte_of(name)
        with self._threads:
            file = self._files.get(self._path) or self._open()
            if byte in file.held:
                return False
            try:
                _set_lock(file.descriptor, byte, locked=True)
            except OSError as error:
                self._close_if_idle(file)
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    return False
                raise self._unusable(error) from None
            file.held.add(byte)
            return True

    def release(self, name: str) -> None:
        """Release a lock that `take` acquired."""
        byte = _byte_of(name)
        with self._threads:
            file = self._files[self._path]
            file.held.remove(byte)
            _set_lock(file.descriptor, byte, locked=False)
            self._close_if_idle(file)

    def is_free(self, name: str) -> bool:
        """Return whether nobody holds the lock `name`."""
        if free := self.take(name):
            self.release(name)
        return free

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        """Wait for the lock `name`, and hold it during the block."""
        waits = pauses()
        while not self.take(name):
            await asyncio.sleep(next(waits))
        try:
            yield
        finally:
            self.release(name)

    def _open(self) -> _OpenFile:
        try:
            file = _OpenFile(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666))
        except OSError as error:
            raise self._unusable(error) from None
        self._files[self._path] = file
        return file

    def _close_if_idle(self, file: _OpenFile) -> None:
        if not file.held:
            os.close(self._files.pop(self._path).descriptor)

    def _unusable(self, error: OSError) -> StorageError:
        return StorageError(
            f"{self._path} can't be locked: {error.strerror}. Choose a folder on a local disk "
            "that you can write to, with --cache-dir."
        )

    @classmethod
    def _forget_parents(cls) -> None:
        """Forget the open files in a forked child, which inherits none of its parent's locks."""
        cls._files, cls._threads = {}, threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=Claims._forget_parents)


def pauses() -> Iterator[float]:
    """Yield the seconds to wait between attempts to take a claim, growing up to a limit."""
    pause = FIRST_PAUSE_SECONDS
    while True:
        yield pause
        pause = min(pause * 1.5, LONGEST_PAUSE_SECONDS)


def _byte_of(name: str) -> int:
    return int(name[:15], 16)  # 60 bits, which any file's offset can hold
