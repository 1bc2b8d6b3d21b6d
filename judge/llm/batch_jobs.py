"""Keep a record of each batch job beside the cache, from before it is submitted until it is used.

While such a record, called a note, lists a call, no run sends that call again.
"""

import json
import os
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from judge.atomic import write_text
from judge.core.errors import InputError
from judge.core.text import digest

FORMAT = 3
DAYS_KEPT = 31
"""No provider keeps a job's results for longer than this after it was submitted."""


@dataclass(kw_only=True)
class SavedJob:
    """The record of one batch job that is saved on disk."""

    format: int = FORMAT
    name: str = field(default_factory=lambda: os.urandom(12).hex())
    """The name of the note's file. It is not stored in the file."""
    id: str = ""
    """The provider's id for the job. It is empty until the provider has answered."""
    judge: str
    calls: list[str]
    """Call ids, which hash the model, the server and the prompt."""
    reserved_usd: float
    spent_before_usd: float = 0.0
    """What earlier rounds spent, so that a cap holds across --no-wait and crashes."""
    counted: bool = False
    """A run has already collected it, and reported its cost."""
    cancelled: bool = False
    queue_tokens: int | None = None
    """The most tokens to queue at the provider, once it has refused a job. Added in format 2."""

    # Added in format 3.
    repairs: dict[str, str] = field(default_factory=dict)
    """The cache key of each call that asks again. A first try's id is its cache key."""
    submitted_at: float | None = None
    """When the request that starts the job was about to be sent."""
    upload: str | None = None
    """The provider's id for the job's file, by which a job with no id can be found."""
    key_hash: str | None = None
    """A few digits of a hash of the API key, to tell whether a later run has the same one."""
    short_rounds: int = 0
    """How many rounds the cap has cut short, so that their limit holds across --no-wait."""
    held_from: int = 0
    """The priority of the first call that the last of those rounds held back."""

    def key_of(self, call: str) -> str:
        """Return the cache key under which a call's reply belongs."""
        return self.repairs.get(call, call)

    @property
    def keys(self) -> set[str]:
        """The cache keys of all its calls."""
        return set(map(self.key_of, self.calls))

    @property
    def claim(self) -> str:
        """The name of the lock that a run must hold to change this saved job."""
        return digest(self.name)

    @property
    def is_in_cache(self) -> bool:
        """Whether all the job's replies were cached. Formats before 3 cached only those used."""
        return self.counted and self.format >= 3


class JobBook:
    """The folder of saved jobs, with one JSON file for each."""

    def __init__(self, cache_folder: Path) -> None:
        self._folder = cache_folder / "batches"
        self._listed: list[str] = []
        self._by_key: dict[str, list[SavedJob]] = {}

    def read(self) -> list[SavedJob]:
        """Read every saved job, or raise `InputError` if one can't be read."""
        paths = sorted(self._folder.glob("*.json"))
        return [job for path in paths if (job := _read(path))]

    def awaited_keys(self) -> set[str]:
        """Return the cache keys of the calls in jobs that are submitted and not yet collected."""
        jobs = (job for job in self.read() if job.id and not (job.counted or job.cancelled))
        return {key for job in jobs for key in job.keys}

    def reread(self, job: SavedJob) -> SavedJob | None:
        """Read a saved job from disk again, or return None if it has been deleted."""
        return _read(self.path_of(job))

    def with_key(self, key: str) -> list[SavedJob]:
        """Return the jobs that hold, or once held, a call with this cache key.

        A saved job never gains calls, so the files are read again only if the folder's listing
        changes.
        """
        try:
            listed = os.listdir(self._folder)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise InputError(f"{self._folder}: {error.strerror}. Make it readable.") from None
        if listed != self._listed:
            by_key: dict[str, list[SavedJob]] = {}
            for job in self.read():
                for held in job.keys:
                    by_key.setdefault(held, []).append(job)
            self._listed, self._by_key = listed, by_key
        return self._by_key.get(key, [])

    def save(self, job: SavedJob) -> None:
        """Write a job's file, or delete it if the job has no calls left."""
        if not job.calls:
            return self.delete(job)
        data = {name: value for name, value in asdict(job).items() if value not in (None, {})}
        del data["name"]
        if job.queue_tokens:
            data["format"] = max(job.format, 2)
        write_text(self.path_of(job), json.dumps(data))

    def delete(self, job: SavedJob) -> None:
        """Delete a job's file, so that any run may send its calls."""
        self.path_of(job).unlink(missing_ok=True)

    def path_of(self, job: SavedJob) -> Path:
        """Return the path of a saved job's file."""
        return self._folder / f"{job.name}.json"

    def is_too_old(self, job: SavedJob) -> bool:
        """Return whether no provider would still have this job's results."""
        since = job.submitted_at or self.path_of(job).stat().st_mtime
        return time.time() - since > DAYS_KEPT * 86_400


def _read(path: Path) -> SavedJob | None:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer judge. Upgrade to read it.")
        return SavedJob(name=path.stem, **data)
    except FileNotFoundError:  # another run has just finished with it
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} notes a batch job, and can't be read: {error}. If you delete it, "
            "that job's calls are submitted and paid for again."
        ) from None
