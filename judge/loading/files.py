"""Read a submission: give each file a role, and a reason to each one left out."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from judge.core.globs import matcher
from judge.core.submission import Contents, File, LeftOut, Role, Submission
from judge.core.text import digest, file_name
from judge.loading.readers import MAX_FILE_BYTES, RenderedJson, UnreadableError, read

MAX_FILES = 20_000
MAX_SUBMISSION_BYTES = 200_000_000
MAX_IMAGES = 20
MAX_IMAGES_BASE64 = 20_000_000

_TOOL_FOLDERS = {
    *(".git", ".hg", ".svn", "node_modules", ".venv", "__pycache__", "__MACOSX"),
    *(".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".ipynb_checkpoints"),
}
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".git"}
_EARLIER_GRADES = re.compile(
    r"(?i)(.*[-_. ])?grading\.json|eval_metadata\.json|_replay\.jsonl|_labels\.csv|_judge"
)
_SECRET = re.compile(
    r"(?i)\.env(?!.*\.(example|sample|template|dist)$)(\..*)?|.+\.(pem|key|p12|pfx)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|\.netrc|\.pypirc|\.git-credentials|credentials(\.json)?"
)


class TooLargeError(Exception):
    """The submission as a whole is past a limit."""


@dataclass(frozen=True, kw_only=True)
class FileRules:
    ignore: tuple[str, ...] = ()
    allow_secrets: tuple[str, ...] = ()
    images: bool = True


def is_results_folder(path: Path) -> bool:
    return os.path.isfile(path / "verdicts.jsonl") and os.path.isfile(path / "summary.json")


def read_submission(submission: Submission, given: tuple[File, ...], rules: FileRules) -> Contents:
    """The submission's files after those that the agent was `given`."""
    assert submission.path is not None
    if submission.path.is_dir() and not submission.path.is_symlink():
        own = read_folder(submission.path, rules, in_workspace=submission.in_workspace)
    else:
        name = file_name(submission.path.name)
        agent, scenario, _ = submission.id
        if re.search(rf"(?<![^\W_]){re.escape(agent)}(?![^\W_])", name.replace(scenario, "", 1)):
            name = "output" + submission.path.suffix  # judging is blind
        own = _read_all([(name, submission.path)], rules, in_workspace=False)
    contents = _with_inputs(own, given)
    work_digest = digest(*(file.digest for file in contents.work))
    return replace(_within_image_limits(contents, rules), work_digest=work_digest)


def read_folder(folder: Path, rules: FileRules, *, in_workspace: bool = False) -> Contents:
    entries = []
    for entry in _walk(folder, rules):
        entries.append(entry)
        if len(entries) > MAX_FILES:
            raise TooLargeError(f"more files than the limit of {MAX_FILES:,}")
    return _read_all(entries, rules, in_workspace=in_workspace)


def _walk(root: Path, rules: FileRules) -> Iterator[tuple[str, Path] | LeftOut]:
    folders = [("", root)]
    while folders:
        prefix, folder = folders.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            yield LeftOut(file=prefix or "./", reason=str(error.strerror), kind="unseen")
            continue
        for entry in entries:
            name, path = prefix + file_name(entry.name), Path(entry.path)
            if not entry.is_dir(follow_symlinks=False):
                yield name, path
            elif entry.name == "_judge" or is_results_folder(path):
                yield LeftOut(file=name + "/", reason="earlier grades", kind="hidden")
            elif entry.name in _TOOL_FOLDERS or _is_environment(path):
                yield LeftOut(file=name + "/", reason="a tool's own folder")
            elif rules.ignore and matcher(rules.ignore)(name + "/"):
                yield LeftOut(file=name + "/", reason="ignored by the config")
            else:
                folders.append((name + "/", path))


