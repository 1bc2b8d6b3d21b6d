"""Register sources, and find the one that reads a given run."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from judge.core.errors import InputError, PluginError
from judge.plugins import Plugin, Registry

if TYPE_CHECKING:
    from judge.sources.attempt import Attempt
    from judge.sources.importers.tool_results import ToolResults
    from judge.sources.source_reader import InvalidAttempt, ReadOptions, SourceReader

SourceFunction = Callable[..., "Iterable[Attempt | InvalidAttempt] | None"]
F = TypeVar("F", bound=SourceFunction)

_TOOLS = ("harbor", "inspect", "promptfoo", "swebench")
_GENERAL = ("table", "folder")  # last, since a tool's results are a JSON file or a folder too

SOURCES: Registry[SourceFunction] = Registry(
    "source",
    {
        **dict.fromkeys(_TOOLS, "judge.sources.built_in_sources"),
        "traces": "judge.sources.traces.trace_files",
        **dict.fromkeys(_GENERAL, "judge.sources.built_in_sources"),
    },
)


def register_source(name: str) -> Callable[[F], F]:
    """Teach `batch` to read another kind of file or folder as a run.

    Decorate a function that takes the run's `Path`. It returns or yields `Attempt`s, and declines
    a path that is not of its kind by giving none: None, an empty list or an empty generator.

    The attempts are gone through twice, to validate them and to grade them, so the function may
    be called again and must then give the same attempts in the same order. To refuse bad input,
    raise `InputError`. Any other exception stops the run with an error that names the plug-in.

    >>> import judge, pathlib
    >>> @judge.register_source("answers")
    ... def read_answers(path):
    ...     if path.suffix == ".answers":
    ...         for line in path.read_text().splitlines():
    ...             scenario, _, answer = line.partition(": ")
    ...             yield judge.Attempt(scenario=scenario, output=answer, rubric=["Names a city"])
    >>> _ = pathlib.Path("new.answers").write_text("france: Paris\\nspain: Madrid")
    >>> judge.estimate("new.answers", model="anthropic").submissions
    2
    """
    if not isinstance(name, str) or not name.strip():
        raise PluginError('A source needs a name, as in @judge.register_source("acme").')

    def register(function: F) -> F:
        SOURCES.add(name, function, function)
        return function

    return register


def find_reader(run: Path | Iterable[Any], options: "ReadOptions") -> "SourceReader":
    """Return the reader for a path, a DataFrame or a list of rows."""
    if not isinstance(run, Path):
        from judge.sources.tables.table import TableReader

        return TableReader.of_rows(run, options)

    # With --layout or --columns, the user has said what the run is.
    is_described = options.settings.layout or options.settings.columns
    for plugin in SOURCES:
        if plugin.name in _GENERAL:
            # These two also take the options, which say where the names and the rubrics are.
            reader = cast("SourceReader | None", plugin.value(run, options))
        else:
            reader = None if is_described else _tool_reader(plugin, run, options)
        if reader is not None:
            plugin.mark_used()
            return reader
    raise AssertionError("The folder source takes every path.")


def _tool_reader(
    plugin: Plugin[SourceFunction], run: Path, options: "ReadOptions"
) -> "SourceReader | None":
    """Return a reader of another tool's results, or None if the plug-in declines the path."""
    results = None
    if plugin.name in _TOOLS:
        results = cast("ToolResults | None", plugin.value(run))
    elif os.path.exists(run) and (attempts := call_source(plugin, run)) is not None:
        from judge.sources.importers.third_party import ThirdPartyResults

        results = ThirdPartyResults(plugin, run, attempts)
    if results is None:
        return None
    from judge.sources.importers.tool_results import ToolReader

    return ToolReader(results, options)


def call_source(plugin: Plugin[SourceFunction], path: Path) -> Iterable[Any] | None:
    """Call the plug-in, and return its attempts, or None if it gives none."""
    with plugin.guarded(InputError):
        attempts: Any = plugin.value(path)
        if attempts is None:
            return None
        if not isinstance(attempts, Iterable) or isinstance(attempts, str | bytes | Mapping):
            kind = type(attempts).__name__
            raise TypeError(f"it returned a value of type {kind}, and not None or attempts")
        if not (first := list(islice(attempts, 1))):
            return None
        return chain(first, attempts) if isinstance(attempts, Iterator) else attempts
