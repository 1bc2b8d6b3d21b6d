"""Let a person overrule the judge, in a browser."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from judge.analysis.results import Results
from judge.api.options import PathLike
from judge.api.reading import find_results, is_run_of, warn_about
from judge.api.review_store import FolderReviewStore
from judge.core.errors import InputError
from judge.core.listener import Listener
from judge.report.review_server import ReviewServer
from judge.store.homes import home_of


@contextmanager
def review(
    run: PathLike, *, port: int = 0, listener: Listener | None = None
) -> Iterator[ReviewServer]:
    """A server that is listening at its `url`. Call its `serve_forever`."""
    folder, listener = find_results(run), listener or Listener()
    store = FolderReviewStore(folder, listener, _check_labels_can_be_saved)
    with store.held() as results:
        warn_about(folder, results, listener)
    try:
        with ReviewServer(store, port) as server:
            yield server
    finally:
        store.close()


def _check_labels_can_be_saved(results: Results) -> None:
    if not is_run_of(results.run, results.summary, results.scored.tallies):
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
