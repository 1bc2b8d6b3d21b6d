"""Let a person overrule the judge, and keep the results on disk in step with their labels."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from judge.analysis.results import Results
from judge.api.options import PathLike
from judge.api.reading import find_results, is_run_of, read_results, rewrite, warn_about
from judge.api.writer import write
from judge.core.errors import InputError, StorageError
from judge.core.labels import RANDOM_QUEUE, Label
from judge.core.listener import Listener
from judge.core.submission import SubmissionId
from judge.core.verdict import MISSING_SUBMISSION
from judge.report.review_server import Posted, ReviewServer
from judge.store.folder import ResultsFolder, stamp_of
from judge.store.homes import home_of
from judge.store.labels import FILE_NAME, LabelFile
from judge.store.snapshots import Snapshot


@contextmanager
def review(
    run: PathLike, *, port: int = 0, listener: Listener | None = None
) -> Iterator[ReviewServer]:
    """A server that is listening at its `url`. Call its `serve_forever`."""
    folder = find_results(run)
    store = FolderReviewStore(folder)
    with store.held() as results:
        warn_about(folder, results, listener or Listener())
    try:
        with ReviewServer(store, port) as server:
            yield server
    finally:
        store.close()


class FolderReviewStore:
    """Holds the results, and reads them anew only if a batch or a spreadsheet has written."""

    def __init__(self, folder: ResultsFolder) -> None:
        self.revision = 0
        self._folder = folder
        self._threads = threading.RLock()
        self._closed = self._report_is_behind = False
        with folder.reading():
            self._read()
        _check_labels_can_be_saved(self._results)

    @contextmanager
    def held(self) -> Iterator[Results]:
        with self._threads, self._folder.locked():
            if self._stamp != self._stamp_now():
                self._read()
            yield self._results

    def snapshot(self, name: SubmissionId) -> Snapshot | None:
        return self._folder.read_snapshot(name)

    def save(self, posted: Posted) -> None:
        with self.held() as results:
            if self._closed:
                raise InputError("The review has ended. Run `judge review` again.")
            label = _label(posted, results)
            LabelFile(self._labels).save(posted.key, label, results.scored.log)
            results.relabel(posted.key, label)
            self.revision += 1
            self._report_is_behind = True
            try:
                write(self._folder, results, report=False)
            except StorageError as error:
                raise StorageError(f"The label is saved, but not the new scores. {error}") from None
            self._stamp = self._stamp_now()

    def close(self) -> None:
        """Waits for a save that is under way. The report is too large to write at each one."""
        with self._threads:
            self._closed = True
            if self._report_is_behind:
                rewrite(self._folder)

    def _read(self) -> None:
        self._labels = home_of((self._folder.path / self._folder.read_summary().run).resolve())
        self._labels /= FILE_NAME
        stamp = self._stamp_now()  # first, so that an edit made while we read is noticed
        self._results, self._stamp = read_results(self._folder), stamp
        self.revision += 1

    def _stamp_now(self) -> object:
        return self._folder.stamp, stamp_of(self._labels)


def _label(posted: Posted, results: Results) -> Label | None:
    key, run = posted.key, results.scored
    shown = [v for v in run.log.get(key.submission, []) if (v.key, v.hash) == (key, posted.hash)]
    if not shown:
        raise InputError("The results have changed since this page was opened. Reload it.")
    if posted.verdict is None:
        return None
    if MISSING_SUBMISSION in shown[0].flags:
        raise InputError("A missing submission can't be labelled. Add it, and run `judge batch`.")
    # Were an edit to take a label out of the sample, the sample would lose its hardest cases.
    was_drawn = key in run.labels and run.labels[key].queue == RANDOM_QUEUE
    return Label(
        **key._asdict(),
        verdict=posted.verdict,
        note=posted.note.strip(),
        queue=RANDOM_QUEUE if was_drawn else posted.queue,
        hash=posted.hash,
    )


def _check_labels_can_be_saved(results: Results) -> None:
    if not is_run_of(results.run, results.summary, next(iter(results.scored.tallies))):
        raise InputError(
            f"{results.folder} is away from its run, which is not at {results.run}, so labels have "
            "nowhere to go. Move it back, or run `judge batch` on the run and review that."
        )
    home = home_of(results.run)
    for folder in (home if home.exists() else home.parent, results.folder):
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(
                f"{folder} can't be written: {error.strerror}. A review saves labels and scores "
                "there, so make it writable, or review a copy of the run."
            ) from None
