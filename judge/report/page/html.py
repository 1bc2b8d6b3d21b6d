"""Write report.html: one file, in which the scripts from `assets/` draw embedded JSON."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from judge.core.submission import SubmissionId
from judge.core.text import byte_size
from judge.report.page.blocks import Blocks, Json, plain_block
from judge.report.page.page_data import page_data
from judge.results.run_results import Results
from judge.results.scored import ScoredRun
from judge.results.snapshots import Snapshot, around_quotes, verified_quotes

ROWS_IN_A_BLOCK = {"grounds": 100, "lifts": 1}
"""The tables that the page reads a block at a time, and the number of rows in each block."""

_ASSETS = Path(__file__).parent / "assets"
_STYLES = (
    "base.css",
    "overview.css",
    "verdicts.css",
    "files.css",
    "choice.css",
    "themes.css",
    "print.css",
)
_SCRIPTS = (
    "dom.js",
    "links.js",
    "blocks.js",
    "model.js",
    "words.js",
    "paging.js",
    "charts.js",
    "overview.js",
    "attention.js",
    "pairs.js",
    "trust.js",
    "choice.js",
    "themes.js",
    "lists.js",
    "tree.js",
    "scenario.js",
    "lines.js",
    "conversation.js",
    "files.js",
    "verdict.js",
    "sides.js",
    "memory.js",
)

MOST_FILE_BYTES = 30_000_000
"""The most bytes of submissions' text in one page. Past this, only text around quotes is kept."""
MOST_IMAGE_BYTES = 20_000_000
CHARACTERS_AROUND_QUOTE = 200
CHARACTERS_OF_TASK_PAST_CAP = 2_000


def write_report(results: Results, file: TextIO, snapshots: Iterable[Snapshot]) -> None:
    """Write the report as a stream, so that little of a large run is in memory at once."""
    write_page(file, _blocks(results, snapshots))


def write_page(
    file: TextIO,
    blocks: Iterable[str],
    *,
    extra_styles: Iterable[Path] = (),
    extra_scripts: Iterable[Path] = (),
    has_server: bool = False,
) -> None:
    """Write the page around its blocks of data.

    A feature can extend it with its own styles and scripts, which share the scope of the page's
    scripts and run before it starts. `has_server` lets the page send requests to its own origin.
    """
    style = _assets(*_STYLES, *extra_styles)
    script = '"use strict";\n' + _assets(*_SCRIPTS, *extra_scripts, "app.js")
    policy = (
        f"default-src 'none'; script-src {_policy_hash(script)}; style-src {_policy_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    if has_server:
        policy += "; connect-src 'self'"
    before, after = _assets("page.html").split("{data}")
    file.write(before.replace("{policy}", policy).replace("{style}", style))
    file.writelines(blocks)
    file.write(after.replace("{script}", script))


def _assets(*names: str | Path) -> str:
    """Join files from `assets/`, or files given by an absolute path.

    The result is ASCII, like the data, so that the page survives any encoding of stdout.
    """
    text = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in names)
    return text.encode("ascii", "backslashreplace").decode()


def _policy_hash(source: str) -> str:
    """Return the Content-Security-Policy source that allows exactly this script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _blocks(results: Results, snapshots: Iterable[Snapshot]) -> Iterator[str]:
    data, blocks = page_data(results), Blocks()
    for name, size in ROWS_IN_A_BLOCK.items():
        yield from blocks.table(name, data[name], size)
        data[name] = {"rows_in_a_block": size}
    yield from plain_block("data", data)
    yield from file_blocks(results.scored, snapshots, blocks)


def file_blocks(run: ScoredRun, snapshots: Iterable[Snapshot], blocks: Blocks) -> Iterator[str]:
    """Yield a block that lists each submission's files, and the blocks for their content.

    A listing refers to a text or an image by the number of the block that holds it.
    """
    numbers = {name: number for number, name in enumerate(run.tallies)}
    texts = _SharedTexts("text", MOST_FILE_BYTES, blocks)
    images = _SharedTexts("image", MOST_IMAGE_BYTES, blocks, can_shrink=False)
    cut = 0
    for snapshot in snapshots:
        name = SubmissionId(snapshot["agent"], snapshot["scenario"], snapshot["trial"])
        if name not in numbers:
            continue
        files, quotes = [], None
        for file in snapshot["files"]:
            if image := file.get("image"):
                file["image"] = images.number(image) if images.have_room_for([image]) else None
            parts = file["parts"]
            if texts.have_room_for(part["text"] for part in parts):
                parts = [part | {"text": texts.number(part["text"])} for part in parts]
                files.append(file | {"parts": parts})
                continue
            if quotes is None:
                quotes = verified_quotes(run.log[name])
            own = quotes.get(file["path"], [])
            parts = [w for p in parts for w in around_quotes(p, own, CHARACTERS_AROUND_QUOTE)]
            files.append(file | {"parts": parts, "cut": True})
        cut += any("cut" in file for file in files)
        listing: Json = {key: _task_number(snapshot[key], texts) for key in ("context", "task")}
        listing |= {"files": files, "more_files": snapshot["more_files"]}
        listing |= {key: snapshot[key] for key in ("outside", "about") if key in snapshot}
        yield blocks.block(f"files-{numbers[name]}", listing)
        yield from texts.take_new()
        yield from images.take_new()
    yield from plain_block("cut", cut)


class _SharedTexts:
    """Stores each distinct text once, since tasks and inputs repeat for every agent and trial."""

    def __init__(self, name: str, room: int, blocks: Blocks, *, can_shrink: bool = True) -> None:
        self._name, self._room = name, room
        self._blocks, self._can_shrink = blocks, can_shrink
        self._numbers: dict[bytes, int] = {}
        self._new: list[str] = []

    def have_room_for(self, texts: Iterable[str]) -> bool:
        return self._room > 0 or all(_fingerprint(text) in self._numbers for text in texts)

    def number(self, text: str) -> int:
        if (key := _fingerprint(text)) not in self._numbers:
            name = f"{self._name}-{len(self._numbers)}"
            self._numbers[key] = len(self._numbers)
            self._new.append(self._blocks.block(name, text, can_shrink=self._can_shrink))
            self._room -= byte_size(text)
        return self._numbers[key]

    def take_new(self) -> list[str]:
        new, self._new = self._new, []
        return new


def _fingerprint(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def _task_number(text: str, texts: _SharedTexts) -> int:
    """Store a task's text and return its block number. It is truncated if the page is full."""
    if len(text) > CHARACTERS_OF_TASK_PAST_CAP and not texts.have_room_for([text]):
        text = text[:CHARACTERS_OF_TASK_PAST_CAP] + "\n[The rest is left out of this report.]"
    return texts.number(text)