def _is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def _read_all(
    entries: list[tuple[str, Path] | LeftOut], rules: FileRules, *, in_workspace: bool
) -> Contents:
    files, left_out, size = [], [], 0
    for entry in entries:
        found = entry if isinstance(entry, LeftOut) else _read_one(*entry, rules, in_workspace)
        if isinstance(found, LeftOut):
            left_out.append(found)
            continue
        files.append(found)
        size += len(found.image.base64) if found.image else found.size
        if size > MAX_SUBMISSION_BYTES:
            raise TooLargeError("more text and images than the limit of 200 MB")
    return Contents(
        files=tuple(sorted(files, key=lambda file: file.path)),
        left_out=tuple(sorted(left_out, key=lambda item: item.file)),
    )


def _read_one(name: str, path: Path, rules: FileRules, in_workspace: bool) -> File | LeftOut:
    role = _role(name)
    if _EARLIER_GRADES.fullmatch(path.name):
        return LeftOut(file=name, reason="earlier grades or criteria", kind="hidden")
    if path.name in _SYSTEM_FILES:
        return LeftOut(file=name, reason="a tool's own file", kind="hidden")
    if in_workspace and role == "output" and not name.startswith("outputs/"):
        return LeftOut(file=name, reason="outside outputs/", kind="hidden")
    if rules.ignore and matcher(rules.ignore)(name):
        return LeftOut(file=name, reason="ignored by the config")
    if _SECRET.fullmatch(path.name) and not matcher(rules.allow_secrets)(name):
        return LeftOut(file=name, reason="withheld as a likely secret", kind="withheld")
    try:
        content = read(name, _regular_bytes(path), transcript=role == "transcript")
    except UnreadableError as error:
        kind = "skipped" if role == "input" else error.kind
        return LeftOut(file=name, reason=str(error), kind=kind)
    except OSError as error:
        return LeftOut(file=name, reason=str(error.strerror), kind="unseen")
    if isinstance(content, str):
        return File(
            path=name, role=role, text=str(content), from_json=isinstance(content, RenderedJson)
        )
    return File(path=name, role=role, image=content)


def _role(name: str) -> Role:
    if name.startswith("inputs/"):
        return "input"
    is_transcript = name.rpartition("/")[2].lower().partition(".")[0] == "transcript"
    return "transcript" if is_transcript else "output"


def _regular_bytes(path: Path) -> bytes:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        raise UnreadableError("a symbolic link, which is never followed")
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableError("not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        raise UnreadableError("over the limit of 50 MB a file", "unseen")
    return path.read_bytes()


def _with_inputs(own: Contents, given: tuple[File, ...]) -> Contents:
    """An unchanged copy of an input earns nothing, and an input changed in place is work."""
    if not given:
        return own
    originals = {file.path: file for file in given}
    by_content = {_content(file): file for file in given if file.image or file.text.strip()}
    files = []
    for file in own.files:
        original = by_content.get(_content(file))
        if original is not None and original.path != file.path:
            file = File(path=file.path, role="input", note=f"unchanged copy of {original.path}")
        elif original is not None:
            continue
        elif file.path in originals:
            originals[file.path] = replace(originals[file.path], path=f"given/{file.path}")
            file = replace(file, role="output", note="the agent changed this input")
        files.append(file)
    return replace(own, files=(*originals.values(), *files))


def _content(file: File) -> tuple[str, str]:
    content = file.image.base64 if file.image else file.text.strip()
    # A short text, such as an answer of "42", can equal an input without being its copy.
    return (PurePosixPath(file.path).name if len(content) < 200 else "", content)


def _within_image_limits(contents: Contents, rules: FileRules) -> Contents:
    files, left_out, images, size = [], list(contents.left_out), 0, 0
    for file in contents.files:
        if file.image:
            images, size = images + 1, size + len(file.image.base64)
            if not rules.images:
                reason = "an image, and this judge takes none"
                left_out.append(LeftOut(file=file.path, reason=reason, kind="unreadable"))
                continue
            if images > MAX_IMAGES or size > MAX_IMAGES_BASE64:
                reason = f"past the limit of {MAX_IMAGES} images or 15 MB of them"
                left_out.append(LeftOut(file=file.path, reason=reason, kind="unseen"))
                continue
        files.append(file)
    return Contents(files=tuple(files), left_out=tuple(left_out))
