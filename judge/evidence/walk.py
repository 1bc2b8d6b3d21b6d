"""Read a workspace: give each file a role, and give a reason for each file that is left out."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from judge.core.errors import InputError
from judge.core.files import Contents, File, Gap, Role, Told
from judge.core.notices import Code
from judge.core.paths import matches_any
from judge.core.rubric import Rubric
from judge.core.secrets import key_values, longest_first, mask_keys
from judge.core.submission import Entry, Workspace
from judge.core.text import digest
from judge.evidence.answers import without_thinking
from judge.evidence.key_files import is_secret as is_secret
from judge.evidence.key_files import keys_in, keys_in_diffs, may_hold_keys, with_values_masked
from judge.evidence.origin import SYSTEM_FILES, TOOL_FOLDERS, Origins
from judge.evidence.transcripts import as_transcript, chats_beside_a_log, is_named_as_transcript
from judge.formats.decoding import decode
from judge.formats.file_readers import read, rendered
from judge.formats.file_text import MAX_FILE_BYTES, FileText, UnreadableError, why_not_shown

MAX_FILES = 20_000
MAX_SUBMISSION_BYTES = 200_000_000

_REFERENCE_NOTE = "a good answer to compare with, not by the agent. It earns no credit"
_BOOKKEEPING = re.compile(r"(timing|metrics|\w*config)\.json")
_EARLIER_GRADES = re.compile(
    r"(?i)eval_metadata\.json|_replay\.jsonl|_labels\.(csv|seen\.jsonl|lost\.csv)|_judge"
)

WITHHELD = "withheld as a likely secret"
RESULT_FILES = {"verdicts.jsonl", "summary.json"}

_GRADING_NAME = re.compile(r"(?i)(.*[-_. ])?grading\.json")
_SKILL_CREATORS_KEY = re.compile(r'"(passed|pass_rate|expectations|assertions\w*)"\s*:')
_ANY_GRADERS_KEY = re.compile(r'"(\w*score|verdict|grade|evidence)s?"\s*:')


class RefusedError(Exception):
    """The submission as a whole can't be read, so its verdicts are errors with this message."""

    kind = "unreadable"
    """The `error_kind` of those verdicts."""


class OtherTaskError(RefusedError):
    """The work was done for a different task from the rubric's, so the rubric can't score it."""

    kind = "other_task"


class NoResultError(RefusedError):
    """The agent gave no result to judge, as when its provider stopped it."""

    kind = "no_result"


class TooLargeError(Exception):
    """A workspace has more files or more content than the limits allow."""


@dataclass(frozen=True, kw_only=True)
class FileRules:
    """The settings that decide which files are read, and how they are shown."""

    ignore: tuple[str, ...] = ()
    allow_secrets: tuple[str, ...] = ()
    transcripts: tuple[str, ...] = ()
    images: bool = True
    longest_image_side: int = 2_000
    key_variables: tuple[str | None, ...] = ()
    """Environment variables that hold API keys, besides those recognised by their names."""
    keys_in_files: tuple[tuple[str, str], ...] = ()
    """(secret key, mask name) pairs for the keys in the submission's own files of secrets."""
    origins: Origins | None = None
    """Decides who made each file. None if the files are not a submission's, as with inputs."""

    @property
    def rubric(self) -> Rubric | None:
        """The submission's rubric, which tells what the agent was asked to make."""
        return self.origins.rubric if self.origins else None

    @cached_property
    def keys(self) -> dict[str, str]:
        """The secret keys to mask in everything that is shown, each mapped to its mask's name."""
        return longest_first(dict(self.keys_in_files) | key_values(self.key_variables))

    def holds_secrets(self, path: str, prefix: str = "") -> bool:
        """Return whether this file's values are to be masked."""
        is_likely = is_secret(path.rpartition("/")[2])
        return is_likely and not matches_any(self.allow_secrets, path, prefix + path)

    def is_searched_for_keys(self, path: str) -> bool:
        """Return whether the secret keys in this file are to be masked wherever they appear."""
        return may_hold_keys(path.rpartition("/")[2]) and not matches_any(self.allow_secrets, path)

    def in_change_to(self, base: Workspace | None) -> "FileRules":
        """Return the rules for the paths in a change, which start at the top of `base`."""
        return replace(self, origins=self.origins and self.origins.in_change_to(base))

    def why_skipped(self, path: str, held: Collection[str] = ()) -> Gap | None:
        """Return a gap if `path` is installed or left by a tool. A folder's path ends in `/`."""
        return self.origins.why_skipped(path, held) if self.origins else None

    def as_work(self, item: File | Gap) -> File | Gap:
        """Return an output without its inline thinking, or a gap if the agent did not make it."""
        if self.origins is None:
            return item
        item = self.origins.sort(item)
        if isinstance(item, File) and item.role == "output" and not item.is_diff:
            return without_thinking(item, self.origins.rubric)
        return item


