"""Read Rewardkit's judge.toml. A setting that judge can't reproduce raises an error naming it."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from judge.core.errors import InputError
from judge.core.files import File
from judge.core.notices import Notice, not_read
from judge.core.rubric import Rubric
from judge.core.text import file_name, some_of
from judge.evidence.walk import FileRules, read_reference
from judge.evidence.workspaces import FileWorkspace
from judge.formats.json_syntax import describe
from judge.rubrics import harbor_tasks
from judge.rubrics.checklists import MAX_RUBRIC_BYTES, RubricError, read_text, to_rubric

MOST_POINTS = 20

_PASS_OR_FAIL = ("all-pass", "required-pass")
_IN_TESTS = f"/{harbor_tasks.TESTS}/"
# These choose the judge and how it is called, which here only the user's flags and config do.
_ABOUT_THE_JUDGE = (
    *("judge", "model", "version", "mode", "timeout", "reasoning_effort"),
    *("isolated", "cwd", "samples", "guard"),
)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True)


class _Judge(_Table):
    model_config = ConfigDict(extra="allow")

    files: tuple[str, ...] = ()
    reference: str = ""
    atif_trajectory: str = Field("", alias="atif-trajectory")
    weight: float = 1  # weighs rubrics against each other, so a single rubric ignores it


class _Criterion(_Table):
    description: str = Field(min_length=1)
    type: Literal["binary", "likert", "numeric", "rubric"] = "binary"
    name: str = ""
    id: str = ""
    weight: float = Field(1, ge=0)
    points: int = 5
    levels: tuple[str, ...] = ()
    min: float = 0
    max: float = 1
    files: tuple[str, ...] = ()
    negate: bool | None = None
    optional: bool | None = None
    annotations: dict[str, Any] = {}

    def annotated(self, key: str, word: str) -> bool:
        return word in str(self.annotations.get(key, "")).lower()

    @property
    def is_negated(self) -> bool:
        return self.annotated("type", "negative") if self.negate is None else self.negate

    @property
    def is_optional(self) -> bool:
        return self.annotated("importance", "optional") if self.optional is None else self.optional


class _Scoring(_Table):
    aggregation: str = "weighted-mean"
    threshold: float = 0.5


class _File(_Table):
    judge: _Judge = _Judge.model_construct()
    criterion: list[_Criterion]
    scoring: _Scoring = _Scoring()

    @property
    def aggregation(self) -> str:
        return self.scoring.aggregation.replace("_", "-")


def read_rewardkit(path: Path, rules: FileRules) -> Rubric:
    """Return the rubric in a judge.toml, with its reference, or raise a RubricError."""
    notices: list[Notice] = []
    found = _parsed(path, read_text(path, notices.append, MAX_RUBRIC_BYTES))
    if problems := list(_unmapped(found)):
        raise RubricError(path, problems)
    if chosen := list(found.judge.model_extra or ()):
        keys = ", ".join(f"`{key}`" for key in chosen)
        notices.append(not_read(f"in [judge], {keys}: not read, as --model chooses the judge"))
    is_pass_or_fail = found.aggregation in _PASS_OR_FAIL
    if is_pass_or_fail:
        text = f"`{found.aggregation}` ranks a whole run only with --metric pass_rate"
        notices.append(not_read(text))
    document = {
        "context": _where(found.judge.files),
        "checklist": [_as_item(criterion, found) for criterion in found.criterion],
    }
    return replace(
        to_rubric(document, path, notices),
        references=_reference(found.judge.reference, path, rules),
        metric="pass_rate" if is_pass_or_fail else None,
    )


def _parsed(path: Path, text: str) -> _File:
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RubricError(path, [f"not valid TOML: {error}"]) from None
    if "criterion" not in document:
        keys = some_of(list(document), 10) or "nothing"
        raise RubricError(
            path, [f"no [[criterion]], as Rewardkit's judge.toml has. It has: {keys}"]
        )
    try:
        return _File.model_validate(document)
    except ValidationError as error:
        raise RubricError(path, describe(error)) from None


def _unmapped(found: _File) -> Iterator[str]:
    """Yield a problem for each setting that affects Rewardkit's reward and that we can't apply."""
    if found.aggregation not in ("weighted-mean", *_PASS_OR_FAIL):
        yield (
            f"`aggregation = {found.scoring.aggregation!r}` has no counterpart here. Use "
            "weighted-mean, all-pass or required-pass"
        )
    if found.aggregation == "required-pass" and all(c.is_optional for c in found.criterion):
        yield "`required-pass` needs a criterion that is not optional. Remove one's `optional`"
    for key, value in (found.judge.model_extra or {}).items():
        if key not in _ABOUT_THE_JUDGE or (key, value) == ("guard", "penalize"):
            yield f"in [judge], `{key} = {value!r:.60}` has no counterpart here. Remove it"
    for file in (*found.judge.files, *(file for c in found.criterion for file in c.files)):
        if file.startswith(_IN_TESTS) and file != _IN_TESTS + harbor_tasks.INSTRUCTION:
            yield f"`files` names {file}, which is not the agent's work. Make it the `reference`"
    for number, criterion in enumerate(found.criterion, 1):
        which = f"criterion {number} ({criterion.name or criterion.description!r:.80})"
        if criterion.type == "numeric":
            yield f"{which}: `type = 'numeric'` has no counterpart here. Use likert or rubric"
        elif criterion.type != "binary" and criterion.is_negated:
            yield f"{which}: `negate` goes only with `type = 'binary'`. Word it the other way round"
        elif criterion.type == "likert" and not 2 <= criterion.points <= MOST_POINTS:
            yield f"{which}: `points` must be from 2 to {MOST_POINTS}"
        elif criterion.type == "rubric" and len(criterion.levels) < 2:
            yield f"{which}: `type = 'rubric'` needs at least two `levels`"


def _as_item(criterion: _Criterion, found: _File) -> dict[str, Any]:
    """Convert a Rewardkit criterion to an item of judge's own checklist format."""
    is_required = {
        "all-pass": True,
        "required-pass": not criterion.is_optional,
    }.get(found.aggregation, criterion.annotated("importance", "must"))
    # These are container paths, so only their file names are sure to match the output.
    names = [PurePosixPath(file).name for file in criterion.files or found.judge.files]
    item = {
        "name": criterion.name or criterion.id or criterion.description,
        "description": f"{criterion.description}\n{_where(criterion.files)}".strip(),
        "files": list(filter(None, names)),
        "levels": _levels(criterion),
        "needs": ["transcript"] if found.judge.atif_trajectory else [],
        "negate": criterion.is_negated,
        "required": is_required,
    }
    return {key: value for key, value in item.items() if value} | {"max_score": criterion.weight}


def _levels(criterion: _Criterion) -> list[str]:
    if criterion.type != "likert":
        return list(criterion.levels) if criterion.type == "rubric" else []
    top = criterion.points
    ends = {1: ", the lowest", top: ", the highest"}
    return [f"A rating of {n} out of {top}{ends.get(n, '')}" for n in range(1, top + 1)]


def _where(files: tuple[str, ...]) -> str:
    work = [file for file in files if not file.startswith(_IN_TESTS)]
    return f"The work to judge is in: {', '.join(work)}" if work else ""


def _reference(name: str, rubric: Path, rules: FileRules) -> tuple[File, ...]:
    """Read the reference file. `name` is a container path, where /tests is the task's tests/."""
    if not name:
        return ()
    folder = (harbor_tasks.tests_around(rubric.parent) or rubric.parent).resolve()
    file = (folder / name.removeprefix(_IN_TESTS)).resolve()
    if not (file.is_relative_to(folder) and file.is_file()):
        raise RubricError(rubric, [f"`reference`: {name} is no file in {folder}. Put it there"])
    try:
        return read_reference(FileWorkspace(file, file_name(file.name)), rules)
    except InputError as error:
        raise RubricError(rubric, [str(error)]) from None
