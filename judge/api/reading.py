"""Read results back. Nothing here calls a model."""

import glob
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from judge.analysis.results import Results
from judge.api.options import PathLike
from judge.api.writer import write
from judge.config import load_settings
from judge.core.errors import InputError, StorageError, check_names
from judge.core.labels import labels_within
from judge.core.listener import Listener
from judge.core.submission import SubmissionId
from judge.core.text import file_name
from judge.store.calibration import Calibration
from judge.store.folder import DEFAULT_FOLDER, ResultsFolder
from judge.store.homes import home_of
from judge.store.labels import FILE_NAME, LabelFile, Matched
from judge.store.summary import Summary
from judge.store.threshold import SavedThreshold, write_threshold

MOST_NAMES_TRIED = 20


def load(run: PathLike, *, listener: Listener | None = None) -> Results:
    """The results of a run, from its folder, its table or theirs, with its labels as they stand.

    >>> import judge
    >>> folder = judge.batch("runs/2024-06", offline=True).folder
    >>> judge.load(folder).summary.agents == judge.load("runs/2024-06").summary.agents
    True
    """
    folder = find_results(run)
    results = read_results(folder)
    warn_about(folder, results, listener or Listener())
    return results


def calibrate(
    run: PathLike,
    *,
    labels: PathLike | None = None,
    random_sample: bool = False,
    save: bool = False,
    listener: Listener | None = None,
) -> Calibration:
    """Compare the judge with people's labels, and correct scores from those drawn at random.

    For a probability judge it fits the threshold too, which `save` keeps for the run's next batch.

    >>> import judge
    >>> verdicts = judge.batch("runs/2024-06", offline=True).verdicts
    >>> verdicts[["agent", "scenario", "criterion"]].assign(verdict="pass").to_csv("labels.csv")
    >>> judge.calibrate("runs/2024-06", labels="labels.csv").unmatched
    []
    """
    from judge.analysis import calibration

    folder, listener = find_results(run), listener or Listener()
    results = read_results(folder)
    matched = results.labels
    if labels is not None:
        matched = LabelFile(Path(labels), must_exist=True).match_log(results.scored.log)
    if not matched.labels:
        source = labels or home_of(results.run) / FILE_NAME
        if matched.unmatched:
            raise InputError(f"{source}: no label matches the run. {matched.unmatched[0]}.")
        raise InputError(f"{source} has no labels. Make some with `judge review`, or use --labels.")
    found = calibration.calibrate(results.scored, matched, all_random=random_sample)
    mark = calibration.verdicts_hash(results.scored, results.labels)
    is_own = labels is None or Path(labels).resolve() == home_of(results.run) / FILE_NAME
    source_name = None if is_own else file_name(Path(labels or "").name)
    found = found.model_copy(update={"verdicts_hash": mark, "source": source_name})
    if save:
        _save_threshold(results, found, listener)
    if results.summary.caveat:
        listener.warn(results.summary.caveat)
    try:
        folder.write_calibration(found)
        rewrite(folder)
    except StorageError as error:
        listener.warn(f"The report was not updated. {error}")
    warn_about(folder, results, listener)
    return found


def _save_threshold(results: Results, found: Calibration, listener: Listener) -> None:
    if not results.scored.thresholds:
        raise InputError(
            f"{results.summary.judge} gave no probabilities, so there is no threshold to save. "
            "Judge the run with --probability."
        )
    if (fitted := found.threshold) is None:
        raise InputError(found.notes[-1])
    if not is_run_of(results.run, results.summary, results.scored.tallies):
        raise InputError(
            f"{results.folder} is away from its run, so the threshold has nowhere to go. "
            f"Set `threshold: {fitted.value}` in the config instead."
        )
    saved = SavedThreshold(
        judge=results.summary.judge, threshold=fitted.value, labels=fitted.labels
    )
    listener.note(
        f"Saved in {write_threshold(home_of(results.run), saved)}. Run `judge batch` again to "
        f"score by it, which asks nothing twice. For other runs, set `threshold: {fitted.value}`."
    )
    if fitted.gain < 0:
        listener.warn(
            f"By cross-validation this threshold does worse than the default: kappa is "
            f"{fitted.kappa_cross_validated:.2f} against {fitted.kappa_default:.2f}. Delete that "
            "file to score by the default."
        )


def rewrite(folder: ResultsFolder, baseline: str | None = None) -> Results:
    """Bring the result files and the report up to date with the labels."""
    with folder.locked():
        results = read_results(folder)
        if baseline:
            check_names("agent", [baseline], results.scored.standings.scenarios)
            results.baseline_setting = baseline
        write(folder, results)
    return results


def warn_about(folder: ResultsFolder, results: Results, listener: Listener) -> None:
    for warning in dict.fromkeys([*folder.warnings, *results.warnings]):
        listener.warn(warning)


def read_results(folder: ResultsFolder) -> Results:
    with folder.reading():
        summary = folder.read_summary()
        log = folder.read_verdicts(summary)
        run = (folder.path / summary.run).resolve()
        if is_run_of(run, summary, log):
            matched = LabelFile(home_of(run) / FILE_NAME).match_log(log)
        else:  # copied away from their run, they keep the labels that they were saved with
            verdicts = (verdict for own in log.values() for verdict in own)
            matched = Matched(labels=labels_within(verdicts), unmatched=[])
    results = Results(folder.path, summary, log, matched)
    try:
        results.baseline_setting = load_settings(run, None, {}).baseline or results.baseline_setting
    except InputError as error:  # no score depends on it
        folder.warnings.append(f"The config was not read for its `baseline`. {error}")
    return results


def is_run_of(run: Path, summary: Summary, names: Iterable[SubmissionId]) -> bool:
    """False once results have been copied away from their run."""
    if summary.source != "folder":
        return run.exists()
    if (run / FILE_NAME).exists():
        return True
    layouts = ["{agent}", "{scenario}", *filter(None, [summary.settings.get("layout")])]
    if not summary.settings:  # version 0.1 did not record the layout
        layouts += ["*{agent}*{scenario}*", "*{scenario}*{agent}*"]
    patterns = (
        _as_pattern(layout, name) for name in islice(names, MOST_NAMES_TRIED) for layout in layouts
    )
    return any(any(run.glob(pattern)) for pattern in patterns)


def _as_pattern(layout: str, name: SubmissionId) -> str:
    pattern = re.sub(r"[\[?]", r"[\g<0>]", layout.replace("\\", "/").strip("/"))
    pattern = re.sub(r"(\*|\{trial\})+", "*", pattern)
    pattern = pattern.replace("{agent}", glob.escape(name.agent))
    return pattern.replace("{scenario}", glob.escape(name.scenario))


def find_results(run: PathLike) -> ResultsFolder:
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
