"""Good and bad work to try a draft on. The judge is never told which is which."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from judge.api.items import to_submission
from judge.api.options import PathLike
from judge.core.errors import InputError
from judge.core.paths import is_plain_path
from judge.core.rubric import Criterion, Rubric
from judge.core.submission import Submission
from judge.core.text import file_name
from judge.core.verdict import Verdict
from judge.engine.setup import Setup
from judge.evidence.key_files import is_secret
from judge.evidence.transcripts import RESPONSE
from judge.evidence.workspaces import FileWorkspace
from judge.features.draft.drafted import Example, Separation, SeparationOutcome
from judge.features.draft.repair import is_named
from judge.results.compare.by_criterion import success
from judge.results.intervals import mean
from judge.sources.in_memory import path_or_text

Work = PathLike | Mapping[str, str | bytes]
Works = Work | Iterable[Work] | None


@dataclass(frozen=True, kw_only=True)
class GivenExample:
    """One piece of good or bad work, as the user gave it."""

    kind: Literal["good", "bad"]
    name: str
    output: Path | str | Mapping[str, str | bytes]

    def submission(self, rubric: Rubric, setup: Setup) -> Submission:
        """Return the example as a submission to be judged against `rubric`."""
        item = {"output": self.output, "rubric": rubric, "agent": self.kind, "scenario": self.name}
        found = to_submission(item, None, setup.rules, setup.settings.base)
        if isinstance(self.output, Path) and (name := self.shown_as(rubric)):
            return replace(found, files=FileWorkspace(self.output.resolve(), name))
        return found

    def shown_as(self, rubric: Rubric) -> str | None:
        """Return the file name that the judge sees for a one-file example, or None for its own.

        A name such as `bad.md` would give the answer away, and would fail checks on file names.
        """
        if not (isinstance(self.output, Path) and self.output.is_file()):
            return None
        name, ending = self.output.name, self.output.suffix
        if is_named(name, rubric.task) or is_secret(name):
            return None
        checked = {file for c in rubric.criteria if c.check for file in c.check.files}
        alike = [file for file in checked if is_plain_path(file) and Path(file).suffix == ending]
        return Path(alike[0]).name if len(alike) == 1 else Path(RESPONSE).stem + ending


def given_examples(good: Works, bad: Works, scenario: Rubric, setup: Setup) -> list[GivenExample]:
    """Read and validate the examples, so that an invalid one is found before any paid call."""
    good_examples, bad_examples = _examples_of("good", good), _examples_of("bad", bad)
    if bool(good_examples) != bool(bad_examples):
        raise InputError("Criteria are tried on good work against bad. Give both --good and --bad.")
    for one in good_examples:
        if any(_is_same(one.output, other.output) for other in bad_examples):
            raise InputError(f"{one.name} is given as both good and bad. Keep one.")
    for one in (*good_examples, *bad_examples):
        one.submission(replace(scenario, criteria=(Criterion(name="any"),)), setup)
    return good_examples + bad_examples


def _examples_of(kind: Literal["good", "bad"], given: Works) -> list[GivenExample]:
    works = [given] if isinstance(given, str | os.PathLike | Mapping) else list(given or ())
    found = []
    for number, work in enumerate(works, 1):
        output = work if isinstance(work, Mapping) else path_or_text(work)
        name = file_name(str(output)) if isinstance(output, Path) else f"example {number}"
        found.append(GivenExample(kind=kind, name=name, output=output))
    return found


def _is_same(first: object, second: object) -> bool:
    if isinstance(first, Path) and isinstance(second, Path):
        return first.samefile(second)
    return first == second


def separation(examples: Sequence[Example]) -> tuple[Separation, ...]:
    """Say for each criterion whether it tells the good examples from the bad ones."""
    good, bad = (
        zip(*(one.graded.verdicts for one in examples if one.kind == kind), strict=True)
        for kind in ("good", "bad")
    )
    return tuple(
        Separation(
            criterion=on_good[0].criterion,
            outcome=_outcome(on_good, on_bad),
            good=list(map(_success, on_good)),
            bad=list(map(_success, on_bad)),
        )
        for on_good, on_bad in zip(good, bad, strict=True)
    )


def _success(verdict: Verdict) -> float | None:
    return None if verdict.status == "not_applicable" else success([verdict])


def _outcome(on_good: Sequence[Verdict], on_bad: Sequence[Verdict]) -> SeparationOutcome:
    """Say how well one criterion separates the good examples from the bad.

    Bad examples have different faults, so it is enough for the criterion to catch one of them.
    """
    good, bad = (
        [share for share in map(_success, verdicts) if share is not None]
        for verdicts in (on_good, on_bad)
    )
    if not (good and bad) or any(verdict.unresolved for verdict in on_good):
        return "unknown"
    if min(good) > min(bad):
        return "separates"
    if any(verdict.unresolved for verdict in on_bad):
        return "unknown"
    if mean(good) < mean(bad):
        return "reversed"
    if {*good, *bad} == {1}:
        return "all_pass"
    return "all_fail" if {*good, *bad} == {0} else "mixed"
