"""Run a source that uses the public interface, and check everything that it yields."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from judge.core.errors import InputError, PluginError
from judge.core.files import Gap
from judge.core.notices import Notice
from judge.core.text import file_name, well_formed
from judge.formats.plain_data import plain
from judge.plugins import Plugin
from judge.sources.attempt import Attempt
from judge.sources.importers.tool_results import ToolResults
from judge.sources.registry import SourceFunction, call_source

_TEXT = (str, os.PathLike, list, tuple, type(None))
_WORK = (*_TEXT, bytes, Mapping)
_FIELD_TYPES: dict[str, tuple[type, ...]] = {
    "agent": (str,),
    "scenario": (str, type(None)),
    "trial": (int, type(None)),
    "task": _TEXT,
    "output": _WORK,
    "transcript": _TEXT,
    "reference": _WORK,
    "tags": (Mapping, list, tuple),
    "failure": (str, type(None)),
    "gaps": (list, tuple),
    "notices": (list, tuple),
    "place": (str,),
}
# API keys in the work itself are masked when it is read, as for any other source.
_ABOUT_THE_WORK = ("agent", "scenario", "tags", "failure", "gaps", "notices", "place")
_END = object()


class ThirdPartyResults(ToolResults):
    """The attempts that a third party's source gives for a path."""

    def __init__(self, plugin: Plugin[SourceFunction], path: Path, attempts: Iterable[Any]) -> None:
        super().__init__(path)
        self.tool, self._plugin = plugin.name, plugin
        self._unread: Iterable[Any] | None = attempts

    def introduction(self) -> str:
        """Return the line that names the plug-in."""
        if self._plugin.is_built_in:
            return f"Read as {self.tool}, without any earlier scores."
        return f"Read by the plug-in {self._plugin}."

    def on_attempts_lost(self) -> None:
        """Raise a PluginError if attempts vanish after validation, as scores would omit them."""
        raise PluginError(
            f"The plug-in {self._plugin} gave other attempts when {self.path} was read again. "
            "It must give the same each time. If the input changed, run the command again."
        )

    def _attempts(self) -> Iterator[Attempt]:
        attempts = self._unread
        if attempts is None:
            attempts = call_source(self._plugin, self.path)
        if attempts is None:
            self.on_attempts_lost()
            return
        if isinstance(attempts, Iterator):
            self._unread = None  # it can be read only once, so the next pass calls again
        with self._plugin.guarded(InputError):
            iterator = iter(attempts)
        for number in count(1):
            with self._plugin.guarded(InputError):
                attempt = next(iterator, _END)
                if attempt is _END:
                    return
                checked = _checked(attempt, f"{self.path}, attempt {number}")
                said = {name: getattr(checked, name) for name in _ABOUT_THE_WORK}
                masked = self._plugin.masked(list(said.values()))
            yield replace(checked, **dict(zip(said, masked, strict=True)))


def _checked(attempt: object, place: str) -> Attempt:
    """Validate a plug-in's attempt, and return it as plain data with names that can be stored.

    Raise a TypeError or a ValueError if it is invalid.
    """
    if not isinstance(attempt, Attempt):
        raise TypeError(f"it yielded {_type_of(attempt)}, and not a judge.Attempt")
    for name, types in _FIELD_TYPES.items():
        value = getattr(attempt, name)
        if not isinstance(value, types) or isinstance(value, bool):
            raise TypeError(f"an attempt's {name} can't be {_type_of(value)}")
    if not attempt.agent.strip() or (attempt.scenario is not None and not attempt.scenario.strip()):
        raise ValueError("an attempt's agent or scenario is blank")
    if attempt.trial is not None and attempt.trial < 1:
        raise ValueError(f"an attempt's trial is {attempt.trial}, but trials are numbered from 1")
    tags = attempt.tags
    if isinstance(tags, Mapping):
        tags = [f"{tag}:{value}" for tag, value in tags.items()]
    failure = attempt.failure
    if failure == "" and attempt.output is None:  # str(TimeoutError()) is empty
        failure = "The source gave no reason."
    return replace(
        attempt,
        agent=_as_name(attempt.agent),
        scenario=attempt.scenario and _as_name(attempt.scenario),
        task=plain(attempt.task),
        output=plain(attempt.output),
        transcript=plain(attempt.transcript),
        reference=plain(attempt.reference),
        tags=_texts_or(str, tags, "tags"),
        failure=failure and well_formed(failure),
        gaps=_texts_or(Gap, attempt.gaps, "gaps"),
        notices=_texts_or(Notice, attempt.notices, "notices"),
        place=attempt.place or place,
    )


def _texts_or(kind: type, items: Sequence[Any], name: str) -> list[Any]:
    """Check that each item is a string or a `kind`, and repair invalid Unicode in the strings."""
    for item in items:
        if not isinstance(item, (str, kind)):
            raise TypeError(f"an attempt's {name} can't hold {_type_of(item)}")
    return [well_formed(item) if isinstance(item, str) else item for item in items]


def _as_name(text: str) -> str:
    return str(file_name(well_formed(text)).strip())


def _type_of(value: object) -> str:
    return f"a value of type {type(value).__name__}"
