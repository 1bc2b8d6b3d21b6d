"""Serve the report on loopback, and take a person's labels from it.

Any web page in the person's browser can send requests here, and other users of the machine can
too. So each request must carry the token, name this server as its Host, and have no other Origin.
"""

import io
import json
import secrets
import sys
from contextlib import AbstractContextManager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Protocol
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from judge.analysis import queues
from judge.analysis.results import Results
from judge.core.errors import InputError, JudgeError
from judge.core.labels import DOUBT_QUEUE, RANDOM_QUEUE
from judge.core.submission import SubmissionId
from judge.core.syntax import describe
from judge.core.verdict import VerdictKey
from judge.report.html import as_json, write_review_page
from judge.report.page_data import Json, label_change, page_data
from judge.store.snapshots import Snapshot

MOST_BODY_BYTES = 65_536
MOST_NOTE_CHARACTERS = 4_000


class Posted(BaseModel):
    """One answer from the page. Without a verdict, it removes the label."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    agent: str
    scenario: str
    trial: int
    criterion: str
    hash: str
    """Of what the person was shown, which a rerun may since have changed."""
    verdict: Literal["pass", "partial", "fail", "not_applicable"] | None
    note: str = Field(default="", max_length=MOST_NOTE_CHARACTERS)
    queue: Literal["random", "doubtful"] = "doubtful"

    @property
    def key(self) -> VerdictKey:
        return VerdictKey(self.agent, self.scenario, self.trial, self.criterion)


class ReviewStore(Protocol):
    """Where results come from and labels go. Its methods are called from several threads."""

    revision: int
    """Goes up by one with each save, and each time that the results are read anew."""

    def held(self) -> AbstractContextManager[Results]:
        """The results as they stand, which nothing changes until the block ends."""

    def snapshot(self, name: SubmissionId) -> Snapshot | None: ...

    def save(self, posted: Posted) -> None: ...


class ReviewServer(ThreadingHTTPServer):
    # On Windows this option would let a second server take a port that is in use.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, store: ReviewStore, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Port {port} can't be used: {error.strerror}. "
                "Choose another with --port, or leave it out to get a free one."
            ) from None
        self.store = store
        self.token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/?token={self.token}"
        names = ("127.0.0.1", "localhost")
        self.hosts = {f"{name}:{self.server_port}".removesuffix(":80") for name in names}

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a closed tab is no news
            super().handle_error(request, client_address)


def review_data(results: Results, revision: int) -> Json:
    verdicts = list(results.scored.verdicts())
    positions = {verdict.key: position for position, verdict in enumerate(verdicts)}
    labels = [(positions[label.key], label) for label in results.labels.labels]
    review = {
        "queues": {
            DOUBT_QUEUE: queues.most_doubtful_first(verdicts),
            RANDOM_QUEUE: queues.random_order(verdicts),
        },
        "hashes": [verdict.hash for verdict in verdicts],
        "labels": [(at, x.queue, x.note, x.is_stale(verdicts[at])) for at, x in labels],
        "needed": list(queues.labels_needed(verdicts).items()),
        "longest_note": MOST_NOTE_CHARACTERS,
    }
    return page_data(results) | {"review": review, "revision": revision}


class _RefusedError(Exception):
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
        except _RefusedError as refused:
            self._send(refused.status, "text/plain", str(refused))
        except InputError as error:
            self._send(HTTPStatus.CONFLICT, "text/plain", str(error))
        except JudgeError as error:
            self._send(HTTPStatus.INTERNAL_SERVER_ERROR, "text/plain", str(error))

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing, since each request's line holds the token."""

    def _check_sender(self, token: str) -> None:
        host = self.headers.get("Host", "")
        own_origin = f"http://{host}"
        if host not in self.server.hosts or self.headers.get("Origin", own_origin) != own_origin:
            raise _RefusedError(HTTPStatus.FORBIDDEN, "Only the review page may ask this server.")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            raise _RefusedError(
                HTTPStatus.FORBIDDEN, "Open the address that `judge review` printed, token and all."
            )

    def _answer(self, path: str, parameters: dict[str, str]) -> tuple[str, str]:
        store = self.server.store
        match self.command, path:
            case "GET", "/":
                page = io.StringIO()
                with store.held() as results:
                    write_review_page(page, review_data(results, store.revision))
                return "text/html", page.getvalue()
            case "GET", "/data":
                with store.held() as results:
                    data = review_data(results, store.revision)
                    return "application/json", "".join(as_json(data))
            case "GET", "/files":
                return "application/json", json.dumps(store.snapshot(_submission(parameters)))
            case "POST", "/label":
                posted = self._posted()
                with store.held() as results:
                    store.save(posted)
                    change = label_change(results, posted.key) | {"revision": store.revision}
                return "application/json", json.dumps(change)
        raise _RefusedError(HTTPStatus.NOT_FOUND, "No such page.")

    def _posted(self) -> Posted:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            raise _RefusedError(HTTPStatus.LENGTH_REQUIRED, "Content-Length is needed.")
        if len(length) > 9 or int(length) > MOST_BODY_BYTES:
            raise _RefusedError(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "That is too long for a label."
            )
        body = self.rfile.read(int(length))
        if self.headers.get_content_type() != "application/json":
            raise _RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "A label is sent as JSON.")
        try:
            return Posted.model_validate_json(body)
        except ValidationError as error:
            raise _RefusedError(HTTPStatus.BAD_REQUEST, describe(error)[0]) from None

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
    try:
        return SubmissionId(parameters["agent"], parameters["scenario"], int(parameters["trial"]))
    except (KeyError, ValueError):
        raise _RefusedError(HTTPStatus.BAD_REQUEST, "Name an agent, scenario and trial.") from None
