"""Build the review page and its data, and define the edits that it sends back."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Literal, Protocol, TextIO

from pydantic import BaseModel, ConfigDict, Field

from judge.core.errors import InputError
from judge.core.labels import DOUBT_QUEUE, RANDOM_QUEUE, LabelEntry, person_of
from judge.core.submission import SubmissionId
from judge.core.text import printable
from judge.core.verdict import Answer, Verdict, VerdictKey
from judge.features.review import queues
from judge.formats.decoding import with_plain_spaces
from judge.report.figures import page_span
from judge.report.page.blocks import Json, plain_block
from judge.report.page.html import write_page
from judge.report.page.page_data import leaderboard, page_data
from judge.report.page.page_verdicts import grounds_of, outcome_of, people_on
from judge.results.correction import Correction, corrected_scores
from judge.results.run_results import Results
from judge.results.snapshots import Snapshot
from judge.results.summary import AgentScore

MOST_NOTE_CHARACTERS = 4_000

_ASSETS = Path(__file__).absolute().parent / "assets"


class OutdatedError(InputError):
    """Raised for an edit that can never be saved, so that the page does not send it again."""


class Seen(BaseModel):
    """A verdict's label as the page showed it before an edit."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    verdict: Answer | None = None
    credit: float | None = None
    note: str = ""


class Posted(BaseModel):
    """One edit that the page sent. With no verdict, it removes the label that was `seen`."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    agent: str
    scenario: str
    trial: int
    criterion: str
    hash: str
    """The `question` or `hash` of the verdict that was shown. A rerun may have changed it."""
    verdict: Literal["pass", "partial", "fail", "not_applicable"] | None
    credit: float | None = Field(default=None, gt=0, lt=1)
    note: str = ""
    queue: Literal["random", "doubtful"] = "doubtful"
    seen: Seen | None = None

    @property
    def key(self) -> VerdictKey:
        """Return the key of the verdict that this edit is about."""
        return VerdictKey(self.agent, self.scenario, self.trial, self.criterion)

    @property
    def is_too_long(self) -> bool:
        """Return whether the note is over the limit, unless it was that long before the edit."""
        return len(self.note) > max(MOST_NOTE_CHARACTERS, len(self.seen.note) if self.seen else 0)

    def wanted(self, shown: Verdict) -> LabelEntry:
        """Return the label and the note that the person wants stored, tied to what they saw."""
        note = _as_stored(self.note)
        if not self.verdict:
            return LabelEntry(note=note)
        credit = self.credit if self.verdict == "partial" else None
        return LabelEntry(
            verdict=self.verdict,
            credit=credit,
            note=note,
            queue=self.queue,
            hash=shown.hash,
            question=shown.question,
        )

    def seen_given(self, stored: LabelEntry) -> LabelEntry:
        """Return the entry that the person saw. By default that is `stored`, without its note."""
        if not (seen := self.seen):
            return replace(stored, note="")
        return LabelEntry(verdict=seen.verdict, credit=seen.credit, note=_as_stored(seen.note))


class ReviewStore(Protocol):
    """Where results come from and labels go. Its methods are called from several threads."""

    identity: str
    """An ID that is the same in every review of these results."""
    revision: int
    """A number that rises when a label changes, and when the results are read again."""
    reviewer: str
    """The name under which labels are saved. It may be empty."""

    def held(self) -> AbstractContextManager[Results]:
        """Yield the current results, which nothing changes until the block ends."""

    def changed_since(self, revision: int) -> list[VerdictKey] | None:
        """Return the keys of the verdicts whose labels changed after `revision`.

        Return None if the results have been reloaded since then.
        """

    def snapshot(self, name: SubmissionId) -> Snapshot | None:
        """Return the stored copy of a submission's files, if there is one."""

    def save(self, posted: Posted) -> list[str]:
        """Save an edit, and return any warnings for the person."""


def apart(entries: Sequence[LabelEntry], reviewer: str) -> tuple[LabelEntry, list[LabelEntry]]:
    """Split a verdict's entries into (the reviewer's entry, other people's entries).

    The first is an empty entry if the reviewer has none.
    """
    by_person = {person_of(entry.reviewer): entry for entry in entries}
    return by_person.pop(person_of(reviewer), LabelEntry()), list(by_person.values())


