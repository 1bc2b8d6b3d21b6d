"""Measure the judge against people's labels, and correct the leaderboard."""

from collections import defaultdict
from collections.abc import Sequence

from judge.analysis import agreement, tables
from judge.analysis.correction import FEWEST_LABELS, correct
from judge.core.labels import RANDOM_QUEUE, judges_own
from judge.core.text import digest, plural, some_of
from judge.core.verdict import CREDIT, Verdict
from judge.store.calibration import CalibratedAgent, Calibration, Dispute
from judge.store.labels import Matched

MOST_DISPUTES = 10


def calibrate(
    verdicts: Sequence[Verdict], matched: Matched, own_labels: Matched, *, all_random: bool
) -> Calibration:
    """`matched` are the labels to measure with, and `own_labels` those saved with the run."""
    own = {verdict.key: judges_own(verdict) for verdict in verdicts}
    fresh = [label for label in matched.labels if not label.is_stale(own[label.key])]
    answered = [label for label in fresh if label.verdict != "cannot_assess"]
    labelled = [(own[x.key], x.verdict) for x in answered if not own[x.key].unresolved]
    # Labels picked for being doubtful say nothing about the judge's errors elsewhere.
    sample = {x.key: x.verdict for x in answered if all_random or x.queue == RANDOM_QUEUE}

    by_agent = defaultdict(list)
    for verdict in own.values():
        by_agent[verdict.agent].append(verdict)
    agents = []
    for row in tables.records(
        tables.by_agent(tables.by_scenario(tables.by_submission(own.values())))
    ):
        name = row["agent"]
        gaps = [
            (verdict.credit or 0) - CREDIT[answer]
            for verdict, answer in labelled
            if verdict.agent == name and verdict.status == "scored" and answer in CREDIT
        ]
        corrected, low, high = correct(by_agent[name], sample) or (None, None, None)
        agents.append(
            CalibratedAgent(
                **{column: row[column] for column in ("agent", "score", "score_min", "score_max")},
                corrected=corrected,
                ci_low=low,
                ci_high=high,
                labels=sum(verdict.agent == name for verdict, _ in labelled),
                random_labels=sum(key[0] == name for key in sample),
                false_passes=sum(gap > 0 for gap in gaps),
                false_fails=sum(gap < 0 for gap in gaps),
            )
        )

    table = agreement.confusion(labelled)
    kappa_low, kappa_high = agreement.kappa_interval(labelled) or (None, None)
    used = [n for n in range(len(table)) if table[n].any() or table[:, n].any() or n in (0, 2)]
    return Calibration(
        labels=len(labelled),
        accuracy=table.trace() / len(labelled) if labelled else None,
        kappa=agreement.kappa(table),
        kappa_low=kappa_low,
        kappa_high=kappa_high,
        confusion={
            agreement.CLASSES[row]: {agreement.CLASSES[n]: int(table[row, n]) for n in used}
            for row in used
        },
        agents=agents,
        disputes=[
            Dispute(scenario=scenario, criterion=criterion, disagreements=wrong, labels=count)
            for scenario, criterion, wrong, count in agreement.disputes(labelled)[:MOST_DISPUTES]
        ],
        unresolved=len(fresh) - len(labelled),
        stale=len(matched.labels) - len(fresh),
        unmatched=matched.unmatched,
        notes=_notes(agents, len(answered) - len(sample)),
        verdicts_hash=verdicts_hash(verdicts, own_labels),
    )


def verdicts_hash(verdicts: Sequence[Verdict], own_labels: Matched) -> str:
    """Changes whenever a calibration made earlier no longer holds."""
    parts = (f"{v.key}{v.hash}{v.max_score}{v.status}{v.credit}" for v in map(judges_own, verdicts))
    labels = (f"{label.key}{label.verdict}{label.queue}" for label in own_labels.labels)
    return digest("".join(parts), "".join(labels))[:16]


def _notes(agents: list[CalibratedAgent], not_random: int) -> list[str]:
    notes = []
    if short := [f"{a.agent} ({a.random_labels})" for a in agents if a.corrected is None]:
        notes.append(
            f"Too few randomly sampled labels to correct the score of {some_of(short)}: each agent "
            f"needs {FEWEST_LABELS}. Use the random queue of `judge review`, or --random-sample "
            "if your labels were drawn at random."
        )
    if not_random:
        notes.append(
            f"{plural(not_random, 'label')} not known to be drawn at random count towards "
            "agreement only, and may make the judge look better or worse than it is."
        )
    return notes
