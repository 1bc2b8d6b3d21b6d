"""Read results back. Nothing here calls a model."""

from pathlib import Path

from judge.analysis import calibration
from judge.analysis.results import Results
from judge.api.saving import write
from judge.api.session import PathLike
from judge.config import load_settings
from judge.core.errors import InputError, StorageError
from judge.core.labels import labels_within
from judge.core.listener import Listener
from judge.core.verdict import WEAK_JUDGE, Verdict
from judge.store.calibration import Calibration, save_calibration
from judge.store.labels import FILE_NAME, LabelFile, Matched
from judge.store.results import DEFAULT_FOLDER, has_results, read_summary, read_verdicts


def load(run: PathLike) -> Results:
    """The results of a run, from its folder or theirs, with its labels as they now stand."""
    folder = _results_folder(Path(run).expanduser())
    summary, verdicts = read_summary(folder), read_verdicts(folder)
    verdicts.sort(key=lambda verdict: verdict.submission)
    run_folder = (folder / summary.run).resolve()
    if is_run_of(run_folder, verdicts[0]):
        matched = LabelFile(run_folder / FILE_NAME).match(verdicts)
    else:  # copied away from their run, they keep the labels that they were saved with
        matched = Matched(labels=labels_within(verdicts), unmatched=[])
    return Results(folder, summary, verdicts, matched)


def is_run_of(folder: Path, verdict: Verdict) -> bool:
    """False once results have been copied away from their run."""
    return any((folder / name).exists() for name in (verdict.agent, verdict.scenario, FILE_NAME))


def calibrate(
    run: PathLike,
    *,
    labels: PathLike | None = None,
    random_sample: bool = False,
    listener: Listener | None = None,
) -> Calibration:
    """Compare the judge with people's labels, and correct scores from those drawn at random."""
    results = load(run)
    matched = results.labels
    if labels is not None:
        matched = LabelFile(Path(labels), must_exist=True).match(results.records)
    if not matched.labels:
        source = labels or results.run / FILE_NAME
        if matched.unmatched:
            raise InputError(f"{source}: no label matches the run. {matched.unmatched[0]}.")
        raise InputError(f"{source} has no labels. Make some with `judge review`, or use --labels.")
    found = calibration.calibrate(
        results.records, matched, results.labels, all_random=random_sample
    )
    listener = listener or Listener()
    if results.summary.weak_judge:
        listener.warn(WEAK_JUDGE)
    try:
        save_calibration(results.folder, found)
        write(results)
    except StorageError as error:
        listener.warn(f"The report was not updated. {error}")
    return found


def _results_folder(path: Path) -> Path:
    for folder in (path, path / DEFAULT_FOLDER):
        if has_results(folder):
            return folder
    if not path.is_dir():
        raise InputError(f"{path}: no such folder. Give a run folder or a results folder.")
    out = load_settings(path, None, {}).out
    if out and has_results(out) and (out / read_summary(out).run).resolve() == path.resolve():
        return out
    raise InputError(
        f"{path} has no results. Run `judge batch {path}` first, or give the --out folder."
    )
