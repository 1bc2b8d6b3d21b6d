"""Good and bad work to try a draft on. The judge is never told which is which."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from judge.api.items import to_submission
from judge.api.options import PathLike
from judge.core.errors import InputError
from judge.core.globs import is_plain_path
from judge.core.rubric import Criterion, Rubric
from judge.core.submission import Submission
from judge.core.text import file_name
from judge.engine.setup import Setup
from judge.grading.drafting.exactness import is_named
from judge.loading.files import is_secret
from judge.loading.transcripts import RESPONSE
from judge.loading.values import path_or_text
from judge.loading.workspaces import FileWorkspace

Work = PathLike | Mapping[str, str | bytes]
Works = Work | Iterable[Work] | None


@dataclass(frozen=True, kw_only=True)
class GivenExample:
    kind: Literal["good", "bad"]
    name: str
    output: Path | str | Mapping[str, str | bytes]

    def submission(self, rubric: Rubric, setup: Setup) -> Submission:
        item = {"output": self.output, "rubric": rubric, "agent": self.kind, "scenario": self.name}
        found = to_submission(item, None, setup.rules, setup.settings.base)
        if isinstance(self.output, Path) and (name := self.shown_as(rubric)):
            return replace(found, files=FileWorkspace(self.output.resolve(), name))
        return found

    def shown_as(self, rubric: Rubric) -> str | None:
        """Another name for a lone file. `bad.md` would tell the judge, and fail checks on names."""
        if not (isinstance(self.output, Path) and self.output.is_file()):
            return None
        name, ending = self.output.name, self.output.suffix
        if is_named(name, rubric.task) or is_secret(name):
            return None
        checked = {file for c in rubric.criteria if c.check for file in c.check.files}
        alike = [file for file in checked if is_plain_path(file) and Path(file).suffix == ending]
        return Path(alike[0]).name if len(alike) == 1 else Path(RESPONSE).stem + ending


def given_examples(good: Works, bad: Works, scenario: Rubric, setup: Setup) -> list[GivenExample]:
    """Raises for what is wrong with them, before the draft is paid for."""
    ours, theirs = _each("good", good), _each("bad", bad)
    if bool(ours) != bool(theirs):
        raise InputError("Criteria are tried on good work against bad. Give both --good and --bad.")
    for one in ours:
        if any(_is_same(one.output, other.output) for other in theirs):
            raise InputError(f"{one.name} is given as both good and bad. Keep one.")
    for one in (*ours, *theirs):
        one.submission(replace(scenario, criteria=(Criterion(name="any"),)), setup)
    return ours + theirs


def _each(kind: Literal["good", "bad"], given: Works) -> list[GivenExample]:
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