def write_review_page(file: TextIO, data: Json) -> None:
    """Write the report with controls for labelling. The page fetches files from the server."""
    write_page(
        file,
        plain_block("data", data),
        extra_styles=[_ASSETS / "review.css"],
        extra_scripts=sorted(_ASSETS.glob("*.js")),
        has_server=True,
    )


def review_data(store: ReviewStore, results: Results) -> Json:
    """Return the report's data, with the queues, the labels and the progress of the review."""
    verdicts = list(results.scored.verdicts())
    review = {
        "identity": store.identity,
        "reviewer": store.reviewer,
        "revision": store.revision,
        "queues": {
            DOUBT_QUEUE: queues.most_doubtful_first(verdicts, results.scored.judges_standings()),
            RANDOM_QUEUE: queues.random_order(verdicts),
        },
        "hashes": [verdict.question or verdict.hash for verdict in verdicts],
        "labels": [_label(store, results, key) for key in results.labels.entries],
        "progress": _progress(store, results),
        "longest_note": MOST_NOTE_CHARACTERS,
    }
    return page_data(results) | {"review": review}


def _label_change(store: ReviewStore, results: Results, key: VerdictKey) -> Json:
    """Return what an open page needs to update a verdict whose label has changed."""
    (verdict,) = (v for v in results.scored.log[key.submission] if v.key == key)
    grounds = {"error": None, "note": ""} | grounds_of(verdict, results.summary.judge)
    return {
        "verdict": outcome_of(verdict) | grounds | {"people": people_on(results, key)},
        "label": _label(store, results, key),
    }


def save(store: ReviewStore, posted: Posted) -> Json:
    """Save an edit, and return the updated verdict, label and leaderboard, and any warnings.

    These are quick to compute. The page fetches slower figures, such as the progress, later.
    """
    with store.held():
        warnings = store.save(posted)
        with store.held() as results:
            change = _label_change(store, results, posted.key)
            return change | {"leaderboard": leaderboard(results), "warnings": warnings}


def changes_since(store: ReviewStore, revision: int) -> Json | None:
    """Return the label changes since `revision`, whichever page or program made them.

    None means that the page must fetch all of its data again.
    """
    with store.held() as results:
        if (keys := store.changed_since(revision)) is None:
            return None
        return {
            "revision": store.revision,
            "changes": [_label_change(store, results, key) for key in keys],
            "progress": _progress(store, results),
        }


def _label(store: ReviewStore, results: Results, key: VerdictKey) -> Json:
    """Return the reviewer's own label and note on a verdict."""
    own, _ = apart(results.labels.entries.get(key, ()), store.reviewer)
    label = own.label(key)
    is_stale = label is not None and label.is_stale(results.scored.judges_verdict(key))
    return {**key._asdict(), **vars(own), "stale": is_stale}


def _progress(store: ReviewStore, results: Results) -> list[Json]:
    """Return each agent's corrected score and progress, from the run's own labels only.

    Other people's labels count in the score, but not as progress, since each person labels the
    whole sample.
    """
    scored = results.scored
    corrections = corrected_scores(scored, scored.answers, all_random=False)
    given = results.labels.given
    own = [label for label in given if person_of(label.reviewer) == person_of(store.reviewer)]
    if len(own) < len(given):
        fresh = (x for x in own if not x.is_stale(scored.judges_verdict(x.key)))
        drawn = Counter(label.agent for label in fresh if label.queue == RANDOM_QUEUE)
        corrections = {a: found._replace(drawn=drawn[a]) for a, found in corrections.items()}
    return [
        row.model_dump(include={"agent", "score_min", "score_max"})
        | corrections[row.agent]._asdict()
        | {"shown": _figures(row, corrections[row.agent])}
        for row in scored.in_points.leaderboard
        if corrections[row.agent].needed
    ]


def _figures(row: AgentScore, found: Correction) -> Json:
    return {
        "score": page_span(row.score_min, row.score_max),
        "corrected": page_span(found.corrected, found.corrected),
        "interval": page_span(found.ci_low, found.ci_high),
    }


def _as_stored(note: str) -> str:
    return printable(with_plain_spaces(note.replace("\r\n", "\n")).strip())
