"""report.html: one file, in which scripts from `assets/` draw the results from embedded JSON."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from judge.analysis.results import Results
from judge.analysis.tables import records
from judge.core.submission import SubmissionId
from judge.core.text import digest, file_name
from judge.core.verdict import WEAK_JUDGE, Omission, Quote, Verdict
from judge.report.figures import spending
from judge.store.snapshots import Snapshot

FILE_NAME = "report.html"
MOST_FILE_BYTES = 30_000_000
"""Of submissions' text in one page. Past it, only the passages around quotes are kept."""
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

Json = dict[str, Any]


def write_report(file: TextIO, results: Results, snapshots: Iterable[Snapshot]) -> None:
    """Streamed, so that only one submission's text is in memory at a time."""
    _write_page(file, _blocks(results, snapshots), reviewing=False)


def write_review_page(file: TextIO, data: Json) -> None:
    """The report with controls for labelling. It asks its server for files, so it holds none."""
    _write_page(file, [_block("data", data)], reviewing=True)


def page_data(results: Results) -> Json:
    """All but the files. Names are never keys, where `__proto__` would mean something."""
    summary, comparison = results.summary, results.comparison()
    calibration = results.calibration
    return {
        "run": file_name(results.run.name),
        "judge": summary.judge,
        "facts": spending(summary),
        "weak_judge": WEAK_JUDGE if summary.weak_judge else None,
        "stopped": summary.stopped,
        "warnings": comparison.warnings,
        "leaderboard": records(results.leaderboard),
        "scenario_scores": _rows(results.scenarios, "agent", "scenario"),
        "submissions": _rows(results.scores, "agent", "scenario", "trial"),
        "baseline": comparison.baseline,
        "pairs": [
            vars(pair) | {"lifts": [vars(x) for x in pair.lifts] if comparison.baseline else []}
            for pair in comparison.pairs
        ],
        "changes": [
            (c.agent, c.scenario, c.criterion, c.kind, round(c.points, 2))
            for c in comparison.changes
        ],
        "unanimous": [(u.scenario, u.criterion, u.passed) for u in comparison.unanimous],
        "categories": _rows(comparison.categories, "agent", "category"),
        "trial_spread": list(comparison.trial_spread.items()),
        "calibration": calibration.model_dump(mode="json") if calibration else None,
        **_verdict_tables(results),
    }


def _write_page(file: TextIO, blocks: Iterable[str], *, reviewing: bool) -> None:
    style = _assets(*_STYLES, *["review.css"] * reviewing)
    script = _assets(*_SCRIPTS, *["review.js"] * reviewing, "app.js")
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        + "; connect-src 'self'"
        * reviewing
    )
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


def _block(name: str, value: Any) -> str:
    """With no angle bracket in it, no text can end the block or open a comment."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    text = text.replace("<", "\\u003c").replace(">", "\\u003e")
    return f'<script type="application/json" id="{name}">{text}</script>\n'


def _rows(table: Any, *names: str) -> list[list[Any]]:
    """The named columns, then the score's two ends, with None for NaN."""
    columns = (table[name].tolist() for name in (*names, "score_min", "score_max"))
    return [[cell if cell == cell else None for cell in row] for row in zip(*columns, strict=True)]


def _numbered(results: Results) -> dict[SubmissionId, int]:
    """Each submission's row in `results.scores`."""
    names = results.scores[["agent", "scenario", "trial"]].itertuples(index=False, name=None)
    return {SubmissionId(*name): number for number, name in enumerate(names)}


def _verdict_tables(results: Results) -> Json:
    """A row for each verdict, in order. What verdicts share is stored once, and numbered."""
    submissions = _numbered(results)
    criteria: dict[tuple[str, str, str, float], int] = {}
    left_out: list[tuple[Omission, ...]] = [()]
    rows = []
    for v in results.records:
        rare = _rare_fields(v, results.summary.judge)
        if v.left_out:
            if v.left_out != left_out[-1]:  # a submission's verdicts mostly share one list
                left_out.append(v.left_out)
            rare["left_out"] = len(left_out) - 1
        criterion = (v.criterion, v.description, v.category, v.max_score)
        place = (submissions[v.submission], criteria.setdefault(criterion, len(criteria)))
        rows.append(
            (*place, v.verdict, v.status, v.credit, v.explanation, _quotes(v.evidence), rare)
        )
    return {
        "criteria": list(criteria),
        "left_out": [[(item.file, item.reason) for item in items] for items in left_out],
        "verdicts": rows,
    }


