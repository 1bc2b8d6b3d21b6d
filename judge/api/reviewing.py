"""Let a person overrule the judge, and keep the results on disk in step with their labels."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from judge.analysis.results import Results
from judge.api.reading import is_run_of, load
from judge.api.saving import write
from judge.api.session import PathLike
from judge.core.errors import InputError, StorageError
from judge.core.labels import RANDOM_QUEUE, Label
from judge.core.submission import SubmissionId
from judge.core.verdict import MISSING_SUBMISSION, Verdict
from judge.report.review_server import Posted, ReviewServer
from judge.store.labels import FILE_NAME, LabelFile
from judge.store.snapshots import Snapshot, read_snapshots


@contextmanager
def review(run: PathLike, *, port: int = 0) -> Iterator[ReviewServer]:
    """A server that is listening at its `url`. Call its `serve_forever`."""
    results = load(run)
    _check_labels_can_be_saved(results)
    desk = _Desk(results.folder)
    try:
        with ReviewServer(desk, port) as server:
            yield server
    finally:
        desk.close()


class _Desk:
    """Reads from disk every time, since a batch or a spreadsheet may write there meanwhile."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._closed = False

    def results(self) -> Results:
        with self._lock:
            return load(self._folder)

    def snapshot(self, name: SubmissionId) -> Snapshot | None:
        saved = read_snapshots(self._folder)
        return next((s for s in saved if (s["agent"], s["scenario"], s["trial"]) == name), None)

    def save(self, posted: Posted) -> Results:
        with self._lock:
            if self._closed:
                raise InputError("The review has ended. Run `judge review` again.")
            before = load(self._folder)
            verdict = _verdict_shown(before, posted)
            labels = LabelFile(before.run / FILE_NAME)
            labels.save(verdict, _label(posted, verdict, before.labels.labels), before.records)
            after = Results(
                self._folder, before.summary, before.records, labels.match(before.records)
            )
            try:
                write(after)
            except StorageError as error:
                raise StorageError(f"The label is saved, but not the new scores. {error}") from None
            return after

    def close(self) -> None:
        """Waits for a save that is under way."""
        with self._lock:
            self._closed = True


def _verdict_shown(results: Results, posted: Posted) -> Verdict:
    key = (posted.agent, posted.scenario, posted.trial, posted.criterion)
    verdict = next((verdict for verdict in results.records if verdict.key == key), None)
    if verdict is None or verdict.hash != posted.hash:
        raise InputError("The results have changed since this page was opened. Reload it.")
    if MISSING_SUBMISSION in verdict.flags and posted.verdict:
        raise InputError("A missing submission can't be labelled. Add it, and run `judge batch`.")
    return verdict


def _label(posted: Posted, verdict: Verdict, earlier: list[Label]) -> Label | None:
    if posted.verdict is None:
        return None
    # Were an edit to take a label out of the sample, the sample would lose its hardest cases.
    was_drawn = any(label.key == verdict.key and label.queue == RANDOM_QUEUE for label in earlier)
    return Label(
        **verdict.submission._asdict(),
        criterion=verdict.criterion,
        verdict=posted.verdict,
        note=posted.note.strip(),
        queue=RANDOM_QUEUE if was_drawn else posted.queue,
        hash=verdict.hash,
    )


def _check_labels_can_be_saved(results: Results) -> None:
    if not is_run_of(results.run, results.records[0]):
        raise InputError(
            f"{results.folder} is away from its run, which is not at {results.run}, so labels have "
            "nowhere to go. Move it back, or run `judge batch` on the run and review that."
        )
    for folder in (results.run, results.folder):
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(
                f"{folder} can't be written: {error.strerror}. A review saves labels and scores "
                "there, so make it writable, or review a copy of the run."
            ) from None
