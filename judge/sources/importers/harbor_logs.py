"""Find the logs in a Harbor trial's `agent/` folder, and any provider outage that they report."""

import os
import posixpath
from fnmatch import fnmatchcase
from pathlib import Path

from judge.core.notices import Notify, guessed, not_read
from judge.core.text import some_of
from judge.evidence.answers import PRINTED
from judge.evidence.transcripts import transcript_name
from judge.formats.logs.log_readers import read_log
from judge.formats.logs.outages import described, is_from_provider
from judge.sources.attempt import LogsOnDisk
from judge.sources.importers.result_files import MAX_JSON_BYTES, is_file, is_folder

_TRAJECTORY = "trajectory.json"
_SAMPLE_BYTES = 1_000_000
_LAST_LINES = 3


def files_below(folder: Path) -> list[str]:
    """List the relative paths of all files below `folder`. Links are listed, but not entered."""
    found = []
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name).relative_to(folder).as_posix() for name in files + links]
    return sorted(found)


def find_logs(folder: Path, agent: str, notify: Notify) -> LogsOnDisk | None:
    """Return the file that best records what the agent did, with the files that it refers to."""
    for path in (folder, folder / _TRAJECTORY):
        if path.is_symlink():
            notify(not_read(f"{path} is left out: it is a link, which is never followed."))
    if not is_folder(folder):
        return None
    if is_file(folder / _TRAJECTORY):
        others = _referred_to(folder)
        beside = {path.name for path in folder.glob("trajectory.*.json")}
        if unread := sorted(beside - set(others)):
            notify(not_read(f"{some_of(unread)} is not read: no trajectory refers to it."))
        files = {posixpath.basename(name): folder / name for name in others}
        return LogsOnDisk(files | {transcript_name(_TRAJECTORY): folder / _TRAJECTORY})
    name = _own_log(folder, agent)
    if name is None:
        return None
    notify(guessed(f"There is no agent/{_TRAJECTORY}, so agent/{name} is taken as the log."))
    is_data = name.endswith((".json", ".jsonl", ".traj"))
    if is_data or read_log(_start_of(folder / name, _SAMPLE_BYTES), named=True):
        return LogsOnDisk({transcript_name(posixpath.basename(name)): folder / name})
    return LogsOnDisk({PRINTED: folder / name})


def outage_in(folder: Path, agent: str, *, has_failed: bool) -> str | None:
    """Return the provider outage reported at the end of the agent's own log, or None.

    A trajectory omits outages. A plain-text log may merely mention such an error, so it counts only
    if the agent `has_failed`.
    """
    name = _own_log(folder, agent) if is_folder(folder) else None
    if name is None:
        return None
    with (folder / name).open("rb") as file:
        is_cut = file.seek(max(0, (folder / name).stat().st_size - _SAMPLE_BYTES))
        text = file.read().decode(errors="replace")
    text = text.partition("\n")[2] if is_cut else text
    if log := read_log(text, named=True):
        return log.outage
    lines = text.strip().splitlines()[-_LAST_LINES:] if has_failed else []
    return next((described(line) for line in lines if is_from_provider(line)), None)


def _referred_to(folder: Path) -> list[str]:
    """List the files in `folder` that Harbor's log refers to, directly or through another file."""
    found, present = [_TRAJECTORY], None
    for name in found:
        text = _start_of(folder / name, MAX_JSON_BYTES)
        log = read_log(text, named=True) if '_trajectory_ref"' in text else None
        for reference in log.elsewhere if log else ():
            present = present or [n for n in files_below(folder) if is_file(folder / n)]
            wanted = {posixpath.basename(path) for path in reference.names}
            same = [other for other in present if posixpath.basename(other) in wanted]
            if len(same) == 1 and same[0] not in found:
                found += same
    return found[1:]


def _start_of(path: Path, size: int) -> str:
    with path.open("rb") as file:
        return file.read(min(size, path.stat().st_size)).decode(errors="replace")


def _own_log(folder: Path, agent: str) -> str | None:
    """Return the relative path of the agent's own log, preferring a structured one to stdout."""
    names = [n for n in files_below(folder) if is_file(folder / n) and (folder / n).stat().st_size]
    for pattern in ("*.trajectory.json*", "*.traj", f"{agent}.*", "*.jsonl", "*.txt"):
        matches = [n for n in names if fnmatchcase(n, pattern) and not _is_bookkeeping(n)]
        if matches:
            return max(matches, key=lambda name: (folder / name).stat().st_size)
    return None


def _is_bookkeeping(name: str) -> bool:
    own_files = ("command.txt", "return-code.txt", "exit-code.txt", "instruction.txt")
    return name.startswith("setup/") or name.rpartition("/")[2] in own_files
