"""Turn verdicts into the page's tables: a short row for filtering, and separate details."""

import hashlib
import json
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from judge.core.labels import persons_credit
from judge.core.odds import percent
from judge.core.scoring import points, score
from judge.core.submission import SubmissionId
from judge.core.verdict import Quote, Verdict, VerdictKey
from judge.report.figures import page_points, page_span, title_of
from judge.report.page.blocks import Json
from judge.results.run_results import Results
from judge.results.scored import ScoredRun
from judge.results.tags import EveryTag, named_tags
from judge.results.unresolved import cause_of


def outcome_of(verdict: Verdict) -> Json:
    """Return the fields of a verdict that lists and filters need. Many verdicts share them."""
    return {
        "verdict": verdict.verdict,
        "status": verdict.status,
        "credit": verdict.credit,
        "flags": verdict.flags,
        "decided_by": verdict.decided_by,
        "unproven": verdict.unproven,
        "overruled": verdict.overruled and asdict(verdict.overruled),
        "cause": cause_of(verdict),
    }


def grounds_of(verdict: Verdict, usual_judge: str) -> Json:
    """Return the fields that only a verdict's detail view needs, leaving out the empty ones."""
    fields = {
        "earned": page_points(verdict, points(verdict)[0]),
        "explanation": verdict.explanation,
        "evidence": list(map(_quote, verdict.evidence)),
        "level": verdict.level,
        "probability": _chance(verdict.probability),
        "threshold": _chance(verdict.threshold),
        "error": verdict.error,
        "raw_reply": verdict.raw_reply,
        "judge": verdict.judge != usual_judge and verdict.judge,
        "votes": [
            (vote.judge, vote.verdict, vote.error or vote.explanation) for vote in verdict.votes
        ],
        "note": verdict.note,
    }
    return {name: value for name, value in fields.items() if value}


def _quote(quote: Quote) -> tuple[object, ...]:
    """Return a quote's row. For a quote from a diff, it ends with `line` and `removed`."""
    row = (quote.file, quote.shown_line, quote.quote, quote.verified, quote.found, quote.by_search)
    return (*row, quote.line, quote.removed) if quote.diff_line else row


def people_on(results: Results, key: VerdictKey) -> list[Json]:
    """Return each person's label or note on a verdict, whether or not it counts."""
    own, people = results.scored.judges_verdict(key), []
    for entry in results.labels.entries.get(key, ()):
        label = entry.label(key)
        people.append(
            {
                "reviewer": entry.reviewer,
                "verdict": entry.verdict,
                "credit": label and persons_credit(label, own),
                "note": entry.note,
                "stale": label is not None and label.is_stale(own),
            }
        )
    return people


def _chance(probability: float | None) -> tuple[float, str] | None:
    return None if probability is None else (round(probability, 3), percent(probability))


class VerdictTables:
    """The page's tables of verdicts. One pass over `grounds` fills all the other tables."""

    def __init__(self, run: ScoredRun, usual_judge: str) -> None:
        self._run, self._usual_judge = run, usual_judge
        self._outcomes: dict[tuple[Any, ...], tuple[int, Json]] = {}
        self.verdicts = _Table()
        """Each verdict's row: indexes to its submission, criterion, outcome, tags and gaps."""
        self.criteria, self.left_out, self.tag_lists = _Table(), _Table(), _Table()
        self.left_out.number([[]])
        self.tag_lists.number([[]])
        self.tags = EveryTag(run.floor, run.metric)
        self.before_floor: dict[SubmissionId, str] = {}

    def grounds(self) -> Iterator[Json]:
        """Yield the details of each verdict, and add its row to the other tables."""
        for place, (name, verdicts) in enumerate(self._run.log.items()):
            first = self.criteria.number([_criterion(verdict) for verdict in verdicts])
            self.verdicts.add(
                [(place, first + n, *self._row(verdict)) for n, verdict in enumerate(verdicts)]
            )
            self.tags.add(verdicts)
            self._note_floor(name, verdicts)
            for verdict in verdicts:
                yield grounds_of(verdict, self._usual_judge)

    def outcomes(self) -> Iterator[Json]:
        """Yield each distinct outcome, in the order of the numbers that the rows refer to."""
        for _, outcome in self._outcomes.values():
            yield outcome

    def _row(self, verdict: Verdict) -> tuple[int, int, int]:
        key = (
            verdict.verdict,
            verdict.status,
            verdict.credit,
            verdict.flags,
            verdict.decided_by,
            verdict.unproven,
            verdict.overruled,
        )
        known = (*key, cause_of(verdict))
        if known not in self._outcomes:
            self._outcomes[known] = len(self._outcomes), outcome_of(verdict)
        tags, left_out = (
            named_tags(verdict),
            [(item.file, item.reason) for item in verdict.left_out],
        )
        return (
            self._outcomes[known][0],
            self.tag_lists.number([tags]) if tags else 0,
            self.left_out.number([left_out]) if left_out else 0,
        )

    def _note_floor(self, name: SubmissionId, verdicts: list[Verdict]) -> None:
        """Record the negative score of a submission whose score was raised to zero."""
        found = self._run.tallies[name].range
        is_at_floor = self._run.floor == "submission" and found and found.high == 0
        if (
            is_at_floor
            and self._run.metric == "score"
            and (whole := score(verdicts, "none"))
            and whole.high < 0
        ):
            self.before_floor[name] = page_span(whole.low, whole.high)


def _criterion(verdict: Verdict) -> tuple[Any, ...]:
    row = (
        verdict.criterion,
        verdict.description,
        verdict.category,
        verdict.max_score,
        page_points(verdict, abs(verdict.max_score)),
    )
    rare: Json = {}
    if (title := title_of(verdict)) != verdict.criterion:
        rare["title"] = title
    rare |= {name: True for name in ("negate", "required") if getattr(verdict, name)}
    if verdict.branches:
        rare["branch"] = verdict.branches[-1].name
    if verdict.levels:
        rare["levels"] = [
            {
                "description": text,
                "credit": credit,
                "points": page_points(verdict, credit * verdict.max_score),
            }
            for text, credit in sorted(verdict.levels, key=lambda level: -level[1])
        ]
    return (*row, rare) if rare else row


class _Table:
    """Rows that are kept in a temporary file, so that a large run need not fit in memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("w+", encoding="ascii")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: dict[bytes, int] = {}
        self._length = 0

    def add(self, rows: list[Any]) -> None:
        self._write(json.dumps(rows), len(rows))

    def number(self, rows: list[Any]) -> int:
        """Return the index at which these rows start, adding them if they are new."""
        line = json.dumps(rows)
        key = hashlib.sha256(line.encode()).digest()[:16]
        if key not in self._starts:
            self._starts[key] = self._length
            self._write(line, len(rows))
        return self._starts[key]

    def rows(self) -> Iterator[Any]:
        self._file.seek(0)
        for line in self._file:
            yield from json.loads(line)

    def _write(self, line: str, rows: int) -> None:
        self._file.write(line + "\n")
        self._length += rows
