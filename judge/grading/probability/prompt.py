"""A probability judge's prompts. They are bare, since a small model is misled by anything else."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal
from weakref import WeakKeyDictionary

from judge.core.rubric import Criterion
from judge.core.text import one_line
from judge.grading.prepared import PreparedSubmission, PromptView
from judge.grading.prompt import Prompts, which_part
from judge.llm.calls import Prefix

Ask = Literal["met", "applies", "level", "reason"]

_WORK_LAST = ("input", "reference", "transcript", "output")
_BACKTICKS = re.compile("`{3,}")

_prefixes: WeakKeyDictionary[Prefix, Prefix] = WeakKeyDictionary()


def prefix_of(view: PromptView, prepared: PreparedSubmission) -> Prefix:
    """The files of a view, rendered once for all criteria."""
    if view.prefix not in _prefixes:
        text = _render_files(view, prepared) + "\n\n"
        _prefixes[view.prefix] = replace(view.prefix, system="", text=text)
    return _prefixes[view.prefix]


def question(
    prompts: Prompts,
    criterion: Criterion,
    ask: Ask,
    *,
    condition: str = "",
    levels: Sequence[Mapping[str, str]] = (),
    finding: str = "",
) -> str:
    return prompts.render(
        "probability-criterion",
        criterion={"name": criterion.name, "description": criterion.description},
        is_penalty=criterion.max_score < 0,
        ask=ask,
        condition=condition,
        levels=levels,
        finding=finding,
    )


def _render_files(view: PromptView, prepared: PreparedSubmission) -> str:
    excerpts = sorted(view.excerpts, key=lambda excerpt: _WORK_LAST.index(excerpt.file.role))
    files = [
        {
            "role": excerpt.file.role,
            "path": one_line(excerpt.file.path),
            "span": which_part(excerpt),
            "text": _fenced(excerpt.text),
        }
        for excerpt in excerpts
    ]
    is_change, task = prepared.contents.comparison is not None, prepared.rubric.task
    all_is_shown = view.stage == "whole" and len(view.listing) == len(excerpts)
    has_notes = any(excerpt.file.note for excerpt in excerpts if excerpt.file.role != "reference")
    needs_listing = is_change or has_notes or not all_is_shown
    return prepared.prompts.render(
        "probability-files",
        context=prepared.rubric.context,
        task=task and _fenced(task),
        listing=_fenced("\n".join(view.listing)) if needs_listing else "",
        files=files,
        is_change=is_change,
    )


def _fenced(text: str) -> str:
    """With more backticks than any row of them inside, so that the text can't close it."""
    fence = "`" * (1 + max(map(len, _BACKTICKS.findall(text)), default=2))
    return "\n".join([fence, text.removesuffix("\n"), fence])