def read_text(path: str, data: bytes | str, rules: FileRules) -> FileText:
    """Turn a file's content into text, with secret keys masked.

    All that the judge, the checks and the report get from a file passes through here.
    """
    plain = read(path, data)
    # A file of secrets is masked later, and its real values must tell whether it was changed.
    if rules.keys_in_files and is_secret(path.rpartition("/")[2]):
        rules = replace(rules, keys_in_files=())
    text = mask_keys(plain.text, rules.keys)
    return plain if text is plain.text else replace(plain, text=text)


def keys_in_files(
    workspace: Workspace, rules: FileRules, patches: Collection[str]
) -> dict[str, str]:
    """Map each secret key in a workspace's files of secrets to the name shown in its mask.

    That includes the files of secrets inside the `patches`, which are paths in the workspace.
    """
    found: dict[str, str] = {}
    for entry in walk(workspace, FileRules()):
        if isinstance(entry, Entry) and rules.is_searched_for_keys(entry.path):
            found |= keys_in(_text_of(workspace, entry), entry.name)
        elif isinstance(entry, Entry) and entry.path in patches:
            found |= keys_in_diffs(_text_of(workspace, entry), rules.is_searched_for_keys)
    return found


def read_workspace(
    workspace: Workspace, rules: FileRules, *, outputs_only: bool = False, find_logs: bool = False
) -> Contents:
    """Read every file of a workspace, or raise `TooLargeError`.

    With `outputs_only`, only `inputs/`, `outputs/` and transcripts are kept. With `find_logs`, a
    file whose content is an agent's log is parsed as one.
    """
    entries = []
    for entry in walk(workspace, rules):
        entries.append(entry)
        if len(entries) > MAX_FILES:
            raise TooLargeError(f"more files than the limit of {MAX_FILES:,}")
    files, left_out, size = [], [], 0
    paths = [e.path for e in entries if isinstance(e, Entry) and e.name not in SYSTEM_FILES]
    if len(paths) > 1:
        paths = list(islice((path for path in paths if not rules.why_skipped(path)), 2))
    only_file = paths[0] if len(paths) == 1 else None
    reader = _Reader(workspace, rules, outputs_only, find_logs, only_file)
    for entry in entries:
        found = entry if isinstance(entry, Gap) else reader.read(entry)
        if isinstance(found, Gap):
            left_out.append(found)
        else:
            files.append(found)
            size += len(found.image.base64) if found.image else found.size
            size += sum(len(picture.image.base64) for picture in found.pictures)
        if size > MAX_SUBMISSION_BYTES:
            raise TooLargeError("more text and images than the limit of 200 MB")
    if chats := chats_beside_a_log(files):  # they are work after all, so read them as plain files
        again = (e for e in entries if isinstance(e, Entry) and e.path in chats)
        plain = (replace(reader, find_logs=False).read(entry) for entry in again)
        as_work = {f.path: f for f in plain if isinstance(f, File) and f.role == "output"}
        files = [as_work.get(file.path, file) for file in files]
    return Contents(
        files=tuple(sorted(files, key=lambda file: file.path)),
        left_out=tuple(sorted(left_out, key=lambda item: item.file)),
    )


