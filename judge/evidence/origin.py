"""Decide whether each file is given, installed, the agent's own, or litter (left by a tool).

Only the agent's own files earn credit. The readers of folders, in-memory files, checkouts and
patches all use `Origins`. Whatever the task or a criterion names is the agent's own.
"""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from judge.core.files import File, Gap, Origin
from judge.core.paths import BUILT, ending_of, matcher, matches_any
from judge.core.rubric import Criterion, Rubric
from judge.core.submission import Entry, Workspace

TOOL_FOLDERS = {
    *(".git", ".hg", ".svn", "node_modules", ".venv", "__pycache__", "__MACOSX"),
    *(".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".ipynb_checkpoints"),
}
"""Folders that are never read, whoever made them and whatever the rubric says."""
SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".git"}

_AGENTS_FOLDER = re.compile(
    r"(?:^|/)(\.(claude|codex|gemini|cursor|agents|windsurf|codeium|cline|clinerules|roo|kilocode"
    r"|kiro|continue|opencode|openhands|goose|qwen|amp|augment|junie|trae|factory|copilot|crush"
    r"|amazonq|tessl|specstory|pi|vibe|kimi|aider[^/]*)"
    r"|\.(github|agent)/(skills|agents|prompts|instructions|chatmodes|rules)"
    r"|\.config/(opencode|goose|amp|agents|crush))$"
)
_AGENTS_FILE = re.compile(
    r"(CLAUDE|AGENTS|GEMINI|QWEN|CRUSH)(\.local|\.override)?\.md|copilot-instructions\.md"
    r"|\.(cursor|windsurf|cline|roo)rules|\.goosehints|\.(mcp|claude)\.json|\.aider\..+"
    r"|(opencode|tessl|skills-lock)\.jsonc?"
)
_INSTALLED_KINDS = {"skills", "commands", "agents", "rules", "hooks", "prompts", "instructions"}
_LITTER_FOLDER = re.compile(
    r"\.(cache|npm|pnpm-store|yarn|bun|eggs|hypothesis|nox|next|nuxt|turbo|parcel-cache|gradle"
    r"|m2|terraform|dart_tool|nyc_output|uv-cache)|.+\.egg-info|htmlcov"
)
_TOOLS_FILE = re.compile(
    r"(.*[-_.])?(debug|err|errors?|crash|stderr)([-_.].*)?\.log(\.\d+)?|hs_err_pid.*|nohup\.out"
    r"|(agent|app|server|run|out|output|stdout|trace|install|npm|yarn|pip)\.log(\.\d+)?"
    r"|\.coverage(\.[^.]+\.\w+\.\w+)?|\.eslintcache|\.\w+_history|~\$.+|\._.+|\.~lock\..+|\.?#.+#"
    r"|(package-lock|npm-shrinkwrap)\.json|pnpm-lock\.yaml"
)
_LITTER_ENDING = re.compile(
    r".*(\.(tmp|temp|bak|orig|rej|pid|lock|cache|prof|stackdump|tsbuildinfo|py[co]"
    r"|sw[op]|(db|sqlite)-(shm|journal))|~)"
)
_LOG = re.compile(r".+\.log(\.\d+)?")
_KIND_OF_ASSET = {
    **dict.fromkeys(("ico", "icns", "cur"), "icon favicon cursor"),
    **dict.fromkeys(("ttf", "otf", "woff", "woff2", "eot"), "font typeface"),
}
_CORE_DUMP = re.compile(r"core(\.\d+)?|.+\.core")
_HANDED_IN = re.compile(r"(?i)response\.md|[^/]*\.(patch|diff)")
# A task that says "the build fails" does not ask for the folder `build/`.
_EVERYDAY_WORDS = {"build", "target", "coverage", "out", "cache", "env", "bin", "lib", "tmp"}

_STARTS, _ENDS = r"(?<![A-Za-z0-9_.-])", r"(?![A-Za-z0-9_-]|\.[A-Za-z0-9])"


class _NotOwn(NamedTuple):
    origin: Origin
    reason: str


_INSTALLED = _NotOwn("installed", "the agent's skills, settings or history")
_LITTER = _NotOwn("litter", "left by a tool")
_IGNORED = _NotOwn("litter", "ignored by the .gitignore that the agent was given")


def is_agents_folder(path: str) -> bool:
    """Return whether a coding agent keeps its skills, settings or history in this folder."""
    return bool(_AGENTS_FOLDER.search(path))


