"""Open a session: find and validate all that a batch needs, before anything is sent."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from judge import plugins
from judge.api.options import BatchOptions, PathLike, settings_among
from judge.config import folders_near, load_settings
from judge.core.errors import InputError
from judge.core.notices import Listener
from judge.core.submission import as_names
from judge.core.verdict import VerdictKey
from judge.engine.setup import Setup, about_probability, read_threshold
from judge.llm import replay
from judge.results import labels_csv
from judge.results.folder import DEFAULT_FOLDER, NewerFormatError, ResultsFolder, home_of
from judge.results.label_book import LabelBook
from judge.results.summary import Summary
from judge.rubrics.scenarios import short_path
from judge.sources.registry import find_reader
from judge.sources.source import Selection, Source
from judge.sources.source_reader import ReadOptions, SourceKind

if TYPE_CHECKING:
    import pandas as pd

Run: TypeAlias = "PathLike | pd.DataFrame | Iterable[Mapping[str, Any]]"


@dataclass(frozen=True, kw_only=True)
class Session:
    """One run that is ready to be graded, with its judge and the folder for its results."""

    run: Path
    """The run's folder or file. For rows in memory, it is the folder of results."""
    source: SourceKind
    folder: ResultsFolder
    setup: Setup
    work: Selection
    listener: Listener
    scratch: tempfile.TemporaryDirectory[str] | None
    """A temporary folder for the results, if the run is rows in memory and has no `out`."""
    plugins_used: set[str]
    """The third-party plug-ins that the run has used so far."""

    @property
    def home(self) -> Path:
        """The folder that holds the run's labels, recorded replies and calibration."""
        return home_of(self.run)

    def earlier_summary(self) -> Summary | None:
        """Return the summary of the results that are already in the folder, if there are any.

        Raise InputError if this run must not join or replace those results.
        """
        folder, judge, narrowed = self.folder, self.setup.judges.name, self.work.narrowed
        if not folder.has_results():
            return None
        try:
            earlier = folder.read_summary()
        except InputError as error:
            if narrowed or isinstance(error, NewerFormatError):
                raise
            # The summary is damaged, and a full run will replace it.
            return None
        if narrowed and earlier.judge != judge:
            raise InputError(
                f"The results in {folder.path} are by {earlier.judge}, and judges are never mixed "
                f"in one leaderboard. Put those of {judge} elsewhere with --out, or judge the "
                "whole run."
            )
        if narrowed and (changed := earlier.hashes.other_plugins(plugins.plugin_versions())):
            raise InputError(
                f"The results in {folder.path} are from another version of the plug-in "
                f"{' and '.join(changed)}, and the two are never mixed in one leaderboard. Judge "
                "the whole run, or choose another --out."
            )
        other_run = (folder.path / earlier.run).resolve()
        if narrowed and other_run.exists() and other_run != self.run.resolve():
            raise InputError(
                f"The results in {folder.path} are of {other_run}. Choose another --out."
            )
        return earlier


@contextmanager
def open_session(
    run: Run, options: BatchOptions, *, batch_prices: bool = False
) -> Iterator[Session]:
    """Yield a `Session` with its settings read and its run validated, and close it afterwards."""
    with (
        plugins.recording_use() as plugins_used,
        _open(run, options, batch_prices, plugins_used) as session,
    ):
        yield session


@contextmanager
def _open(
    run: Run, options: BatchOptions, batch_prices: bool, plugins_used: set[str]
) -> Iterator[Session]:
    path = Path(run).expanduser() if isinstance(run, str | os.PathLike) else None
    # Rows in memory use the config that a table in the working folder would.
    near = path or Path("rows")
    listener, config = options.get("listener") or Listener(), options.get("config")
    settings = load_settings(near, Path(config) if config else None, settings_among(options))
    if options.get("record") and not (path or settings.out):
        raise InputError("Rows in memory have no folder to record in. Give one as out=.")
    scratch = None
    if path is None and settings.out is None:
        scratch = tempfile.TemporaryDirectory(prefix="judge-")
    if path:
        out = settings.out or home_of(path) / DEFAULT_FOLDER
    else:
        out = Path(scratch.name) if scratch else Path(settings.out or "")
    home = home_of(path or out)
    calibrated = read_threshold(home)
    setup = Setup.open(
        settings,
        prompts=settings.prompts or nearest_prompts(near),
        replay=replay.Replay(home / replay.FILE_NAME, record=options.get("record", False)),
        offline=options.get("offline", False),
        batch_prices=batch_prices,
        saved=calibrated,
    )
    with closing(setup):
        agents, scenarios = as_names(options.get("agent")), as_names(options.get("scenario"))
        labels = labels_csv.LabelFile(home / labels_csv.FILE_NAME)
        reading = ReadOptions(settings, setup.rules, listener, scenarios)
        reader = find_reader(path or cast("Iterable[Any]", run), reading)
        source = Source(reader, keep_criteria=bool(labels))
        if overridden := setup.prompts.overridden:
            listener.note(f"Prompts: {', '.join(str(short_path(file)) for file in overridden)}")
        for note in about_probability(setup, calibrated):
            listener.note(note)
        session = Session(
            run=path or out,
            source=source.kind,
            folder=ResultsFolder(out),
            setup=setup,
            work=Selection(source, agents, scenarios),
            listener=listener,
            scratch=scratch,
            plugins_used=plugins_used,
        )
        _check_earlier_results(session)
        LabelBook(home, session.folder).check()
        if labels:
            _check_labels(labels, session.work)
        yield session


def require_writable(folder: Path, remedy: str) -> None:
    """Raise InputError, ending with `remedy`, unless `folder` can be written to or made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{folder} is not a folder that can be written to. {remedy}")


def nearest_prompts(run: Path) -> Path | None:
    """Return the nearest prompts/ folder that holds judge's templates, if there is one."""
    return prompts_among(folders_near(run))


def prompts_among(folders: Iterable[Path]) -> Path | None:
    """Return the first prompts/ in these folders that holds judge's templates, if there is one."""
    near = (folder / "prompts" for folder in folders)
    return next((path for path in near if any(path.glob("judge-*.md"))), None)


def _check_earlier_results(session: Session) -> None:
    """Raise now, before any call is paid for, if this run can't be added to earlier results."""
    with session.folder.reading():
        earlier = session.earlier_summary()
        if earlier and session.work.narrowed:
            session.folder.read_verdicts(earlier)
    while session.folder.warnings:
        session.listener.warn(session.folder.warnings.pop(0))


def _check_labels(labels: labels_csv.LabelFile, work: Selection) -> None:
    """Raise now, before any call is paid for, if any labels contradict each other."""
    labels.match(
        VerdictKey(*name, criterion) for name, criteria in work.criteria() for criterion in criteria
    )
