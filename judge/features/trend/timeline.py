"""Put runs in the order in which they were made, and find what changed in the judging."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

from judge.core.text import in_natural_order, plural, some_of
from judge.results.compare.sides import Edit, RubricEdit, changed_rubrics, changed_settings
from judge.results.run_results import Results
from judge.results.summary import RECOUNTED_SETTINGS, Summary

Order = Literal["created", "given"]


class NamedRun(NamedTuple):
    """A run's results, with its path as it was given and its short name."""

    given: str
    name: str
    results: Results


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A change in the judging since the run before, which may explain a change in the scores."""

    kind: Literal["judge", "prompts", "plugins", "settings", "rubric"]
    text: str


def in_order(runs: Sequence[NamedRun]) -> list[NamedRun]:
    """Sort runs oldest first. Undated runs come first, since early releases stored no date."""
    dated = [run for run in runs if run.results.summary.dates]
    undated = [run for run in runs if not run.results.summary.dates]
    return undated + sorted(dated, key=lambda run: run.results.summary.dates or ())


def about_order(given: Sequence[NamedRun], ordered: Sequence[NamedRun]) -> Iterator[str]:
    """Yield warnings about anything in the order of the runs that could surprise the user."""
    if len(given) < 2:
        return
    remedy = "To set the order yourself, list the oldest first and add --order given."
    if undated := [run.name for run in ordered if not run.results.summary.dates]:
        yield (
            f"No date is recorded for {some_of(undated)}, as in results from version 0.1. "
            f"Runs with no date are placed first, in the order given. {remedy}"
        )
    dated = [run for run in ordered if run.results.summary.dates]
    for before, run in pairwise(dated):
        if run.results.summary.created == before.results.summary.created:
            yield (
                f"{before.name} and {run.name} have the same date, as a copy of a run has. "
                f"The one that was scored last comes last. {remedy}"
            )
    names = [run.name for run in dated]
    as_given = [run.name for run in given if run.name in names]
    if names not in (as_given, sorted(names, key=in_natural_order)):
        yield (
            "The runs are in the order in which they were made or first scored, which is neither "
            f"the order given nor that of their names: {some_of(names, 12)}. {remedy}"
        )


def marks(
    now: Summary, then: Summary, scenarios: Collection[str], edits: Sequence[RubricEdit]
) -> Iterator[Mark]:
    """Yield what changed in the judge, prompts, settings and rubrics between two runs."""
    if now.judge != then.judge:
        yield Mark(kind="judge", text=f"The judge changed from {then.judge} to {now.judge}.")
    if now.hashes.prompts != then.hashes.prompts:
        yield Mark(kind="prompts", text="The judge's prompts changed.")
    if changed := now.hashes.other_plugins(then.hashes.plugins):
        yield Mark(kind="plugins", text=f"Plug-ins that changed: {some_of(changed)}.")
    for name, ours, theirs in changed_settings(now, then):
        text = f"The setting {name} changed from {theirs} to {ours}."
        if name in RECOUNTED_SETTINGS:
            text += " All runs are scored under its latest value."
        yield Mark(kind="settings", text=text)
    edited = {edit.scenario for edit in edits}
    if edited:
        counts = Counter(edit.kind for edit in edits)
        how = ", ".join(
            f"{plural(counts[kind], 'criterion', 'criteria')} {kind}"
            for kind in get_args(Edit)
            if counts[kind]
        )
        yield Mark(kind="rubric", text=f"The rubric changed for {some_of(sorted(edited))}: {how}.")
    if others := [s for s in changed_rubrics(now, then) if s in scenarios and s not in edited]:
        text = f"The rubric changed for {some_of(others)}, in its task, files or other details."
        yield Mark(kind="rubric", text=text)