def is_agents_log_file(gap: Gap, *, is_alone: bool = False) -> bool:
    """Return whether a skipped file is a `*.log` that the agent named, and not a tool's log.

    A name such as `output.log` could come from either. It counts as the agent's if `is_alone` says
    that there is no other work.
    """
    name = gap.file.rpartition("/")[2]
    if is_alone and gap.origin == "litter" and name in ("run.log", "out.log", "output.log"):
        return True
    return gap.origin == "litter" and bool(_LOG.fullmatch(name)) and not _TOOLS_FILE.fullmatch(name)


def words_for(gap: Gap) -> set[str]:
    """Return the words by which a task could ask for a skipped file without naming it.

    The set is empty for a file that only a tool would make, such as a cache or a crash log.
    """
    name = gap.file.rpartition("/")[2].lower()
    if gap.origin == "installed":
        return _INSTALLED_KINDS.intersection([*gap.file.split("/"), *gap.held, name.split(".")[0]])
    if _LOG.fullmatch(name):
        return set() if re.search("debug|crash|hs_err", name) else {"log"}
    if re.search(r"[-.](lock|shrinkwrap)\b", name):
        return {"lock", "lockfile", "pin"}
    return set(_KIND_OF_ASSET.get(ending_of(name), "").split())


def is_installed_or_litter(path: str) -> bool:
    """Return whether a path alone, with no rubric, marks a file as installed or left by a tool."""
    return Origins(Rubric(criteria=())).why_skipped(path) is not None


