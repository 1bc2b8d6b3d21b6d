"""Register the built-in sources.

Each function takes a quick look at the path first, and imports the code that reads its kind only
if the path may be of that kind. So an ordinary run folder loads none of the tools' importers.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from judge.core.paths import TABLES, ending_of
from judge.sources.importers.result_files import entries, is_file, is_folder, naming_os_errors
from judge.sources.registry import register_source
from judge.sources.source_reader import ReadOptions, SourceReader

if TYPE_CHECKING:
    from judge.sources.importers.tool_results import ToolResults

_INSPECT_LOG_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d.*\.(eval|json)")
_INSPECT_BOOKKEEPING = re.compile(
    r"logs\.json|listing\.json|eval-set\.json|.*\.(shards|checkpoints)"
)


@register_source("harbor")
def harbor_jobs(path: Path) -> "ToolResults | None":
    """Read a Harbor job or a folder of jobs, whose subfolders have config.json or result.json."""
    with naming_os_errors(path):
        folders = filter(is_folder, entries(path)) if path.is_dir() else ()
        if not any(is_file(f / "config.json") or is_file(f / "result.json") for f in folders):
            return None
        from judge.sources.importers import harbor

        return harbor.recognise(path)


@register_source("inspect")
def inspect_logs(path: Path) -> "ToolResults | None":
    """Read an Inspect log, or a folder of logs."""
    with naming_os_errors(path):
        files = [path] if path.is_file() else _possible_inspect_logs(path)
        if not files:
            return None
        from judge.sources.importers import inspect_logs

        named_as_logs = {file for file in files if _INSPECT_LOG_NAME.fullmatch(file.name)}
        return inspect_logs.recognise(path, files, named_as_logs)


@register_source("promptfoo")
def promptfoo_results(path: Path) -> "ToolResults | None":
    """Read a file of promptfoo's results."""
    with naming_os_errors(path):
        if not path.is_file():
            return None
        from judge.sources.importers import promptfoo

        return promptfoo.recognise(path)


@register_source("swebench")
def swebench_predictions(path: Path) -> "ToolResults | None":
    """Read a file of SWE-bench predictions, or a folder that holds nothing but such files."""
    with naming_os_errors(path):
        files = entries(path) if path.is_dir() else []
        if not (path.is_file() or (files and all(map(is_file, files)))):
            return None
        from judge.sources.importers import swebench

        return swebench.recognise(path, files or [path])


@register_source("table")
def table(path: Path, options: ReadOptions) -> SourceReader | None:
    """Read a file that has a row for each output."""
    if not (path.is_file() and ending_of(path.name) in TABLES):
        return None
    from judge.sources.tables.table import TableReader

    return TableReader.of_file(path, options)


@register_source("folder")
def run_folder(path: Path, options: ReadOptions) -> SourceReader:
    """Read any other path as a run folder, or raise an error that says why it is not one."""
    from judge.sources.folders.run_folder import FolderReader

    return FolderReader(path, options)


def _possible_inspect_logs(path: Path) -> list[Path]:
    """List the files in a folder and its direct subfolders that might be Inspect logs.

    Return [] if a subfolder holds anything that is not named like a log.
    """
    listed = _without_bookkeeping(path) if path.is_dir() else []
    files = [entry for entry in listed if not is_folder(entry)]
    for folder in filter(is_folder, listed):
        inside = _without_bookkeeping(folder)
        if not all(_INSPECT_LOG_NAME.fullmatch(entry.name) for entry in inside):
            return []  # it may be an agent's folder in an ordinary run
        files += inside
    return files


def _without_bookkeeping(folder: Path) -> list[Path]:
    return [entry for entry in entries(folder) if not _INSPECT_BOOKKEEPING.fullmatch(entry.name)]
