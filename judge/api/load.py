"""Read a run's results back from disk. Nothing here calls a model."""

import glob
import re
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

from judge.api.options import PathLike
from judge.api.writer import draw_report, write
from judge.config import load_settings
from judge.core.errors import InputError, check_names
from judge.core.labels import labels_within
from judge.core.notices import Listener
from judge.core.scoring import Metric
from judge.core.submission import SubmissionId
from judge.results.folder import DEFAULT_FOLDER, ResultsFolder, home_of
from judge.results.label_book import SEEN_FILE, LabelBook
from judge.results.labels_csv import FILE_NAME, Matched
from judge.results.run_results import Results
from judge.results.samples import about_newer_work
from judge.results.summary import Summary
from judge.results.upgrades import possible_layouts

MOST_NAMES_TRIED = 20


def load(
    run: PathLike, *, metric: Metric | None = None, listener: Listener | None = None
) -> Results:
    """Load a run's results, with its labels as they are now.

    `run` is the run's folder, its table, or its results folder. `metric` overrides the metric that
    the run was scored by, and changes no file.

    >>> import judge
    >>> folder = judge.batch("runs/2024-06", offline=True).folder
    >>> judge.load(folder).summary.agents == judge.load("runs/2024-06").summary.agents
    True
    """
    folder = find_results(run)
    results = read_results(folder, metric=metric)
    warn_about(folder, results, listener or Listener())
    return results


def rewrite(folder: ResultsFolder, baseline: str | None = None) -> Results:
    """Bring the result files and the report up to date with the labels."""
    with folder.locked():
        results = read_results(folder, to_rewrite=True)
        if baseline:
            check_names("agent", [baseline], results.scored.standings.scenarios)
            results.baseline_setting = baseline
        write(folder, results)
    return results


def redraw(folder: ResultsFolder) -> None:
    """Write the report again, and leave the other result files as they are."""
    with folder.locked():
        folder.write_report(partial(draw_report, folder, read_results(folder), None))


def warn_about(folder: ResultsFolder, results: Results, listener: Listener) -> None:
    """Give the listener each warning about the folder and its results, once."""
    for warning in dict.fromkeys([*folder.warnings, *results.warnings]):
        listener.warn(warning)


def checked_metric(metric: str | None) -> Metric | None:
    """Validate and return the name of a metric. Raise `InputError` if it is unknown."""
    return load_settings(None, None, {"metric": metric}).metric if metric else None


def read_results(
    folder: ResultsFolder, *, metric: str | None = None, to_rewrite: bool = False
) -> Results:
    """Read the results in a folder, and apply the run's current labels and baseline."""
    with folder.reading():
        summary = folder.read_summary()
        log = folder.read_verdicts(summary)
        run = (folder.path / summary.run).resolve()
        if is_run_of(run, summary, log):
            book = LabelBook(home_of(run), folder)
            matched = book.read(log, must_remember=to_rewrite)
        else:
            # Results that were copied away from their run keep their saved labels.
            verdicts = (verdict for own in log.values() for verdict in own)
            matched = Matched(labels=labels_within(verdicts), unmatched=[])
    if metric := checked_metric(metric):
        summary = summary.model_copy(update={"settings": summary.settings | {"metric": metric}})
    results = Results(folder.path, summary, log, matched)
    results.outdated = about_newer_work(folder, summary, log)
    try:
        results.baseline_setting = load_settings(run, None, {}).baseline or results.baseline_setting
    except InputError as error:
        # No score depends on the baseline, so a broken config is only a warning.
        folder.warnings.append(f"The config was not read for its `baseline`. {error}")
    return results


def is_run_of(run: Path, summary: Summary, names: Iterable[SubmissionId]) -> bool:
    """Return whether these results belong to the run at this path.

    Results that were copied away from their run no longer belong to it.
    """
    if summary.source != "folder":
        return run.exists()
    if (run / FILE_NAME).exists() or (run / SEEN_FILE).exists():
        return True
    layouts = ["{agent}", "{scenario}", *possible_layouts(summary)]
    patterns = (
        _as_pattern(layout, name) for name in islice(names, MOST_NAMES_TRIED) for layout in layouts
    )
    return any(any(run.glob(pattern)) for pattern in patterns)


def _as_pattern(layout: str, name: SubmissionId) -> str:
    """Turn a layout into a glob that matches one submission's path."""
    pattern = re.sub(r"[\[?]", r"[\g<0>]", layout.replace("\\", "/").strip("/"))
    pattern = re.sub(r"(\*|\{trial\})+", "*", pattern)
    pattern = pattern.replace("{agent}", glob.escape(name.agent))
    return pattern.replace("{scenario}", glob.escape(name.scenario))


def find_results(run: PathLike) -> ResultsFolder:
    """Find the results folder for a path, or raise `InputError` if it has no results."""
    path = Path(run).expanduser()
    for place in (path, home_of(path) / DEFAULT_FOLDER):
        if (folder := ResultsFolder(place)).has_results():
            return folder
    if not path.exists():
        raise InputError(f"{path}: no such folder or file. Give a run, or a results folder.")
    if out := load_settings(path, None, {}).out:
        folder = ResultsFolder(out)
        if folder.has_results() and (out / folder.read_summary().run).resolve() == path.resolve():
            return folder
    raise InputError(
        f"{path} has no results. Run `judge batch {path}` first, or give the --out folder."
    )