class Origins:
    """Tells the origin of each file in one submission, or in the repository that it changed."""

    def __init__(
        self,
        rubric: Rubric,
        transcripts: tuple[str, ...] = (),
        base: Workspace | None = None,
        *,
        own_logs: Collection[str] = (),
    ) -> None:
        """Take the rubric, the `transcripts` setting, and any base that paths are relative to.

        Whether a `*.log` file is work depends on the other files. So each counts as a tool's litter
        unless its path is in `own_logs`, which lists the logs already found to be work.
        """
        self._own_logs = own_logs
        self.rubric, self._transcripts, self._base = rubric, transcripts, base
        self._listings: dict[str, dict[str, Entry]] = {}
        self._ignore_files: dict[str, Callable[[str], bool | None] | None] = {}
        self._folders: dict[str, _NotOwn | None] = {}

    def in_change_to(self, base: Workspace | None) -> "Origins":
        """Return a new `Origins` for the paths in a change to `base`."""
        return Origins(self.rubric, self._transcripts, base, own_logs=self._own_logs)

    def why_skipped(self, path: str, held: Collection[str] = ()) -> Gap | None:
        """Return a gap if this path is installed or left by a tool, and the rubric doesn't name it.

        A folder's path ends in a slash, and `held` has the names of what is directly inside it.
        """
        parts = path.removesuffix("/").split("/")
        for depth in range(1, len(parts) + path.endswith("/")):
            folder = "/".join(parts[:depth])
            if folder not in self._folders:
                self._folders[folder] = self._of_folder(folder)
            if kind := self._folders[folder]:
                if self._asks_inside(folder, path, held):
                    return None
                return replace(_gap(path, kind), held=tuple(sorted(held)))
        if path.endswith("/"):
            is_cache = "CACHEDIR.TAG" in held and not self._was_given(path[:-1])
            wanted = not is_cache or self._asks_inside(path[:-1], path, held)
            return None if wanted else _gap(path, _LITTER)
        kind = self._of_file(path)
        return _gap(path, kind) if kind and not self.asks_for(path) else None

    def sort(self, item: File | Gap) -> File | Gap:
        """Return a file or a gap unchanged if the agent made it, or else a gap that skips it."""
        if isinstance(item, File):
            path, is_work = item.path, item.role == "output"
        else:
            path, is_work = item.file, item.is_work
        how = item.change.how if item.change else "added"
        if not is_work or how == "renamed":  # moving one of the base's files is work
            return item
        if skipped := self.why_skipped(path):
            return replace(skipped, change=item.change)
        if isinstance(item, File) or how == "deleted":
            return item
        if _mentions(self.rubric.task, path.rpartition("/")[2]):
            return replace(item, bears_on="any")
        if how == "added" and self._is_built(item):
            return replace(item, bears_on="named", origin="litter", textless=True)
        return item

    def _of_folder(self, path: str) -> _NotOwn | None:
        if is_agents_folder(path):
            return None if self._is_unchecked_input(path) else _INSTALLED
        if _LITTER_FOLDER.fullmatch(path.rpartition("/")[2]):
            return None if self._was_given(path) else _LITTER
        return _IGNORED if self._is_ignored(path + "/") and not self._was_given(path) else None

    def _of_file(self, path: str) -> _NotOwn | None:
        name = path.rpartition("/")[2]
        if _AGENTS_FILE.fullmatch(name):
            kind = _INSTALLED
        elif path not in self._own_logs and any(
            pattern.fullmatch(name) for pattern in (_TOOLS_FILE, _LITTER_ENDING, _LOG)
        ):
            kind = _LITTER
        elif not _HANDED_IN.fullmatch(path) and self._is_ignored(path):
            kind = _IGNORED
        else:
            return None
        return None if self._was_given(path) else kind

    def _is_built(self, gap: Gap) -> bool:
        """Return whether a binary file is compiled code, a font, an icon or a core dump."""
        name = gap.file.rpartition("/")[2]
        ending, stem = ending_of(name), name.rpartition(".")[0]
        is_built = gap.bears_on == "named" and gap.textless and bool(gap.digest or ending in BUILT)
        if not (is_built or _CORE_DUMP.fullmatch(name)):
            return False
        words = [f".{ending}", *([stem] if ending in ("ico", "icns") else [])] if ending else []
        is_asked_for = self.asks_for(gap.file) or any(_mentions(self._text, w) for w in words)
        return not is_asked_for and not self._matches_only(gap.file, "_")

    # What the rubric names

    @cached_property
    def _globs(self) -> tuple[str, ...]:
        globs = (glob for criterion in self.rubric.criteria for glob in _globs_of(criterion))
        return (*dict.fromkeys(globs), *self._transcripts)

    @cached_property
    def _text(self) -> str:
        rubric = self.rubric
        texts = [rubric.task, rubric.context, *map(_words_of, rubric.criteria)]
        return "\n".join([*texts, *(f"`{glob}`" for glob in self._globs)]).replace("\\", "/")

    def is_in_globs(self, path: str) -> bool:
        """Return whether the `files` of a criterion or a check match this path."""
        return bool(self._globs) and matches_any(self._globs, path)

    def asks_for(self, path: str) -> bool:
        """Return whether the rubric asks for a file that is usually skipped, by name or by type."""
        folder, slash, name = path.rpartition("/")
        if _mentions(self._text, name):
            return True
        ending = ending_of(name)
        if not (ending == "log" or (ending and self._of_file(f"{folder}{slash}_.{ending}"))):
            # `*.json` is not meant for package-lock.json.
            return self._matches_only(path, f"_.{ending}")
        if self._matches_only(path, "_") or _mentions(self._text, f".{ending}"):
            return True
        # An ending can be named as a word. "Keep a log" may mean steps.log, and "as CSV" may mean a
        # .csv file that git ignores. Neither means a tool's file such as debug.log.
        is_a_word = len(ending) > 2 and not _TOOLS_FILE.fullmatch(name)
        return is_a_word and bool(
            re.search(rf"(?i)(?<!/){_STARTS}{re.escape(ending)}s?{_ENDS}", self._text)
        )

    def _matches_only(self, path: str, other_name: str) -> bool:
        """Return whether a glob matches this file, but not one called `other_name` beside it."""
        other = "".join((*path.rpartition("/")[:2], other_name))
        return any(matches_any((g,), path) and not matches_any((g,), other) for g in self._globs)

    def _asks_inside(self, folder: str, path: str, held: Collection[str]) -> bool:
        """Return whether the rubric names `path`, which is the skipped `folder` or lies in it.

        Naming `.claude/skills/deploy` brings in that skill, and not the others beside it.
        """
        found = _AGENTS_FOLDER.search(folder)
        name = found[1] if found else folder.rpartition("/")[2]
        inside = [part for part in path[len(folder) :].split("/") if part]
        for depth in range(len(inside) + 1):
            start = "/".join([name, *inside[:depth]])
            # A folder must be entered if any path inside it is mentioned. In every other case, the
            # mention must end at this depth.
            is_entered = depth == len(inside) and path.endswith("/")
            after = r"(?=[/`'\"])" if start in _EVERYDAY_WORDS else ""
            if _mentions(self._text, start, after + ("" if is_entered else r"(?!/\.?\w)")):
                return True
        for child in inside[:1] or held:
            if found and child == "worktrees":  # an agent may do its work there
                return True
            wanted = "SKILL.md" if found and child == "skills" else child
            if "." in wanted and _mentions(self._text, wanted, before="(?<!/)"):
                return True
        return name.endswith("/skills") and _mentions(self._text, "SKILL.md", before="(?<!/)")

    # What the agent was given

    @cached_property
    def _inputs(self) -> dict[str, File]:
        return {} if self._base else {file.path: file for file in self.rubric.inputs}

    @cached_property
    def _input_paths(self) -> set[str]:
        """The rubric's inputs and their folders, both with and without `inputs/`."""
        paths = {path[: end.start()] for path in self._inputs for end in re.finditer("/|$", path)}
        return paths | {path.removeprefix("inputs/") for path in paths}

    def _is_unchecked_input(self, path: str) -> bool:
        return path.startswith("inputs/") and not (self._base or self._inputs)

    def _was_given(self, path: str) -> bool:
        if self._base is None:
            return path in self._input_paths or self._is_unchecked_input(path)
        folder, _, name = path.rpartition("/")
        return name in self._listing(folder)

    def _listing(self, folder: str) -> dict[str, Entry]:
        """Return the entries of one of the base's folders, by name."""
        assert self._base is not None
        entries, path = self._listings, ""
        if "" not in entries:
            entries[""] = {entry.name: entry for entry in self._base.entries()}
        for name in filter(None, folder.split("/")):
            entry = entries[path].get(name)
            if entry is None or entry.kind != "folder":
                return {}
            path = entry.path
            if path not in entries:
                entries[path] = {}
                with suppress(OSError):  # a submodule, or a folder that comparing will report
                    entries[path] = {inner.name: inner for inner in self._base.entries(entry)}
        return entries[path]

    def _is_ignored(self, path: str) -> bool:
        """Return whether the starting `.gitignore` files ignore a path. The nearest one decides."""
        if not (self._base or self._inputs):
            return False
        starts = [0, *(slash.end() for slash in re.finditer("/(?!$)", path))]
        for start in reversed(starts):
            folder = path[:start]
            if folder not in self._ignore_files:
                self._ignore_files[folder] = _ignore_file(self._given_text(folder))
            test = self._ignore_files[folder]
            if test and (is_ignored := test(path[start:])) is not None:
                return is_ignored
        return False

    def _given_text(self, folder: str) -> str:
        """Return the text of the `.gitignore` that this folder had when the agent began."""
        if self._base is None:
            file = self._inputs.get(folder + ".gitignore")
            return file.text if file else ""
        entry = self._listing(folder).get(".gitignore")
        with suppress(OSError):
            if entry and entry.kind == "file":
                data = self._base.read(entry)
                return data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
        return ""


