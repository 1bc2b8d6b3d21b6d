"""Match up the logs of one submission, where one refers to another."""

from collections.abc import Mapping
from dataclasses import replace
from posixpath import dirname, join, normpath

from judge.core.notices import not_read
from judge.core.transcript import Event, Reference, Transcript

_MISSING = {
    "subagent": "a sub-agent's steps are in another log, which is not in the submission",
    "continuation": "the run continues in another log, which is not in the submission",
}


def linked(logs: Mapping[str, Transcript]) -> dict[str, Transcript]:
    """Resolve the references between logs, and return the updated logs by path.

    A log stays incomplete if it refers to one that is not in `logs`. A sub-agent's log is labelled
    as such. Only the last log of a run gives its answer and says whether an outage ended it.
    """
    found = {
        (path, reference): _targets(reference, path, logs)
        for path, log in logs.items()
        for reference in log.elsewhere
    }
    subagents: set[str] = set()
    while more := {
        target
        for (path, reference), targets in found.items()
        for target in targets
        if target not in subagents and (reference.kind == "subagent" or path in subagents)
    }:
        subagents |= more
    result = {}
    for path, log in logs.items():
        missing = tuple(reference for reference in log.elsewhere if not found[path, reference])
        if any(r.kind == "continuation" and found[path, r] for r in log.elsewhere):
            log = replace(log, last_answer="", outage=None)
        if path in subagents:
            log = _as_subagents(log)
        notes = dict.fromkeys(not_read(_MISSING[reference.kind]) for reference in missing)
        result[path] = replace(log, elsewhere=missing, notices=(*log.notices, *notes))
    return result


def _targets(reference: Reference, origin: str, logs: Mapping[str, Transcript]) -> list[str]:
    """List the paths of the logs that a reference points to, matching by path, file name or id."""
    names = set(map(_file_name, reference.names))
    others = {path: log for path, log in logs.items() if path != origin}
    beside = {normpath(join(dirname(origin), name)) for name in reference.names}
    if found := [path for path in others if path in beside]:
        return found
    if found := [path for path in others if _file_name(path) in names]:
        return found if len(found) == 1 else []
    # A log that refers to this one, or continues it, may share its session's id.
    own = logs[origin].ids
    return [path for path, log in others.items() if (log.ids - own) & set(reference.names)]


def _file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _as_subagents(log: Transcript) -> Transcript:
    events = tuple(map(_as_subagents_event, log.events))
    text = "\n".join(event.shown for event in events)
    return replace(log, events=events, text=text, last_answer="", outage=None)


def _as_subagents_event(event: Event) -> Event:
    if event.subagent:
        return event
    is_report = event.kind == "assistant" and event.origin == "own"
    origin = "report" if is_report else event.origin
    return replace(event, shown=f"[sub-agent {event.shown[1:]}", subagent=True, origin=origin)
