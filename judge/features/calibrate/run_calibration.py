"""`judge.calibrate`: compare a run's verdicts with labels, and save what was found."""

from collections.abc import Sequence

from judge.api.load import find_results, is_run_of, read_results, rewrite, warn_about
from judge.api.options import PathLike
from judge.core.errors import InputError, StorageError
from judge.core.notices import Listener
from judge.engine.setup import SavedThreshold, write_threshold
from judge.features.calibrate.calibration_file import Calibration
from judge.results.folder import home_of
from judge.results.label_book import LabelBook
from judge.results.label_files import labels_to_measure_by
from judge.results.run_results import Results


def calibrate(
    run: PathLike,
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    random_sample: bool = False,
    save: bool = False,
    listener: Listener | None = None,
) -> Calibration:
    """Compare the judge with people's labels, and correct the scores using the random labels.

    `labels` is a file, or a list of files from several people. The default is the run's own labels.
    For a probability judge, a threshold is fitted too, and `save` stores it for the run's next
    batch.

    >>> import judge
    >>> verdicts = judge.batch("runs/2024-06", offline=True).verdicts
    >>> verdicts[["agent", "scenario", "criterion"]].assign(verdict="pass").to_csv("labels.csv")
    >>> judge.calibrate("runs/2024-06", labels="labels.csv").unmatched
    []
    """
    from judge.features.calibrate import agreement, reviewers

    folder, listener = find_results(run), listener or Listener()
    results = read_results(folder)
    # Warn now, because an error below may be caused by labels that were lost.
    while folder.warnings:
        listener.warn(folder.warnings.pop(0))
    book = LabelBook(home_of(results.run), folder)
    matched, source = labels_to_measure_by(labels, book, results.scored.log, results.labels)
    found = reviewers.measure_all(results.scored, matched, all_random=random_sample)
    verdicts_hash = agreement.verdicts_hash(results.scored, results.labels)
    found = found.model_copy(update={"verdicts_hash": verdicts_hash, "source": source})
    if save:
        _save_threshold(results, found, listener)
    if results.summary.weakness:
        listener.warn(results.summary.weakness)
    try:
        folder.write_finding("calibration.json", found)
        rewrite(folder)
    except StorageError as error:
        listener.warn(f"The report was not updated. {error}")
    warn_about(folder, results, listener)
    return found


def _save_threshold(results: Results, found: Calibration, listener: Listener) -> None:
    """Save the fitted threshold for the run's next batch, or raise `InputError` to say why not."""
    from judge.features.calibrate.agreement import NO_THRESHOLD_FITTED

    if not results.scored.thresholds:
        raise InputError(
            f"{results.summary.judge} gave no probabilities, so there is no threshold to save. "
            "Judge the run with --probability."
        )
    if (fitted := found.threshold) is None:
        raise InputError(NO_THRESHOLD_FITTED)
    if fitted.gain < 0:
        raise InputError(
            f"The threshold {fitted.value} was not saved, since by cross-validation it does worse "
            f"than the default: kappa is {fitted.kappa_cross_validated:.2f} against "
            f"{fitted.kappa_default:.2f}. Keep the default, or label more verdicts and try again."
        )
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
