"""The results as the page's scripts take them. Names are never keys, where `__proto__` matters."""

import hashlib
import json
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from judge.analysis.results import Results
from judge.analysis.scored import ScoredRun
from judge.core.odds import percent
from judge.core.scoring import Range
from judge.core.text import file_name, short_name
from judge.core.verdict import Omission, Quote, Verdict
from judge.report.figures import spending

Json = dict[str, Any]


def page_data(results: Results) -> Json:
    """All but the files. What grows with the verdicts is an iterator, to be used up in order."""
    summary, comparison = results.summary, results.comparison()
    standings, tables = results.scored.standings, _VerdictTables(results.scored, summary.judge)
    return {
        "run": file_name(results.title),
        "judge": summary.judge,
        "facts": spending(summary),
        "caveat": summary.caveat,
        "stopped": summary.stopped,
        "warnings": comparison.warnings,
        **_scores(results),
        "scenario_scores": (
            (agent, scenario, *_ends(found))
            for agent, own in standings.scenarios.items()
            for scenario, found in own.items()
        ),
        "submissions": ((*name, *_ends(found)) for name, found in standings.submissions.items()),
        "baseline": comparison.baseline,
        "pairs": [
            vars(pair) | {"lifts": list(map(asdict, pair.lifts)) if comparison.baseline else []}
            for pair in comparison.pairs
        ],
        "changes": (
            (c.agent, c.scenario, c.criterion, c.kind, round(c.points, 2))
            for c in comparison.each_change()
        ),
        "unanimous": ((u.scenario, u.criterion, u.passed) for u in comparison.each_unanimous()),
        "categories": [
            (row["agent"], row["category"], row["score_min"], row["score_max"])
            for row in comparison.category_rows
        ],
        "trial_spread": list(comparison.trial_spread.items()),
        "verdicts": tables.verdicts(),
        "criteria": tables.criteria.rows(),
        "left_out": tables.left_out.rows(),
    }


def _scores(results: Results) -> Json:
    calibration = results.calibration
    return {
        "leaderboard": [row.model_dump() for row in results.summary.agents],
        "calibration": calibration.model_dump(mode="json") if calibration else None,
    }


def _ends(found: Range | None) -> tuple[float | None, float | None]:
    return found or (None, None)


class _VerdictTables:
    """A row for each verdict, in order. What verdicts share is stored once, and numbered."""

    def __init__(self, run: ScoredRun, usual_judge: str) -> None:
        self._run, self._usual_judge = run, usual_judge
        self.criteria, self.left_out = _Shared(), _Shared()
        self.left_out.number([[]])

    def verdicts(self) -> Iterator[tuple[Any, ...]]:
        for place, verdicts in enumerate(self._run.log.values()):
            first = self.criteria.number([_criterion(verdict) for verdict in verdicts])
            for offset, v in enumerate(verdicts):
                rare = self._rare_fields(v)
                quotes = [_quote(quote) for quote in v.evidence]
                yield (
                    place,
                    first + offset,
                    v.verdict,
                    v.status,
                    v.credit,
                    v.explanation,
                    quotes,
                    rare,
                )

    def _rare_fields(self, v: Verdict) -> Json:
        fields = {
            "flags": v.flags,
            "level": v.level,
            "probability": v.probability is not None and percent(v.probability),
            "unproven": v.unproven,
            "error": v.error,
            "raw_reply": v.raw_reply,
            "decided_by": v.decided_by != "model" and v.decided_by,
            "judge": v.judge != self._usual_judge and v.judge,
            "votes": [(x.judge, x.verdict, x.error or x.explanation) for x in v.votes],
            "overruled": v.overruled and asdict(v.overruled),
            "note": v.note,
            "left_out": v.left_out and self.left_out.number([_omissions(v.left_out)]),
        }
        return {name: value for name, value in fields.items() if value}


def _quote(q: Quote) -> tuple[Any, ...]:
    row = (q.file, q.line, q.quote, q.verified, q.found)
    return (*row, True) if q.by_search else row


def _criterion(v: Verdict) -> tuple[Any, ...]:
    row = (v.criterion, v.description, v.category, v.max_score)
    title = short_name(v.criterion)
    return row if title == v.criterion else (*row, title)


def _omissions(items: tuple[Omission, ...]) -> list[tuple[str, str]]:
    return [(item.file, item.reason) for item in items]


class _Shared:
    """A table that waits in a temporary file, and takes each distinct run of rows once."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("w+", encoding="ascii")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: dict[bytes, int] = {}
        self._length = 0

    def number(self, rows: list[Any]) -> int:
        """Where these rows start."""
        line = json.dumps(rows) + "\n"
        mark = hashlib.sha256(line.encode()).digest()[:16]
        if mark not in self._starts:
            self._starts[mark] = self._length
            self._length += len(rows)
            self._file.write(line)
        return self._starts[mark]

    def rows(self) -> Iterator[Any]:
        self._file.seek(0)
        for line in self._file:
            yield from json.loads(line)
