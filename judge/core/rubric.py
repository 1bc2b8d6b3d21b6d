"""Rubrics, criteria and checks: what a submission is judged against.

`judge.rubrics` reads them from files and data.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from judge.core.files import File
from judge.core.notices import Notice
from judge.core.paths import is_plain_path, matcher
from judge.core.text import digest

MAX_CRITERIA = 5_000

Strings = Annotated[
    tuple[str, ...],
    BeforeValidator(
        lambda value: (value,) if isinstance(value, str) else value,
        json_schema_input_type=str | list[str],
    ),
]
"""A list of strings. A single string is accepted as a list of one."""


def _valid_globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    if patterns:
        matcher(patterns)
    return patterns


Globs = Annotated[Strings, AfterValidator(_valid_globs)]
"""File patterns, written as in .gitignore."""

Need = Literal["transcript", "images"]
Needs = Annotated[
    tuple[Need, ...],
    BeforeValidator(
        lambda value: (value,) if isinstance(value, str) else value,
        json_schema_input_type=Need | list[Need],
    ),
    AfterValidator(lambda needs: tuple(sorted(set(needs)))),
]
"""The kinds of evidence without which a criterion can't be judged."""

Scope = Literal["added", "removed", "all"]
"""Which lines of a change a check reads."""

Reads = Literal["text", "text_in_context", "whole_files", "paths", "changes", "tool_calls"]
"""What a type of check looks at.

- `text`: the files' text. Of a change, the lines in its scope.
- `text_in_context`: the same, with the lines around them.
- `whole_files`: the text of whole files, even where only a part of one was changed.
- `paths`: which files are there.
- `changes`: what was done to each file.
- `tool_calls`: the calls in the agent's logs.
"""

BUILT_IN_KEYWORDS: Mapping[str, Any] = {
    "text": "",
    "pattern": "",
    "patterns": (),
    "headings": (),
    "name": "",
    "before": None,
    "how": (),
    "min": None,
    "max": None,
    "ignore_case": False,
}
"""The keywords of the built-in checks, each with the value that means "not given"."""

# Stored results hold hashes of checks as JSON, so this order must never change.
_KEY_ORDER = (
    *("type", "files", "text", "pattern", "patterns", "headings", "name", "before", "how"),
    *("in", "in_", "min", "max", "ignore_case", "negate"),
)


