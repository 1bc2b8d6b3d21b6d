"""Read and write _replay.jsonl, the recorded replies with which a run is scored again offline.

Each reply has a key, which is a hash of the exact prompt, and a subject, which says what was asked
whatever the prompt's wording. `judge.grading.old_replays` handles the calls that older versions did
not make, and that their replays therefore lack.
"""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from judge.atomic import write_text
from judge.core.errors import InputError
from judge.formats.decoding import decode
from judge.formats.json_syntax import json_lines

FORMAT = 1
BY_PROBABILITY = "probability: "
"""The start of `ask` in the subject of every request from a probability judge."""
FILE_NAME = "_replay.jsonl"

Entry = dict[str, Any]
"""One line of the file, with `format`, `key`, `subject` and `reply`."""


class Replay:
    """The replies in one replay file, and those that this run will add to it."""

    def __init__(self, path: Path | None, *, record: bool) -> None:
        self.path = path
        self._entries = {entry["key"]: entry for entry in _read(path)} if path else {}
        self._by_subject = {_canonical(e["subject"]): e for e in self._entries.values()}
        self.judges = {entry["subject"]["judge"] for entry in self._entries.values()}
        self._judges_that_wrote = _judges_that_wrote(self._entries.values())
        self.recording = record
        self._used: dict[str, Entry] = {}
        self._a_call_failed = False

    def find(self, key: str) -> Entry | None:
        """Return the entry for exactly this prompt, if there is one."""
        return self._entries.get(key)

    def find_by_subject(self, judge: str, subject: Mapping[str, object]) -> Entry | None:
        """Return the entry for the same question and files, however our prompt was worded.

        This keeps a replay usable after a release changes the bundled prompts.
        """
        if not self._by_subject:
            return None
        return self._by_subject.get(_canonical({"judge": judge, **subject}))

    def keeps_written_verdicts(self, judge: str) -> bool:
        """Return whether this judge must give written verdicts to match the replay.

        That is so if all of its recorded replies are written verdicts, as they were before there
        were probability judges. A run that is recording may use either kind.
        """
        return not self.recording and judge in self._judges_that_wrote

    def note(self, key: str, judge: str, subject: Mapping[str, object], reply: str | None) -> None:
        """Keep a reply for the next save, if this run is recording."""
        if self.recording:
            subject = {"judge": judge, **subject}
            self._used[key] = {"format": FORMAT, "key": key, "subject": subject, "reply": reply}

    def note_failure(self) -> None:
        """Record that a request got no reply, so that the next save keeps unused replies too."""
        self._a_call_failed = True

    def save_additions(self) -> None:
        """Save any new replies and drop none, for a caller that may still ask for more."""
        if not self._used.keys() <= self._entries.keys():
            self.save(drop_unused_of=())
            self._entries |= self._used

    def save(self, *, drop_unused_of: Collection[str]) -> int:
        """Write the file and return how many replies it holds.

        Replies of the judges in `drop_unused_of` that this run did not use are out of date, and are
        dropped. Nothing is dropped if the run had no replies, or if any call failed.
        """
        assert self.path is not None
        if self._a_call_failed or not self._used:
            drop_unused_of = ()
        saved = _read(self.path)  # as it is now, since another run may have recorded meanwhile
        kept = {e["key"]: e for e in saved if e["subject"]["judge"] not in drop_unused_of}
        entries = sorted((kept | self._used).values(), key=_sort_key)
        write_text(self.path, "".join(json.dumps(entry) + "\n" for entry in entries))
        return len(entries)


def _judges_that_wrote(entries: Collection[Entry]) -> set[str]:
    """Return the judges whose recorded replies are all written verdicts, not probabilities."""
    subjects = [entry["subject"] for entry in entries]
    by_probability = {s["judge"] for s in subjects if str(s.get("ask")).startswith(BY_PROBABILITY)}
    return {subject["judge"] for subject in subjects} - by_probability


def _sort_key(entry: Entry) -> tuple[str, ...]:
    """Order the entries so that recording again gives a small diff."""
    place = [str(entry["subject"].get(part)) for part in ("judge", "task", "files", "criterion")]
    return (*place, entry["key"])


def _canonical(subject: Mapping[str, object]) -> str:
    return json.dumps(subject, sort_keys=True)


def _read(path: Path) -> list[Entry]:
    try:
        text = decode(path.read_bytes()) if path.exists() else ""
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    entries = []
    for number, line in json_lines("?" if text is None else text):  # binary is a bad first line
        try:
            entry = json.loads(line)
            if entry["format"] > FORMAT:
                raise InputError(f"{path} was recorded by a newer judge. Upgrade to read it.")
            fields = (entry["key"], entry["subject"]["judge"], entry["reply"] or "")
            if not all(isinstance(field, str) for field in fields):
                raise TypeError(line)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(
                f"{path}: line {number} is not a recorded reply; a merge conflict? "
                "Remove the line, and run with --record to fill the gap."
            ) from None
        entries.append(entry)
    return entries
