"""Hold a review's results in memory, in sync with the labels file and the results folder."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from judge.api.load import read_results, rewrite
from judge.api.writer import write
from judge.core.errors import InputError, JudgeError
from judge.core.labels import LabelEntry, person_of
from judge.core.notices import Listener
from judge.core.submission import SubmissionId
from judge.core.text import digest
from judge.core.verdict import MISSING_SUBMISSION, Verdict, VerdictKey
from judge.features.review.label_editor import LabelEditor, merge
from judge.features.review.review_data import OutdatedError, Posted, apart
from judge.results.folder import ResultsFolder, home_of
from judge.results.label_book import LabelBook
from judge.results.run_results import Results
from judge.results.snapshots import Snapshot, uncut

MOST_VERDICTS_WRITTEN_AT_ONCE = 2_000
"""A larger run's result files are written only when labelling pauses, to keep each save quick."""
SECONDS_OF_PAUSE = 2.0

OPEN_IN_A_SPREADSHEET = (
    "_labels.csv is open in LibreOffice. Reload it there before you save it, or that will erase "
    "these labels."
)


class FolderReviewStore:
    """The `ReviewStore` for a results folder.

    To avoid deadlock, the thread lock is always taken before the folder's or the labels' lock.
    """

    def __init__(
        self,
        folder: ResultsFolder,
        listener: Listener,
        check: Callable[[Results], None],
        reviewer: str = "",
    ) -> None:
        self.reviewer = reviewer
        self.identity = digest(*filter(None, [str(folder.path.resolve()), person_of(reviewer)]))[
            :16
        ]
        self.revision = 0
        self._folder, self._listener, self._check = folder, listener, check
        self._threads = threading.RLock()
        self._timer: threading.Timer | None = None
        self._closed = self._has_saved = False
        with folder.reading():
            self._read()

    @contextmanager
    def held(self) -> Iterator[Results]:
        """Yield the up-to-date results, and keep other threads out until the block ends."""
        with self._threads:
            self._catch_up_with_results()
            self._catch_up_with_labels()
            yield self._results

    def changed_since(self, revision: int) -> list[VerdictKey] | None:
        """Return the keys of the verdicts whose labels changed after `revision`.

        Return None if the results have been reloaded since then.
        """
        if not self._read_at <= revision <= self.revision:
            return None
        return list(dict.fromkeys(self._changed[revision - self._read_at :]))

    def snapshot(self, name: SubmissionId) -> Snapshot | None:
        """Read the stored copy of a submission's files, without the report's size limits."""
        stored = self._folder.read_snapshot(name)
        return stored and uncut(stored)

    def save(self, posted: Posted) -> list[str]:
        """Save an edit, update the scores, and return any warnings for the person."""
        with self.held() as results:
            if self._closed:
                raise InputError("The review has ended. Run `judge review` again.")
            shown = _verdict_shown(posted, results)
            with self._book.locked():
                self._catch_up_with_labels()
                stored = self._labels.entry(posted.key)
                entry, warnings = merge(stored, posted.seen_given(stored), posted.wanted(shown))
                self._store(posted.key, replace(entry, reviewer=self.reviewer), stored)
            self._has_saved = True
            if self._labels.is_open_in_a_spreadsheet:
                warnings.append(OPEN_IN_A_SPREADSHEET)
            if results.scored.checksum.verdicts <= MOST_VERDICTS_WRITTEN_AT_ONCE:
                return warnings + self._write_scores()
            self._write_scores_after_a_pause()
            return warnings

    def close(self) -> None:
        """Wait for any save in progress, then write the report, which is too slow for each save."""
        with self._threads:
            self._closed = True
            if self._timer:
                self._timer.cancel()
        if self._timer:
            self._timer.join()
        if self._has_saved:
            rewrite(self._folder)

    def _store(self, key: VerdictKey, entry: LabelEntry, stored: LabelEntry) -> None:
        """Write an edit to the labels file, and record in the label book that it was deliberate."""
        own, others = apart(self._results.labels.entries.get(key, ()), self.reviewer)
        is_same_label = replace(entry, note="") == replace(stored, note="")
        tie = own.question if is_same_label else entry.question or entry.hash
        self._labels.save(key, entry)
        self._book.note(key, entry, tie)
        saved = replace(self._labels.entry(key), question=tie)
        self._apply_labels({key: [*others, saved] if saved.verdict or saved.note else others})

    def _read(self) -> None:
        results = read_results(self._folder)
        self._check(results)
        keys = [verdict.key for verdict in results.scored.verdicts()]
        self._results, self._stamp = results, self._folder.stamp
        self._labels = LabelEditor(home_of(results.run), keys, self.reviewer)
        self._book = LabelBook(home_of(results.run), self._folder)
        self.revision += 1
        self._read_at = self.revision
        self._changed: list[VerdictKey] = []

    def _catch_up_with_results(self) -> None:
        if self._stamp == self._folder.stamp:
            return
        with self._folder.locked():
            ours, theirs = self._results.summary, self._folder.read_summary()
            if (ours.updated, ours.checksum) == (theirs.updated, theirs.checksum):
                # Only the labels differ, and they are read from their own file.
                self._stamp = self._folder.stamp
            else:
                self._read()

    def _catch_up_with_labels(self) -> None:
        if self._labels.refresh():
            told = len(self._folder.warnings)
            now = self._book.read(self._results.scored.log)
            for warning in self._folder.warnings[told:]:
                self._listener.warn(warning)
            known = self._results.labels
            self._results.labels = replace(known, unmatched=now.unmatched, notices=now.notices)
            after = {key: now.entries.get(key, ()) for key in {**known.entries, **now.entries}}
            self._apply_labels(
                {key: own for key, own in after.items() if {*own} != {*known.entries.get(key, ())}}
            )

    def _apply_labels(self, entries: dict[VerdictKey, Sequence[LabelEntry]]) -> None:
        """Apply changed labels to the results, and record them for `changed_since`."""
        self._results.take_entries(entries)
        self._changed += entries
        self.revision += len(entries)

    def _write_scores_after_a_pause(self) -> None:
        def write_and_tell() -> None:
            for warning in self._write_scores():
                self._listener.warn(warning)

        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(SECONDS_OF_PAUSE, write_and_tell)
        self._timer.start()

    def _write_scores(self) -> list[str]:
        """Write the result files, and return a warning if that fails.

        The thread lock is not held while writing, so that saves can go on.
        """
        try:
            while True:
                with self.held() as results:
                    stamp = self._stamp
                with self._folder.locked():
                    if stamp == self._folder.stamp:  # else someone wrote while we waited
                        write(self._folder, results, report=False)
                        self._stamp = self._folder.stamp
                        return []
        except JudgeError as error:
            return [f"The label is saved, but not the new scores. {error}"]


def _verdict_shown(posted: Posted, results: Results) -> Verdict:
    """Return the verdict that an edit is about. Raise `OutdatedError` if it can't be labelled."""
    verdicts = results.scored.log.get(posted.key.submission, [])
    shown = [
        v for v in verdicts if v.key == posted.key and posted.hash in (v.question or v.hash, v.hash)
    ]
    if not shown:
        raise OutdatedError(
            "This criterion or its files have changed since they were shown. Reload the page, "
            "and answer again."
        )
    if posted.verdict and MISSING_SUBMISSION in shown[0].flags:
        raise OutdatedError(
            "A missing submission can't be labelled. Add it, and run `judge batch`."
        )
    return shown[0]
