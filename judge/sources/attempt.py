"""The `Attempt`, which is what every source yields."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from judge.core.files import Gap
from judge.core.notices import Notice

Message: TypeAlias = dict[str, Any]
Text: TypeAlias = str | os.PathLike[str] | Sequence[Mapping[str, Any]]
"""The text itself, the path of a file that holds it, or chat messages."""
Work: TypeAlias = Text | bytes | Mapping[str, str | bytes]
"""Any `Text`, bytes, the path of a folder, or a mapping of file names to their contents."""


@dataclass(frozen=True)
class OnDisk:
    """An output that a built-in source found on disk. Unlike a `Path`, a link is not followed."""

    path: Path
    file_name: str | None = None
    """The name under which the judge sees a single file. None for a folder."""
    without: tuple[str, ...] = ()
    """The relative paths of files in the folder that are not the agent's work."""


@dataclass(frozen=True)
class LogsOnDisk:
    """The logs that a built-in source found on disk, by their names in the submission."""

    files: Mapping[str, Path]


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One agent's try at one scenario, as a source yields it. See `register_source`.

    `task`, `output`, `transcript`, `reference` and `rubric` take what `Judge.score` takes. Apart
    from them, the judge is told only of the `gaps`.

    >>> import judge
    >>> done = judge.Attempt(scenario="trace-1", task="Name France's capital.", output="Paris.")
    >>> lost = judge.Attempt(scenario="trace-2", failure="The trace ends before the answer.")
    >>> done.agent, lost.output
    ('agent', None)
    """

    agent: str = "agent"
    scenario: str | None = None
    """Attempts at the same scenario are compared. With None, it is named after the task."""
    trial: int | None = None
    """With None, an agent's attempts at one scenario are numbered in their order, from 1."""
    task: Text | None = None
    output: Work | OnDisk | None = None
    transcript: Text | LogsOnDisk | None = None
    """What the agent did on the way: its messages with their tool calls, or its log."""
    reference: Work | None = None
    rubric: Any = None
    """The attempt's own criteria. Without them, or if --rubrics is given, they are looked up."""
    tags: Mapping[str, str] | Sequence[str] = ()
    """Groups to break the scores down by, as a mapping or as texts of the form `name:value`."""
    failure: str | None = None
    """Why there is no work to judge. The attempt is then unresolved, and does not score 0."""
    gaps: Sequence[Gap | str] = ()
    """Work that can't be shown, such as "an audio reply". Verdicts it could change stay open."""
    notices: Sequence[Notice | str] = ()
    """What the user should know about how the attempt was read."""
    place: str = ""
    """Where the user can find it, such as "traces.jsonl, line 3". Error messages name this."""