def read_reference(workspace: Workspace, rules: FileRules) -> tuple[File, ...]:
    """Read a reference answer. Raise `InputError` if any of it can't be shown."""
    try:
        contents = read_workspace(workspace, rules)
    except TooLargeError as error:
        raise InputError(f"the reference has {error}. Shorten it") from None
    for item in contents.left_out:
        if item.is_work:
            raise InputError(f"the reference {item.file} can't be shown: {item.reason}")
    return tuple(replace(f, role="reference", note=_REFERENCE_NOTE) for f in contents.files)


def walk(workspace: Workspace, rules: FileRules) -> Iterator[Entry | Gap]:
    """Yield every file in a workspace, and a gap for each folder that is skipped or unreadable."""
    folders: list[Entry | None] = [None]
    while folders:
        folder = folders.pop()
        name = folder.path + "/" if folder else "./"
        try:
            entries, failure = workspace.entries(folder), None
        except OSError as error:
            entries, failure = [], Gap(file=name, reason=str(error.strerror), bears_on="any")
        skipped = why_not_entered(folder, entries, rules, workspace=workspace) if folder else None
        if folder and not skipped:
            skipped = rules.why_skipped(name, [entry.name for entry in entries])
        if left_out := skipped or failure:
            yield left_out
            continue
        for entry in entries:
            if entry.kind != "folder":
                yield entry
            elif entry.name in TOOL_FOLDERS:
                yield _tool_folder(entry)
            else:
                folders.append(entry)


def why_not_entered(
    folder: Entry,
    entries: list[Entry],
    rules: FileRules,
    prefix: str = "",
    *,
    workspace: Workspace | None = None,
) -> Gap | None:
    """Return a gap if this folder is to be skipped, or None if it is to be read.

    `prefix` is the folder that holds the repository. The user's globs match with or without it.
    """
    name, held = folder.path + "/", {entry.name for entry in entries}
    if folder.name == "_judge" or (held >= RESULT_FILES and _are_results(entries, workspace)):
        return Gap(file=name, reason="earlier grades", told="user")
    if folder.name in TOOL_FOLDERS or "pyvenv.cfg" in held or "conda-meta" in held:
        return _tool_folder(folder)
    if matches_any(rules.ignore, name, prefix + name):
        return Gap(file=name, reason="ignored by the config")
    return None


def _tool_folder(folder: Entry) -> Gap:
    return Gap(file=folder.path + "/", reason="a tool's own folder", origin="litter", textless=True)


def _are_results(entries: list[Entry], workspace: Workspace | None) -> bool:
    """Return whether a folder that has both `RESULT_FILES` holds results that judge wrote."""
    by_name = {entry.name: entry for entry in entries}
    if workspace is None:  # a patch, so only the names are known
        return "submissions.jsonl" in by_name
    return are_results(lambda name: _text_of(workspace, by_name[name]))


def _text_of(workspace: Workspace, entry: Entry) -> str:
    try:
        data = data_of(workspace, entry)
    except (OSError, UnreadableError):
        return ""
    return data if isinstance(data, str) else decode(data) or ""


def why_not_read(
    path: str, rules: FileRules, prefix: str = "", text: str | None = None
) -> Gap | None:
    """Return a gap if this file is to be withheld from the judge, or None if it is to be read.

    `text` tells earlier grades from work that has a similar name. Without it, the name decides.
    """
    name, paths = path.rpartition("/")[2], (path, prefix + path)
    is_grading = is_named_as_grading(name) and (text is None or holds_grades(name, text))
    if is_grading or _EARLIER_GRADES.fullmatch(name):
        return Gap(file=path, reason="earlier grades or criteria", told="user")
    if name in SYSTEM_FILES:
        return Gap(file=path, reason="a tool's own file", origin="litter", told="nobody")
    if matches_any(rules.ignore, *paths):
        return Gap(file=path, reason="ignored by the config")
    return None


def read_file(workspace: Workspace, entry: Entry, rules: FileRules) -> File | Gap:
    """Read one file, or return a gap that says why it can't be shown."""
    return _Reader(workspace, rules, outputs_only=False, find_logs=False).read(entry)


