"""Fingerprint the files and folders that the agents' commands name, such as a script or a skill."""

import glob
import hashlib
import os
import re
import shlex
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from judge.core.text import file_name, some_of
from judge.sources.folders.executions import FOLDER

INTERPRETER = re.compile(r"(.*/)?(sh|bash|zsh|python[\d.]*|node|ruby|perl)")
MOST_FILES = 20_000
ABSENT = ""
"""The fingerprint of a file that is not there."""

_LARGEST_HASHED = 100_000_000
_SYSTEM = ("/dev/", "/proc/", "/sys/", "/bin/", "/usr/bin/")
_TOOLS_OWN = re.compile(
    r"\.(git|hg|svn|tox|DS_Store|\w+_cache)|__pycache__|node_modules|_judge|.*\.sw[op]|.*~"
)
_MARKS_OF_TOOLS_FOLDERS = {"pyvenv.cfg", "conda-meta", FOLDER}
_SEPARATOR = re.compile(r"""[=:,@;|&<>()\[\]{}`'"]|^-\w(?=/)""")
_MAKES = re.compile(r"&?>+|tee|mkdir|touch")
_WORKING_FOLDER = re.compile(r"\$\{?(OLD)?PWD\b\}?")


def words_of(command: str) -> list[str]:
    """Split a command into words and operators, much as the shell does."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:  # an unclosed quote
        return command.split()


def _possible_paths(command: str) -> Iterator[str]:
    """Yield each part of a command that may be a path, even in `--flag=PATH` or `sh -c '...'`."""
    for word in words_of(command):
        parts = _SEPARATOR.split(word)
        yield from (word, word.partition("=")[2], *parts)
        yield from (piece.rstrip(".") for part in parts for piece in part.split())
        if word != command and " " in word:
            yield from _possible_paths(word)


def _paths_in(command: str) -> set[str]:
    """Return the full paths that a command names, and those of its programs on PATH.

    Relative paths are left out, since they point into the agent's own fresh folder.
    """
    expanded = os.path.expandvars(_WORKING_FOLDER.sub(".", command))
    paths = set()
    for word in {*_possible_paths(expanded)}:
        path = os.path.expanduser(word)
        if os.path.isabs(path):
            paths.add(path)
        elif word and "/" not in word and (program := shutil.which(word)):
            paths.add(program)
    return {os.path.normpath(path) for path in paths if not path.startswith(_SYSTEM)}


def relative_paths_in(command: str) -> list[str]:
    """Return a command's relative paths that exist in the current working folder.

    Paths that the command provides itself are left out. It provides a path if it writes to it, or
    also gives its absolute path, as with `cp` and `cd`.
    """
    command = _WORKING_FOLDER.sub(".", command)
    words = words_of(command)
    steps = pairwise(word for word in words if not word.startswith("-"))
    made = {Path(word).parts[:1] for before, word in steps if _MAKES.fullmatch(before)}
    # A plain word in a prompt, or a program's name, may match a folder by chance.
    arguments = {word.partition("=")[2] for word in words}
    arguments |= {w for before, w in pairwise(words) if before[:1] == "-" or not shutil.which(w)}
    full = [Path(path) for path in _paths_in(command) if path != os.sep]
    found = set()
    for word in _possible_paths(command):
        path = Path(os.path.normpath(word))
        is_path = "/" in word or "." in word or word in arguments
        if not is_path or path.is_absolute() or path.name in ("", "..") or path.parts[:1] in made:
            continue
        if os.path.exists(path) and not any(map(path.absolute().is_relative_to, full)):
            found.add(str(path))
    return sorted(found)


class NamedFiles:
    """Fingerprints the files outside the run folder that each agent's command names."""

    def __init__(self, commands: Mapping[str, str], run: Path, passed_over: Iterable[Path]) -> None:
        """`passed_over` lists folders, such as the cache, to skip inside a named folder."""
        self._run = os.path.realpath(run)
        self._passed_over = {self._run, *map(os.path.realpath, passed_over)}
        self._paths = {agent: _paths_in(command) for agent, command in commands.items()}
        self._hashes: dict[tuple[int, ...], str] = {}
        self._too_large: set[str] = set()

    def of(self, agent: str) -> dict[str, str]:
        """Map the path of each file that an agent's command names to its current fingerprint."""
        found: dict[str, str] = {}
        for pattern in self._paths[agent]:
            for path in {pattern, *glob.glob(pattern)} - self._too_large:
                files = list(islice(self._files_at(path), MOST_FILES + 1))
                if len(files) > MOST_FILES:
                    self._too_large.add(path)
                else:
                    found |= {file_name(f): mark for f in files if (mark := self._fingerprint(f))}
        return found

    def of_all(self) -> dict[str, dict[str, str]]:
        """Map each agent to the fingerprints, by path, of the files that its command names."""
        return {agent: self.of(agent) for agent in self._paths}

    def warnings(self) -> Iterator[str]:
        """Yield a warning if a folder was too large to fingerprint."""
        if self._too_large:
            yield (
                f"Changes will go unnoticed in {some_of(sorted(self._too_large))}, which has more "
                f"than {MOST_FILES:,} files. Name the agent's own files in its command too."
            )

    def _files_at(self, path: str) -> Iterator[str]:
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self._run):
            return
        if not os.path.isdir(real):
            yield path
            return
        # Everything changes in /, /tmp and the home folder, and a `/` may be mere punctuation.
        shared = (tempfile.gettempdir(), os.path.expanduser("~"))
        if any(Path(os.path.realpath(folder)).is_relative_to(real) for folder in shared):
            return
        seen = self._passed_over - {str(real)}
        for folder, folders, files in os.walk(path, followlinks=True):
            is_tools = folder != path and _MARKS_OF_TOOLS_FOLDERS & {*folders, *files}
            if is_tools or os.path.realpath(folder) in seen:
                folders.clear()
                continue
            seen.add(os.path.realpath(folder))
            folders[:] = sorted(name for name in folders if not _TOOLS_OWN.fullmatch(name))
            yield from (os.path.join(folder, f) for f in files if not _TOOLS_OWN.fullmatch(f))

    def _fingerprint(self, path: str) -> str:
        with suppress(OSError):
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return ABSENT
            if status.st_size > _LARGEST_HASHED:
                return f"{status.st_size} bytes at {status.st_mtime_ns}"
            key = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
            # A small file is read each time, as two quick writes can share a time stamp.
            if key not in self._hashes or status.st_size < 65_536:
                self._hashes[key] = hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]
            return self._hashes[key]
        return ABSENT


def differences(then: Mapping[str, str | None], now: Mapping[str, str]) -> dict[str, str]:
    """Map each changed, added or deleted file to its current fingerprint."""
    marks = {path: now.get(path, ABSENT) for path in {*then, *now}}
    return {
        path: mark for path, mark in marks.items() if then.get(path, ABSENT) not in (mark, None)
    }
