"""Keep valid replies on disk, as JSON text in a diskcache database."""

import asyncio
import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diskcache
import platformdirs

from judge.core.errors import StorageError

FORMAT = 1
GATHER_SECONDS = 0.005

# This writes the same rows as diskcache's `set`, but in one statement. `set` takes two statements a
# row, and each one hands the GIL to the event loop and back.
_SET_MANY = """
    INSERT INTO Cache (key, raw, store_time, access_time, mode, value)
    SELECT key, 1, :now, :now, :mode, value FROM json_each(:rows) WHERE true
    ON CONFLICT (key, raw) DO UPDATE
    SET store_time = :now, expire_time = NULL, mode = :mode, filename = NULL, value = excluded.value
"""


def default_folder() -> Path:
    """Return the folder for this user's cache."""
    return platformdirs.user_cache_path("checklist-judge", appauthor=False)


@dataclass(frozen=True, kw_only=True)
class Stored:
    """A cached reply, and what its call cost."""

    reply: str | None
    """None if the prompt was too long for the model, and a shorter one worked."""
    cost: float | None = None


class _TextDisk(diskcache.Disk):  # type: ignore[misc]
    """Stores only text, since diskcache's own classes would unpickle any row marked as a pickle."""

    def put(self, key: str) -> tuple[str, bool]:
        return key, True

    def get(self, key: object, raw: bool) -> object:
        return key

    def fetch(self, mode: int, filename: object, value: object, read: bool) -> object:
        return value if mode == diskcache.core.MODE_RAW else None

    def remove(self, file_path: object) -> None:
        """Do nothing. We write no side files, so a file that a row names is not ours to delete."""


class ReplyCache:
    """The cache of replies, which processes may share. Disk errors raise `StorageError`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writer, self._gathering = ThreadPoolExecutor(1), threading.Lock()
        self._unwritten: dict[str, str] = {}
        self._next_write: asyncio.Future[None] | None = None
        with self._as_storage_errors():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._rows = diskcache.Cache(
                str(folder),
                disk=_TextDisk,
                eviction_policy="none",
                cull_limit=0,
                # Keys are hashes, so few pages are read twice, and holding them only takes memory.
                sqlite_mmap_size=0,
                sqlite_cache_size=500,
            )
            self._connection = sqlite3.connect(
                folder / "cache.db", timeout=60, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = 500")

    def get(self, key: str) -> Stored | None:
        """Return the reply that is stored under a key, or None if there is no usable one."""
        entry = self._entry(key)
        if entry is None or not isinstance(entry.get("reply", 0), str | None):
            return None
        return Stored(reply=entry["reply"], cost=entry.get("cost"))

    async def put(self, key: str, stored: Stored, judge: str) -> None:
        """Store a reply."""
        await self.put_all({key: stored}, judge)

    async def put_all(self, replies: Mapping[str, Stored], judge: str) -> None:
        """Store replies by key. A thread writes them, as another process may hold the lock."""
        entry = {"format": FORMAT, "judge": judge, "created": int(time.time())}
        with self._gathering:
            for key, stored in replies.items():
                row = {**entry, "reply": stored.reply, "cost": stored.cost}
                self._unwritten[key] = json.dumps(row)
            if self._next_write is None:
                self._next_write = asyncio.wrap_future(self._writer.submit(self._write))
            written = self._next_write
        with self._as_storage_errors():
            await asyncio.shield(written)

    def has_replies_of(self, judge: str) -> bool:
        """Return whether any reply is from this judge. This may read the whole cache."""
        query = "SELECT 1 FROM Cache WHERE instr(value, ?) LIMIT 1"
        with self._as_storage_errors():
            field = json.dumps({"judge": judge})[1:-1]
            return self._connection.execute(query, (field,)).fetchone() is not None

    def __len__(self) -> int:
        with self._as_storage_errors():
            return len(self._rows)

    @property
    def size(self) -> int:
        """The size of the database in bytes."""
        return sum(path.stat().st_size for path in self.folder.glob("cache.db*"))

    def prune(self, older_than_days: float) -> int:
        """Delete the replies older than `older_than_days`, and return how many there were."""
        cutoff = time.time() - older_than_days * 86_400
        with self._as_storage_errors():
            old = [k for k in self._rows if (self._entry(k) or {}).get("created", 0) <= cutoff]
            with self._rows.transact():
                for key in old:
                    self._rows.delete(key)
            self._connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        return len(old)

    def close(self) -> None:
        """Finish writing, and close the database."""
        self._writer.shutdown()
        self._connection.close()
        self._rows.close()

    def _write(self) -> None:
        """Write all waiting replies in one transaction, as a commit costs far more than a row."""
        time.sleep(GATHER_SECONDS)
        with self._gathering:
            rows, self._unwritten, self._next_write = self._unwritten, {}, None
        values = {"rows": json.dumps(rows), "now": time.time(), "mode": diskcache.core.MODE_RAW}
        self._connection.execute(_SET_MANY, values)

    def _entry(self, key: str) -> dict[str, Any] | None:
        with self._as_storage_errors():
            text = self._rows.get(key)
        try:
            entry = json.loads(text) if isinstance(text, str) else None
        except ValueError:
            return None
        return entry if isinstance(entry, dict) and entry.get("format") == FORMAT else None

    @contextmanager
    def _as_storage_errors(self) -> Iterator[None]:
        try:
            yield
        except diskcache.Timeout:
            raise StorageError(
                f"The cache in {self.folder} is locked by another process. "
                "Try again when that has finished."
            ) from None
        except (OSError, sqlite3.OperationalError) as error:
            raise StorageError(
                f"The cache in {self.folder} can't be used: {error}. "
                "Free some disk space, or choose another folder with --cache-dir."
            ) from None
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"The cache {self.folder / 'cache.db'} is damaged: {error}. It holds paid replies, "
                "so it was left as it is. Restore or move it, or use another --cache-dir."
            ) from None
