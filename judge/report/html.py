"""report.html: one file, in which scripts from `assets/` draw the results from embedded JSON."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from judge.analysis.results import Results
from judge.core.submission import SubmissionId
from judge.report.page_data import Json, page_data
from judge.store.snapshots import Snapshot, around_quotes, verified_quotes

MOST_FILE_BYTES = 30_000_000
"""Of submissions' text in one page. Past it, only the passages around quotes are kept."""
ROWS_AT_ONCE = 200
CHARACTERS_AROUND_QUOTE = 200
CHARACTERS_OF_TASK_PAST_CAP = 2_000

_ASSETS = Path(__file__).parent / "assets"
_STYLES = ("base.css", "overview.css", "verdicts.css")
_SCRIPTS = (
    "dom.js",
    "model.js",
    "overview.js",
    "insights.js",
    "lists.js",
    "files.js",
    "verdict.js",
)

_JSON = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def write_report(results: Results, file: TextIO, snapshots: Iterable[Snapshot]) -> None:
    """Streamed, so that few verdicts and one submission's text are in memory at a time."""
    _write_page(file, _blocks(results, snapshots), reviewing=False)


def write_review_page(file: TextIO, data: Json) -> None:
    """The report with controls for labelling. It asks its server for files, so it holds none."""
    _write_page(file, _block("data", data), reviewing=True)


def as_json(value: Any) -> Iterator[str]:
    """In pieces. An iterator among a dict's values becomes a list, and is never held whole."""
    if isinstance(value, Iterator):
        yield "["
        comma = ""
        while rows := list(islice(value, ROWS_AT_ONCE)):
            yield comma + _JSON.encode(rows)[1:-1]
            comma = ","
        yield "]"
    elif isinstance(value, dict) and any(isinstance(item, Iterator) for item in value.values()):
        for number, (key, item) in enumerate(value.items()):
            yield ("," if number else "{") + _JSON.encode(key) + ":"
            yield from as_json(item)
        yield "}"
    else:
        yield _JSON.encode(value)


def _write_page(file: TextIO, blocks: Iterable[str], *, reviewing: bool) -> None:
    styles, scripts = [*_STYLES], [*_SCRIPTS]
    if reviewing:
        styles.append("review.css")
        scripts += sorted(path.name for path in _ASSETS.glob("review-*.js"))
    style, script = _assets(*styles), _assets(*scripts, "app.js")
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    if reviewing:
        policy += "; connect-src 'self'"
    before, after = _assets("page.html").split("{data}")
    file.write(before.replace("{policy}", policy).replace("{style}", style))
    file.writelines(blocks)
    file.write(after.replace("{script}", script))


def _assets(*names: str) -> str:
    """In ASCII, like the data, so that the page survives any encoding of stdout."""
    text = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in names)
    return text.encode("ascii", "backslashreplace").decode()


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _block(name: str, value: Any) -> Iterator[str]:
    """With no angle bracket in it, no text can end the block or open a comment."""
    yield f'<script type="application/json" id="{name}">'
    for piece in as_json(value):
        yield piece.replace("<", "\\u003c").replace(">", "\\u003e")
    yield "</script>\n"


def _blocks(results: Results, snapshots: Iterable[Snapshot]) -> Iterator[str]:
    """The results, then a block for each submission and each text, parsed only when opened."""
    yield from _block("data", page_data(results))
    numbers = {name: number for number, name in enumerate(results.scored.tallies)}
    texts, cut = _Texts(), 0
    for snapshot in snapshots:
        name = SubmissionId(snapshot["agent"], snapshot["scenario"], snapshot["trial"])
        if name not in numbers:
            continue
        files, quotes = [], None
        for file in snapshot["files"]:
            parts = file["parts"]
            is_cut = not texts.have_room_for(part["text"] for part in parts)
            if is_cut:
                if quotes is None:
                    quotes = verified_quotes(results.scored.log[name])
                own = quotes.get(file["path"], [])
                parts = [w for p in parts for w in around_quotes(p, own, CHARACTERS_AROUND_QUOTE)]
            parts = [part | {"text": texts.number(part["text"], is_cut)} for part in parts]
            files.append(file | {"parts": parts, "cut": is_cut})
        cut += any(file["cut"] for file in files)
        shared = {key: texts.number(_task(snapshot[key], texts)) for key in ("context", "task")}
        listing = {**shared, "files": files, "more_files": snapshot["more_files"]}
        yield from _block(f"files-{numbers[name]}", listing)
        yield from texts.take_new()
    yield from _block("cut", cut)


class _Texts:
    """Numbers each distinct text, since tasks and inputs repeat for every agent and trial."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._new: list[str] = []
        self._count = self._bytes = 0

    def have_room_for(self, texts: Iterable[str]) -> bool:
        return self._bytes < MOST_FILE_BYTES or all(_mark(t) in self._numbers for t in texts)

    def number(self, text: str, is_passage: bool = False) -> int:
        """Passages around quotes are many and seldom repeat, so they are not remembered."""
        if (number := self._numbers.get(mark := _mark(text))) is None:
            number, self._count = self._count, self._count + 1
            if not is_passage:
                self._numbers[mark] = number
            self._new.append("".join(_block(f"text-{number}", text)))
            self._bytes += len(self._new[-1])
        return number

    def take_new(self) -> list[str]:
        new, self._new = self._new, []
        return new


def _mark(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def _task(text: str, texts: _Texts) -> str:
    if len(text) <= CHARACTERS_OF_TASK_PAST_CAP or texts.have_room_for([text]):
        return text
    return text[:CHARACTERS_OF_TASK_PAST_CAP] + "\n[The rest is left out of this report.]"