def _ignore_file(text: str) -> Callable[[str], bool | None] | None:
    """Return a test of whether a `.gitignore` ignores a path. It gives None if no line matches."""
    if not text:
        return None
    from pathspec import GitIgnoreSpec

    lines = []
    for line in text.splitlines():
        with suppress(ValueError):  # git passes over a pattern that is not valid
            matcher((line,))
            lines.append(line)
    spec = GitIgnoreSpec.from_lines(lines)
    return lambda path: spec.check_file(path).include


def _gap(path: str, kind: _NotOwn) -> Gap:
    # The judge is not told of what is installed, since the names would give the agent away.
    if kind.origin == "installed":
        return Gap(file=path, reason=kind.reason, origin="installed", told="user")
    return Gap(file=path, reason=kind.reason, origin="litter", bears_on="named", textless=True)


def _globs_of(criterion: Criterion) -> tuple[str, ...]:
    return criterion.files + (criterion.check.files if criterion.check else ())


def _words_of(criterion: Criterion) -> str:
    levels = (level.description for level in criterion.levels)
    return "\n".join([criterion.name, criterion.description, criterion.applies_if, *levels])


def _mentions(text: str, name: str, after: str = "", before: str = "") -> bool:
    """Return whether the text has this name whole, and not as a part of a longer one."""
    pattern = f"{before}{_STARTS}{re.escape(name)}{_ENDS}{after}"
    return name in text and bool(re.search(pattern, text))
