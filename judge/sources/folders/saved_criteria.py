"""Find the criteria that were saved with the submissions, as skill-creator does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from judge.core.notices import Notice, not_read
from judge.core.rubric import Rubric
from judge.formats.decoding import with_plain_spaces
from judge.formats.json_syntax import plain_key
from judge.rubrics.checklists import read_document, to_rubric
from judge.rubrics.keys import (
    CONDITIONS,
    DESCRIPTION,
    DETAILS,
    EITHER,
    EXPECTED,
    NAME,
    SET_ASIDE,
    Keys,
)
from judge.rubrics.other_text import with_grade_set_aside
from judge.sources.folders.layouts import SubmissionPlace

# Only these keys are read from a saved criterion, since any other may hold its earlier grade.
_WORDING = (*NAME, *DESCRIPTION, *EITHER)
_SETTINGS = (*DETAILS, *EXPECTED, "weight", "max_score", "points", "category", *CONDITIONS)
_ABOUT_THE_EVAL = ("prompt", "name", "eval_name", "skill_name", "expected_output")
_LEVELS_UP_TO_SKILL = 3


@dataclass(frozen=True)
class SavedRubric:
    """The parsed contents of a file that might be a rubric."""

    path: Path
    data: dict[str, Any]
    notices: list[Notice]


class SavedCriteria:
    """Looks up the saved criteria of the submissions in one run."""

    def __init__(self, run: Path) -> None:
        self._run = run

    def find(self, submission: SubmissionPlace) -> tuple[Rubric, str] | None:
        """Return the submission's rubric and the kind of file that held it, or None.

        The kinds of file are tried in order, and the first that has any criteria is used.
        """
        metadata = _opened(self._metadata_files(submission))
        gradings = _opened(self._beside(submission, "grading.json"))
        records = metadata + _opened(self._beside(submission, "config.json")) + gradings
        prompt = next((str(one.data["prompt"]) for one in records if one.data.get("prompt")), "")
        for kind, sources in (
            ("eval_metadata.json", metadata),
            ("earlier grading files", gradings),
            ("evals.json", self._evals_asking(prompt)),
        ):
            for saved in sources:
                if rubric := _rubric(saved, graded=sources is gradings):
                    return replace(rubric, task=with_plain_spaces(prompt)), kind
        return None

    def _metadata_files(self, submission: SubmissionPlace) -> Iterator[Path]:
        yield from self._beside(submission, "eval_metadata.json")
        for folder in submission.path.parents:
            if not folder.is_relative_to(self._run):
                return
            yield folder / "eval_metadata.json"

    def _beside(self, submission: SubmissionPlace, ending: str) -> Iterator[Path]:
        """Yield the submission's metadata files whose names end in `ending`, outside its output."""
        place = submission.path
        if submission.outputs_only:
            yield from _ending_in(place, ending)
            return
        agent, scenario, trial = submission.id
        own_folder = {agent, scenario} <= {*place.parent.relative_to(self._run).parts} or all(
            name not in place.name for name in (agent, scenario)
        )
        words = set(_words(place.stem))
        needed = words & {*_words(agent), *_words(scenario), str(trial)}
        for path in _ending_in(place.parent, ending):
            theirs = set(_words(path.name.removesuffix(ending)))
            if (own_folder and not theirs) or (theirs and needed <= theirs <= words):
                yield path

    def _evals_asking(self, prompt: str) -> Iterator[SavedRubric]:
        """Yield the entries of evals.json that have this prompt.

        Authors rewrite that file between iterations, so an entry's id is no safe match.
        """
        if not prompt:
            return
        for saved in self._evals:
            entries = saved.data.get("evals")
            for entry in entries if isinstance(entries, list) else []:
                if isinstance(entry, dict) and str(entry.get("prompt")).split() == prompt.split():
                    yield replace(saved, data=entry)

    @cached_property
    def _evals(self) -> list[SavedRubric]:
        run = self._run.resolve()
        for folder in [run, *run.parents[:_LEVELS_UP_TO_SKILL]]:
            patterns = ["evals.json", "evals/evals.json"]
            if folder != run:
                patterns.append("*/evals/evals.json")
            if found := _opened(p for pattern in patterns for p in sorted(folder.glob(pattern))):
                return found
        return []


def _ending_in(folder: Path, ending: str) -> list[Path]:
    return [*folder.glob(ending), *sorted(folder.glob(f"*[-_. ]{ending}"))]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name)


def _opened(paths: Iterator[Path]) -> list[SavedRubric]:
    opened = []
    for path in paths:
        if path.is_file() and not path.is_symlink():
            notices: list[Notice] = []
            data = read_document(path, notices.append)
            data = data if isinstance(data, dict) else {"expectations": data}
            opened.append(SavedRubric(path, {plain_key(k): v for k, v in data.items()}, notices))
    return opened


def _rubric(saved: SavedRubric, *, graded: bool) -> Rubric | None:
    key = "assertions" if saved.data.get("assertions") else "expectations"
    items = saved.data.get(key)
    if not items or (graded and not isinstance(items, list)):
        return None
    if isinstance(items, list):
        items = [with_grade_set_aside(item) for item in items]
    if graded:  # the rest of a grading file is about the earlier grade
        items = [_marked_as_graded(item) for item in items]
        return to_rubric({key: items}, saved.path, saved.notices, only=_WORDING)
    others = {name: value for name, value in saved.data.items() if value != items}
    files = Keys({"files": others.pop("files", [])})
    notices = [*saved.notices, *map(not_read, files.unread("the key {}"))]
    for name in _ABOUT_THE_EVAL:
        others.pop(name, None)
    if "checklist" in others:  # it is a second list, like any other
        others["other_checklist"] = others["checklist"]
    return to_rubric(others | {"checklist": items}, saved.path, notices, only=_WORDING + _SETTINGS)


def _marked_as_graded(item: Any) -> Any:
    """Mark an item as already graded, so that its grade is not reported as an unknown key."""
    if not isinstance(item, dict):
        return item
    return item | {SET_ASIDE: {"passed": True} | item.get(SET_ASIDE, {})}
