"""Make the lines of submissions.jsonl, which hold the text that was judged.

With these snapshots, a report needs no access to the run. Long files are truncated for the report,
but the passages around quotes are always kept. If anything was truncated, a full copy is also
stored, compressed, for `judge review`.
"""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel

from judge.core.files import Contents, File, Image
from judge.core.paths import matches_any
from judge.core.rubric import Criterion
from judge.core.submission import Submission, SubmissionId
from judge.core.verdict import MOST_OMISSIONS, Quote, Verdict
from judge.evidence.images import preview
from judge.rubrics.wording import hints_at_pictures, is_about_actions

CHARACTERS_AROUND_QUOTE = 600


class _Limits(NamedTuple):
    """How much of one submission is stored."""

    file_characters: int
    characters: int
    files: int
    image_bytes: int


_FOR_REPORT = _Limits(100_000, 500_000, 200, 3_000_000)
_FOR_REVIEW = _Limits(50_000_000, 50_000_000, 20_000, 30_000_000)

Snapshot = dict[str, Any]
Part = dict[str, Any]
"""An excerpt of a file: its `text`, its first `line`, and `mid_line` if it starts within a line."""

_ROLES = ("reference", "output", "transcript", "input")
"""The order of priority, by role, in which files get space in a snapshot."""


class _StoredPart(BaseModel, defer_build=True):
    line: int
    text: str


class _StoredFile(BaseModel, defer_build=True):
    path: str
    role: str
    characters: int
    parts: list[_StoredPart]
    form: str = "text"
    """One of `text`, `diff`, `added`, `log` and `image`."""
    image: str | None = None


class _StoredSnapshot(BaseModel, defer_build=True):
    """The fields that a line must have for a report to show it."""

    agent: str
    scenario: str
    trial: int
    context: str
    task: str
    files: list[_StoredFile]
    more_files: int


def snapshot_line(submission: Submission, contents: Contents, verdicts: Iterable[Verdict]) -> bytes:
    """Encode a submission's task and files as a line of submissions.jsonl."""
    quotes = verified_quotes(verdicts)
    previews = {file.path: preview(file.image) for file in contents.files if file.image}
    held = _within(_FOR_REPORT, submission, contents, quotes, previews)
    snapshot = {**submission.id._asdict(), **held}
    if (whole := _within(_FOR_REVIEW, submission, contents, quotes, previews)) != held:
        snapshot["whole"] = base64.b64encode(zlib.compress(_encoded(whole), level=1)).decode()
    if outside := _outside_the_change(contents, quotes):
        snapshot["outside"] = outside
    if about := _files_asked_about(submission, contents):
        snapshot["about"] = about
    left_out = [{"file": gap.file, "reason": gap.reason} for gap in contents.left_out]
    left_out += [{"file": notice.place, "reason": notice.text} for notice in contents.notices]
    if len(left_out) > MOST_OMISSIONS:  # a verdict holds only a summary of so long a list
        snapshot["left_out"] = left_out
    return _encoded(snapshot) + b"\n"


def uncut(snapshot: Snapshot) -> Snapshot:
    """Return a snapshot with its truncated text restored, if it holds an undamaged full copy."""
    rest = {key: value for key, value in snapshot.items() if key != "whole"}
    try:
        whole: Snapshot = json.loads(zlib.decompress(base64.b64decode(snapshot["whole"])))
    except (KeyError, TypeError, ValueError, zlib.error):
        return rest
    return rest | whole


def diffs_in(lines: Iterable[bytes]) -> Iterator[tuple[SubmissionId, dict[str, str]]]:
    """Yield (submission, {path: diff}) for each snapshot that has diffs, which can be truncated."""
    for line in lines:
        if b'"diff"' in line and (name := name_of(line)):
            files = (f for f in uncut(json.loads(line))["files"] if f.get("form") == "diff")
            yield name, {file["path"]: _start_of(file["parts"]) for file in files}


def _start_of(parts: list[Part]) -> str:
    return parts[0]["text"] if parts and parts[0]["line"] == 1 else ""


def _within(
    limits: _Limits,
    submission: Submission,
    contents: Contents,
    quotes: dict[str, list[Quote]],
    previews: dict[str, Image | None],
) -> Snapshot:
    """Return as much of the task and the files as the limits allow."""
    ordered = sorted(contents.files, key=lambda f: (f.path not in quotes, _ROLES.index(f.role)))
    files, room, image_room = [], limits.characters, limits.image_bytes
    for file in ordered[: max(limits.files, len(quotes))]:
        head = min(limits.file_characters, max(room, 0))
        room -= min(head, len(file.text))
        files.append(_file(file, head, quotes.get(file.path, [])))
        if image_room > 0 and (small := previews.get(file.path)):
            files[-1]["image"] = f"data:{small.media_type};base64,{small.base64}"
            image_room -= len(small.base64)
    return {
        "context": submission.rubric.context[: limits.file_characters],
        "task": submission.rubric.task[: limits.file_characters],
        "files": files,
        "more_files": len(ordered) - len(files),
    }