class Check(BaseModel):
    """A mechanical test that decides a criterion without a model.

    It also takes the keywords of its type, which are validated when the rubric is loaded or used.

    >>> import judge
    >>> check = judge.Check(type="contains", text="TODO", negate=True)
    >>> check.text, check.negate
    ('TODO', True)
    """

    model_config = ConfigDict(
        frozen=True, extra="allow", coerce_numbers_to_str=True, populate_by_name=True
    )

    type: str = Field(description="A built-in type, or one that a plug-in adds.")
    files: Globs = Field((), description="Globs. Default: the criterion's, else all output.")
    in_: Scope | None = Field(
        None, alias="in", description="Which lines of a change are read. Default: those added."
    )
    negate: bool = Field(False, description="Pass when the test does not hold.")

    _reads: Reads = "text"

    @property
    def keywords(self) -> Mapping[str, Any]:
        """Return the keyword arguments for the function that implements this type of check."""
        return self.model_extra or {}

    @property
    def reads(self) -> Reads:
        """Return what this type of check looks at. It is known only once the check is validated."""
        return self._reads

    def as_validated(self, type_name: str, keywords: Mapping[str, Any], reads: Reads) -> "Check":
        """Return a copy with the validated type name and keywords, and with `reads` set."""
        common = {"type": type_name, "files": self.files, "in": self.in_, "negate": self.negate}
        check = Check.model_validate({**common, **keywords})
        check._reads = reads
        return check

    def scope(self, criterion_files: tuple[str, ...]) -> Scope:
        """Return which lines of a change this check reads: `added`, `removed` or `all`."""
        if self.in_:
            return self.in_
        globs = self.files or criterion_files
        # A question about one named file is about that file, whether it was changed or not.
        if self.reads in ("paths", "whole_files") and globs and all(map(is_plain_path, globs)):
            return "all"
        return "added"

    @model_serializer(mode="wrap")
    def _in_fixed_order(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        data = serialize(self)
        keys = [key for key in _KEY_ORDER if key in data] + sorted(data.keys() - _KEY_ORDER)
        return {key: data[key] for key in keys}

    def __getattr__(self, name: str) -> Any:
        if name in BUILT_IN_KEYWORDS:
            return self.keywords.get(name, BUILT_IN_KEYWORDS[name])
        return super().__getattr__(name)  # type: ignore[misc]

    # pydantic's `__eq__` would find a validated check unequal to its original, and its `__hash__`
    # can't hash a list.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Check) and self.model_dump_json() == other.model_dump_json()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


def _allow_other_keys(schema: dict[str, Any]) -> None:
    del schema["additionalProperties"]


# Unknown keywords are refused, because an ignored one could hold a criterion's wording or mark it
# as a penalty. The JSON Schema still allows them, since a rubric file may have other keys, which
# the file's reader handles.
_WORDED = ConfigDict(
    frozen=True,
    extra="forbid",
    coerce_numbers_to_str=True,
    str_strip_whitespace=True,
    json_schema_extra=_allow_other_keys,
)


class Level(BaseModel):
    """One of the grades that a criterion can be given.

    >>> import judge
    >>> judge.Level(description="Right, but unclear", credit=0.4).credit
    0.4
    """

    model_config = _WORDED

    description: str = Field(min_length=1)
    credit: float = Field(ge=0, le=1, description="The share of the criterion's weight.")


@dataclass(frozen=True, kw_only=True, slots=True)
class Branch:
    """A group of criteria in a rubric tree. Its score is the weighted mean of its parts' scores.

    >>> import judge
    >>> style = {"name": "Style", "children": ["Is short", "Is kind"]}
    >>> rubric = judge.load_rubric([style, "Is right"])
    >>> [(branch.name, branch.points) for branch in rubric.criteria[0].branches]
    [('Style', 50.0)]
    """

    name: str
    description: str
    points: float
    """The branch's share of the tree's 100 points."""
    can_be_earned: Annotated[bool, Field(exclude_if=bool)] = True
    """False if the branch has points but all its children weigh 0, so that it always scores 0."""

    @property
    def words(self) -> str:
        """Return "name: description", without the name if it is an id or is redundant."""
        is_id = " " not in self.name and any(map(str.isdigit, self.name))
        if is_id or self.name in self.description:
            return self.description
        if self.description and self.name.startswith(self.description):  # a name that was numbered
            return self.description
        return f"{self.name}: {self.description}".removesuffix(": ")


class Criterion(BaseModel):
    """One thing that must be true of the work.

    >>> import judge
    >>> judge.Criterion(name="Leaks a password", max_score=-10).max_score
    -10.0
    """

    model_config = _WORDED

    name: str = Field(min_length=1, description="Identifies the criterion within its rubric.")
    description: str = Field("", description="What must be true of the work.")
    max_score: float = Field(
        1.0, allow_inf_nan=False, ge=-1e9, le=1e9, description="The weight; negative is a penalty."
    )
    category: str = Field("", description="Groups criteria in comparisons.")
    files: Globs = Field((), description="Globs of files to read first in a large submission.")
    check: Check | None = None
    tags: Strings = Field((), description="Each a word, or `name:value`; see `compare --by`.")
    levels: tuple[Level, ...] = Field((), max_length=20, description="The judge picks one.")
    rests_on: Literal["presence", "absence"] | None = Field(
        None, description="Whether it is met by something in the work, or by the lack of something."
    )
    needs: Needs = Field((), description="What it can't be judged without.")
    applies_if: str = Field("", description="The condition under which it applies.")
    required: bool = Field(False, description="A submission passes only if this one is met.")
    negate: bool = Field(False, description="It earns its points when the statement is not met.")
    branches: SkipJsonSchema[tuple[Branch, ...]] = ()
    """In a tree, the branches above it, from the top down. `max_score` is its share of 100."""

    @property
    def is_fault(self) -> bool:
        """Whether meeting the criterion counts against the work: it is a penalty or is negated."""
        return self.negate or self.max_score < 0

    @model_validator(mode="after")
    def _validate_negate(self) -> Self:
        if self.negate and self.max_score < 0 and not self.check:
            raise ValueError("`negate` and a negative weight both turn it round. Keep one")
        if self.negate and self.check and self.check.negate:
            raise ValueError("`negate` is both in the check and beside it. Keep the one in it")
        if self.negate and self.levels:
            raise ValueError("`negate` would turn the credits of `levels` round. Keep one")
        return self

    @model_validator(mode="after")
    def _validate_levels(self) -> Self:
        if self.levels and self.check:
            raise ValueError("a check only passes or fails. Keep either `check` or `levels`")
        if self.levels and len({level.credit for level in self.levels}) < 2:
            raise ValueError("`levels` needs at least two, with different credits")
        return self


@dataclass(frozen=True, kw_only=True)
class Rubric:
    """Criteria, with what the agent was asked and given. `judge.load_rubric` makes one from data.

    >>> import judge
    >>> criteria = (judge.Criterion(name="Names Paris", max_score=2),)
    >>> judge.Rubric(criteria=criteria, task="What is the capital of France?").total
    2.0
    """

    criteria: tuple[Criterion, ...]
    context: str = ""
    task: str = ""
    inputs: tuple[File, ...] = ()
    inputs_folder: Path | None = None
    references: tuple[File, ...] = ()
    declared_total: float | None = None
    metric: Literal["pass_rate"] | None = None
    """The metric that the rubric's original tool uses, if not the score. A setting overrides it."""
    notices: tuple[Notice, ...] = ()
    """Notices of what was skipped or guessed in reading the rubric. The judge does not see them."""

    @property
    def total(self) -> float:
        """Return the sum of the positive weights."""
        return sum(criterion.max_score for criterion in self.criteria if criterion.max_score > 0)

    @cached_property
    def marks_required(self) -> bool:
        """Return whether any criterion is marked as required. If none is, all count as required."""
        return any(criterion.required for criterion in self.criteria)

    @cached_property
    def digest(self) -> str:
        """Return a hash of the rubric. Changes to its tags do not affect it."""
        return digest(
            self.context,
            self.task,
            *(c.model_dump_json(exclude_defaults=True, exclude={"tags"}) for c in self.criteria),
            *(file.digest for file in (*self.inputs, *self.references)),
        )
