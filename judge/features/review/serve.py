"""Serve the report on loopback, and take a person's labels from it.

Any web page in the person's browser can send requests here, and other users of the machine can
too. So each request must carry the token, name this server as its Host, and have no other Origin.
"""

import io
import json
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from pydantic import ValidationError

from judge.api.load import find_results, is_run_of, warn_about
from judge.api.options import PathLike
from judge.core.errors import InputError, JudgeError
from judge.core.labels import person_of
from judge.core.notices import Listener
from judge.core.submission import SubmissionId
from judge.core.text import printable, some_of
from judge.features.review.review_data import (
    MOST_NOTE_CHARACTERS,
    OutdatedError,
    Posted,
    ReviewStore,
    changes_since,
    review_data,
    save,
    write_review_page,
)
from judge.features.review.review_store import FolderReviewStore
from judge.formats.json_syntax import describe
from judge.report.page.blocks import as_json
from judge.results.folder import home_of
from judge.results.run_results import Results

MOST_BODY_BYTES = 65_536
USUAL_PORTS = range(20_000, 30_000)


class ReviewServer(ThreadingHTTPServer):
    """The server for one review. It listens on loopback, and its `url` includes the token."""

    # On Windows this option would let a second server take a port that is in use.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, store: ReviewStore, port: int = 0) -> None:
        self.store = store
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Port {port} can't be used: {error.strerror}. "
                "Choose another with --port, or leave it out to get a free one."
            ) from None
        self.token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/?token={self.token}"
        names = ("127.0.0.1", "localhost")
        self.hosts = {f"{name}:{self.server_port}".removesuffix(":80") for name in names}

    def server_bind(self) -> None:
        """Bind the socket. If no port was given, try one derived from the review's identity.

        A browser stores unsaved answers by port, so the same review should get the same port.
        """
        if not self.server_address[1]:
            with suppress(OSError):
                usual = USUAL_PORTS[int(self.store.identity, 16) % len(USUAL_PORTS)]
                self.server_address = ("127.0.0.1", usual)
                return super().server_bind()
            self.server_address = ("127.0.0.1", 0)
        return super().server_bind()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Report a failed request, unless the browser only closed the connection."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _HttpError(Exception):
    """Raised to refuse a request with an HTTP status."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        try:
            path, _, query = self.path.partition("?")
            parameters = dict(parse_qsl(query))
            self._check_sender(parameters.get("token", ""))
            self._send(HTTPStatus.OK, *self._answer(path, parameters))
        except _HttpError as refused:
            self._send(refused.status, "text/plain", str(refused))
        except OutdatedError as error:
            self._send(HTTPStatus.CONFLICT, "text/plain", str(error))
        except JudgeError as error:
            self._send(HTTPStatus.INTERNAL_SERVER_ERROR, "text/plain", str(error))

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since each request's URL contains the token."""

    def _check_sender(self, token: str) -> None:
        host = self.headers.get("Host", "")
        own_origin = f"http://{host}"
        if host not in self.server.hosts or self.headers.get("Origin", own_origin) != own_origin:
            raise _HttpError(HTTPStatus.FORBIDDEN, "Only the review page may ask this server.")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            raise _HttpError(
                HTTPStatus.FORBIDDEN, "Open the address that `judge review` printed, token and all."
            )

    def _answer(self, path: str, parameters: dict[str, str]) -> tuple[str, str]:
        store = self.server.store
        match self.command, path:
            case "GET", "/":
                page = io.StringIO()
                with store.held() as results:
                    write_review_page(page, review_data(store, results))
                return "text/html", page.getvalue()
            case "GET", "/data":
                with store.held() as results:
                    return "application/json", "".join(as_json(review_data(store, results)))
            case "GET", "/changes":
                changes = changes_since(store, _number(parameters, "since"))
                return "application/json", json.dumps(changes)
            case "GET", "/files":
                return "application/json", json.dumps(store.snapshot(_submission(parameters)))
            case "POST", "/label":
                return "application/json", json.dumps(save(store, self._posted()))
        raise _HttpError(HTTPStatus.NOT_FOUND, "No such page.")

    def _posted(self) -> Posted:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            raise _HttpError(HTTPStatus.LENGTH_REQUIRED, "Content-Length is needed.")
        if len(length) > 9 or int(length) > MOST_BODY_BYTES:
            raise _HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "That is too long for a label.")
        body = self.rfile.read(int(length))
        if self.headers.get_content_type() != "application/json":
            raise _HttpError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "A label is sent as JSON.")
        try:
            posted = Posted.model_validate_json(body)
        except ValidationError as error:
            raise _HttpError(HTTPStatus.BAD_REQUEST, describe(error)[0]) from None
        if posted.is_too_long:
            raise _HttpError(
                HTTPStatus.BAD_REQUEST, f"A note has {MOST_NOTE_CHARACTERS:,} characters at most."
            )
        return posted

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode(errors="backslashreplace")
        self.send_response(status)
        for name, value in {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Cache-Control": "no-store",
            "Content-Security-Policy": "frame-ancestors 'none'",  # a meta tag can't say this
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _submission(parameters: dict[str, str]) -> SubmissionId:
    if not {"agent", "scenario"} <= parameters.keys():
        raise _HttpError(HTTPStatus.BAD_REQUEST, "Name an agent, scenario and trial.")
    return SubmissionId(parameters["agent"], parameters["scenario"], _number(parameters, "trial"))


def _number(parameters: dict[str, str], name: str) -> int:
    try:
        return int(parameters[name])
    except (KeyError, ValueError):
        raise _HttpError(HTTPStatus.BAD_REQUEST, f"`{name}` must be a number.") from None


@contextmanager
def review(
    run: PathLike, *, port: int = 0, reviewer: str = "", listener: Listener | None = None
) -> Iterator[ReviewServer]:
    """Open a review of a run, and yield a server that listens at its `url`.

    Call the server's `serve_forever` to answer requests. Labels are saved under the name
    `reviewer`. When the block ends, the report is updated with the saved labels.
    """
    reviewer = " ".join(printable(reviewer).split())
    folder, listener = find_results(run), listener or Listener()
    store = FolderReviewStore(folder, listener, _check_labels_can_be_saved, reviewer)
    with store.held() as results:
        warn_about(folder, results, listener)
        names = sorted({label.reviewer for label in results.labels.given} - {""})
    if names and person_of(reviewer) not in map(person_of, names):
        yours = f"{reviewer} is new here" if reviewer else "Without --as NAME, yours have no name"
        listener.note(f"This run has labels by {some_of(names)}. {yours}.")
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