@dataclass(frozen=True)
class _Reader:
    """Reads single files of a workspace, and gives each its role."""

    workspace: Workspace
    rules: FileRules
    outputs_only: bool
    find_logs: bool
    only_file: str | None = None
    """The path of the workspace's only file, not counting skipped files. Otherwise None."""

    def read(self, entry: Entry) -> File | Gap:
        name, found = entry.path, self.rules.as_work(self._read_if_allowed(entry))
        if not self.outputs_only or name.startswith(("inputs/", "outputs/")):
            return found
        if isinstance(found, File) and found.role == "transcript":
            return found
        if isinstance(found, Gap) and self._is_transcript(name, None):
            return found
        is_expected = _BOOKKEEPING.fullmatch(name) or (
            isinstance(found, Gap) and not found.is_listed
        )
        told: Told = "nobody" if is_expected else "user"
        return Gap(file=name, reason="outside outputs/", code=Code.NOT_HANDED_IN, told=told)

    def _read_if_allowed(self, entry: Entry) -> File | Gap:
        name = entry.path
        text = _text_of(self.workspace, entry) if is_named_as_grading(entry.name) else None
        if refusal := why_not_read(name, self.rules, text=text):
            return refusal
        data: bytes | str = b""
        try:
            data = data_of(self.workspace, entry)
            plain = read_text(name, data, self.rules)
        except UnreadableError as error:
            return error.about(name, data)
        except OSError as error:
            return Gap(file=name, reason=str(error.strerror), bears_on="any")
        role: Role = "input" if name.startswith("inputs/") else "output"
        if self.rules.holds_secrets(name):
            masked = None if plain.image or plain.document else with_values_masked(plain.text)
            if masked is None:
                return UnreadableError(WITHHELD).about(name, data)
            return File(
                path=name, role=role, text=masked, unmasked_digest=digest(plain.text.strip())
            )
        if role == "output" and self._is_transcript(name, plain.text):
            role = "transcript"
        named = role == "transcript"
        may_be_log = self.find_logs and role != "input" and not (plain.pictures or plain.image)
        rubric = self.rules.rubric
        if may_be_log and (
            log := as_transcript(
                name, plain.text, rubric, named=named, alone=name == self.only_file
            )
        ):
            return replace(log, notices=(*plain.notices, *log.notices))
        return rendered(name, plain, transcript=named).as_file(name, role)

    def _is_transcript(self, path: str, text: str | None) -> bool:
        return is_named_as_transcript(path, text) or matches_any(self.rules.transcripts, path)


def data_of(workspace: Workspace, entry: Entry) -> bytes | str:
    """Return a file's content. Raise `UnreadableError` for a link, or a special or huge file."""
    if entry.kind == "link":
        reason = "a symbolic link, which is never followed"
        if _is_harmless_link(entry):
            raise UnreadableError(reason, "named", textless=True)
        raise UnreadableError(reason)
    if entry.kind != "file":
        raise UnreadableError("not a regular file", "named", textless=True)
    if entry.size > MAX_FILE_BYTES:
        raise why_not_shown(entry.path, None, "over the limit of 50 MB a file")
    return workspace.read(entry)


def _is_harmless_link(link: Entry) -> bool:
    """Return whether a link stands for a tool's folder, or points inside the submission."""
    if link.name in TOOL_FOLDERS or link.target is None:
        return link.name in TOOL_FOLDERS
    target = posixpath.normpath(posixpath.join(posixpath.dirname(link.path), link.target))
    return not target.startswith(("/", ".."))


def is_named_as_grading(name: str) -> bool:
    """Return whether a file is named like a grader's output, such as `eval-1-grading.json`."""
    return bool(_GRADING_NAME.fullmatch(name))


def holds_grades(name: str, text: str) -> bool:
    """Return whether a file holds grades, as `eval-1-grading.json` does.

    A `color-grading.json` has a similar name, but is the agent's work.
    """
    if _SKILL_CREATORS_KEY.search(text):
        return True
    return name == "grading.json" and bool(_ANY_GRADERS_KEY.search(text) or not _is_json(text))


def are_results(text_of: Callable[[str], str]) -> bool:
    """Return whether judge wrote a folder's `RESULT_FILES`. A damaged summary counts as ours."""
    summary = text_of("summary.json")
    return ('"judge"' in summary and '"agents"' in summary) or not _is_json(summary)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