def _rare_fields(v: Verdict, usual_judge: str) -> Json:
    fields = {
        "flags": v.flags,
        "error": v.error,
        "raw_reply": v.raw_reply,
        "decided_by": v.decided_by != "model" and v.decided_by,
        "judge": v.judge != usual_judge and v.judge,
        "votes": [(x.judge, x.verdict, x.error or x.explanation) for x in v.votes],
        "overruled": v.overruled and asdict(v.overruled),
        "note": v.note,
    }
    return {name: value for name, value in fields.items() if value}


def _quotes(quotes: Sequence[Quote]) -> list[tuple[Any, ...]]:
    return [(q.file, q.line, q.quote, q.verified, q.found) for q in quotes]


def _blocks(results: Results, snapshots: Iterable[Snapshot]) -> Iterator[str]:
    """The results, then a block for each submission and each text, parsed only when opened."""
    yield _block("data", page_data(results))
    submissions = _numbered(results)
    quotes = defaultdict(list)
    for verdict in results.records:
        for quote in verdict.evidence:
            if quote.verified:
                quotes[verdict.submission, quote.file].append(quote)
    texts, cut = _Texts(), 0
    for snapshot in snapshots:
        name = SubmissionId(snapshot["agent"], snapshot["scenario"], snapshot["trial"])
        if name not in submissions:
            continue
        files = []
        for file in snapshot["files"]:
            parts = file["parts"]
            is_cut = not texts.have_room_for(part["text"] for part in parts)
            if is_cut:
                parts = _passages(parts, quotes.get((name, file["path"]), []))
            parts = [part | {"text": texts.number(part["text"])} for part in parts]
            files.append(file | {"parts": parts, "cut": is_cut})
        cut += any(file["cut"] for file in files)
        shared = {key: texts.number(_task(snapshot[key], texts)) for key in ("context", "task")}
        listing = {**shared, "files": files, "more_files": snapshot["more_files"]}
        yield _block(f"files-{submissions[name]}", listing)
        yield from texts.take_new()
    yield _block("cut", cut)


class _Texts:
    """Numbers each distinct text, since tasks and inputs repeat for every agent and trial."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._new: list[str] = []
        self._bytes = 0

    def have_room_for(self, texts: Iterable[str]) -> bool:
        return self._bytes < MOST_FILE_BYTES or all(digest(t) in self._numbers for t in texts)

    def number(self, text: str) -> int:
        if (key := digest(text)) not in self._numbers:
            self._numbers[key] = len(self._numbers)
            self._new.append(_block(f"text-{self._numbers[key]}", text))
            self._bytes += len(self._new[-1])
        return self._numbers[key]

    def take_new(self) -> list[str]:
        new, self._new = self._new, []
        return new


def _task(text: str, texts: _Texts) -> str:
    if len(text) <= CHARACTERS_OF_TASK_PAST_CAP or texts.have_room_for([text]):
        return text
    return text[:CHARACTERS_OF_TASK_PAST_CAP] + "\n[The rest is left out of this report.]"


def _passages(parts: list[Json], quotes: list[Quote]) -> list[Json]:
    passages = []
    for part in parts:
        text = part["text"]
        spans: list[list[int]] = []
        for start, end in sorted(filter(None, (_span(part, quote) for quote in quotes))):
            start, end = max(0, start - CHARACTERS_AROUND_QUOTE), end + CHARACTERS_AROUND_QUOTE
            if spans and start <= spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], end)
            else:
                spans.append([start, end])
        passages += [
            {"line": part["line"] + text.count("\n", 0, start), "text": text[start:end]}
            for start, end in spans
        ]
    return passages


def _span(part: Json, quote: Quote) -> tuple[int, int] | None:
    text, passage = part["text"], quote.found or quote.quote
    lines_down = (quote.line or part["line"]) - part["line"]
    if not 0 <= lines_down <= text.count("\n"):
        return None
    line_start = len(text) - len(text.split("\n", lines_down)[-1])
    start = text.find(passage, line_start)
    return None if start < 0 else (start, start + len(passage))
