"""Check what callers pass to a `Judge`, and turn it into submissions."""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Required, TypedDict

from judge.core.errors import InputError
from judge.core.rubric import Rubric
from judge.core.submission import Submission, SubmissionId
from judge.evidence.walk import FileRules
from judge.formats import chats
from judge.formats.plain_data import plain
from judge.sources.bases import Setting, with_base
from judge.sources.in_memory import make_rubric, make_submission

Messages = Sequence[Mapping[str, Any]]
Output = str | bytes | os.PathLike[str] | Mapping[str, str | bytes] | Messages
RubricLike = Rubric | os.PathLike[str] | Mapping[str, Any] | Sequence[Any]


class Extras(TypedDict, total=False):
    """The optional arguments of `Judge.score`."""

    task: str | os.PathLike[str] | Messages | None
    reference: Output | None
    transcript: str | os.PathLike[str] | Messages | None
    base: str | os.PathLike[str] | Mapping[str, str | bytes] | None


class Item(Extras, total=False):
    """The arguments of one call to `Judge.score`, with optional names for the result's `id`.

    >>> import judge
    >>> item: judge.Item = {"output": "Paris.", "rubric": ["Names Paris"], "scenario": "capital"}
    >>> judge.Judge("openai").score_many([item])[0].id.scenario
    'capital'
    """

    output: Required[Output]
    rubric: Required[RubricLike]
    agent: str
    scenario: str
    trial: int


def load_rubric(rubric: RubricLike) -> Rubric:
    """Load a rubric from a file's path, or from data in any shape that a rubric file may have.

    >>> import judge
    >>> judge.load_rubric([{"criterion": "Names Paris", "points": 5}]).total
    5.0
    """
    return make_rubric(rubric, FileRules())


def to_submissions(items: Iterable[Item], rules: FileRules, base: Setting) -> list[Submission]:
    """Turn items into submissions, or raise one error that lists every bad item."""
    submissions, problems = [], []
    for number, item in enumerate(items, 1):
        try:
            submissions.append(to_submission(item, number, rules, base))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError.listing(problems)
    return submissions


def to_submission(item: Any, number: int | None, rules: FileRules, base: Setting) -> Submission:
    """Turn one item into a submission.

    `number` is the item's position among several, used as its default scenario name and in errors.
    `base` is used if the item has no base of its own.
    """
    try:
        _check_keys(item)
        scenario = str(item.get("scenario", number or 1))
        submission = make_submission(
            SubmissionId(str(item.get("agent", "agent")), scenario, int(item.get("trial", 1))),
            rules,
            output=_output(item["output"]),
            rubric=make_rubric(item["rubric"], rules),
            task=plain(item.get("task")),
            reference=plain(item.get("reference")),
            transcript=plain(item.get("transcript")),
        )
        return with_base(submission, _base(item.get("base"), base), item["output"], rules)
    except (InputError, ValueError) as error:
        raise InputError(f"item {number}: {error}" if number else str(error)) from None


def _check_keys(item: Any) -> None:
    if not isinstance(item, Mapping):
        raise InputError('expected a mapping, as in {"output": ..., "rubric": ...}')
    for key in item:
        if key not in Item.__annotations__:
            near = difflib.get_close_matches(str(key), Item.__annotations__, n=1)
            hint = f"Did you mean {near[0]!r}?" if near else "Remove it."
            raise InputError(f"{key!r} is none of {', '.join(Item.__annotations__)}. {hint}")
    for key in ("output", "rubric"):
        if item.get(key) is None:
            raise InputError(f"it has no {key}. Add one")


def _base(value: Any, default: Setting) -> Setting | Mapping[str, str | bytes]:
    if value is None:
        return default
    if isinstance(value, os.PathLike):
        return Path(value)
    if isinstance(value, str) and value:
        return value
    if not isinstance(value, Mapping):
        raise InputError("the base is no git ref, folder's Path, or mapping of names to text")
    for name, content in value.items():
        if not isinstance(name, str) or not isinstance(content, str | bytes):
            raise InputError(f"the base {name!r} is not a file's name with its text or bytes")
    return value


def _output(value: Any) -> Any:
    """Check an output's type, so that a list of outputs or a stray object is not graded as text."""
    output = plain(value)
    if isinstance(output, str | bytes | os.PathLike) or output == [] or chats.as_answer(output):
        return output
    if chats.as_chat(output):
        raise InputError("the output's messages hold none from the assistant. Add its answer")
    if isinstance(value, Mapping):
        return output
    raise InputError(
        f"the output is of the type {type(value).__name__}. Give text, a Path, chat messages, or "
        "a mapping of file names to their text. For several outputs, use score_many"
    )