def _outside_the_change(contents: Contents, quotes: dict[str, list[Quote]]) -> list[dict[str, Any]]:
    """Return the passages that checks quoted from whole files, which might not be in any diff."""
    if contents.change_set is None:
        return []
    texts = {f.path: f.text for f in contents.change_set.unchanged_files if isinstance(f, File)}
    for file in contents.files:
        if file.change:
            texts[file.path] = file.change.whole_text or file.change.deleted_text
    found, shown = [], {file.path for file in contents.files}
    for path, own in quotes.items():
        whole = {"line": 1, "text": texts.get(path, "")}
        unplaced = [
            quote for quote in own if quote.quote and not (quote.shown_line and path in shown)
        ]
        if parts := around_quotes(whole, unplaced, CHARACTERS_AROUND_QUOTE):
            found.append({"path": path, "parts": parts})
    return found


def _files_asked_about(submission: Submission, contents: Contents) -> list[tuple[str, str]]:
    """Return (criterion name, file path) pairs. The file is shown if the verdict has no quote."""
    work, task = contents.work, submission.rubric.task
    criteria = submission.rubric.criteria if len(work) > 1 else ()
    return [(one.name, file.path) for one in criteria if (file := _asked_about(one, work, task))]


def _asked_about(criterion: Criterion, work: list[File], task: str) -> File | None:
    check, needs = criterion.check, criterion.needs
    globs = (check and check.files) or criterion.files
    if globs and (named := [file for file in work if matches_any(globs, file.path)]):
        return named[0]
    log = next((file for file in work if file.role == "transcript"), None)
    image = next((file for file in work if file.image), None)
    if check:
        return log if check.reads == "tool_calls" else None
    if image and ("images" in needs or (not needs and hints_at_pictures(criterion))):
        return image
    return log if log and ("transcript" in needs or is_about_actions(criterion, task)) else None


def line_start(name: SubmissionId) -> bytes:
    """Return how a submission's line begins, so that it can be found without parsing others."""
    return _encoded(name._asdict()).removesuffix(b"}") + b","


def name_of(line: bytes) -> SubmissionId | None:
    """Return the submission that a line is about, or None if the line is damaged."""
    try:
        snapshot = _StoredSnapshot.model_validate_json(line, strict=True)
    except ValueError:
        return None
    return SubmissionId(snapshot.agent, snapshot.scenario, snapshot.trial)


def verified_quotes(verdicts: Iterable[Verdict]) -> dict[str, list[Quote]]:
    """Map each file path to the verified quotes from it, including those in individual votes."""
    quotes = defaultdict(list)
    for verdict in verdicts:
        for quote in (*verdict.evidence, *(q for vote in verdict.votes for q in vote.evidence)):
            if quote.verified:
                quotes[quote.file].append(quote)
    return quotes


def around_quotes(part: Part, quotes: list[Quote], margin: int, head: int = 0) -> list[Part]:
    """Cut a part down to its first `head` characters and a window around each quote."""
    text = part["text"]
    spans = [[0, head]]
    for start, end in sorted(filter(None, (_span(part, quote) for quote in quotes))):
        start, end = max(0, start - margin), end + margin
        if start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    return [_window(part, start, end) for start, end in spans if text[start:end]]


def _window(part: Part, start: int, end: int) -> Part:
    text = part["text"]
    window = {"line": part["line"] + text.count("\n", 0, start), "text": text[start:end]}
    is_mid_line = text[start - 1] != "\n" if start else part.get("mid_line")
    return window | {"mid_line": True} if is_mid_line else window


def _file(file: File, head: int, quotes: list[Quote]) -> dict[str, Any]:
    whole = {"line": 1, "text": file.text}
    past_head = quotes if len(file.text) > head else []
    return {
        "path": file.path,
        "role": file.role,
        "form": _form(file),
        "note": "; ".join(str(fact) for fact in (file.change, file.note) if fact),
        "characters": len(file.text),
        "parts": around_quotes(whole, past_head, CHARACTERS_AROUND_QUOTE, head),
    }


def _form(file: File) -> str:
    if file.image:
        return "image"
    if file.log:
        return "log"
    if file.change:
        return "diff" if file.is_diff else "added"
    return "text"


def _span(part: Part, quote: Quote) -> tuple[int, int] | None:
    """Return the (start, end) offsets of a quote in a part's text, or None if it is not there.

    The search starts at the quote's line, since the same words could also occur earlier.
    """
    text, passage = part["text"], quote.found or quote.quote
    lines_down = (quote.shown_line or part["line"]) - part["line"]
    if lines_down < 0:
        return None
    start = 0
    for _ in range(lines_down):
        if not (start := text.find("\n", start) + 1):
            return None
    start = text.find(passage, start)
    return None if start < 0 else (start, start + len(passage))


def _encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()
