"""Rubrics for rows that have none of their own: a folder by scenario, or one file for all."""

from functools import cached_property
from pathlib import Path

from judge.config import Settings
from judge.core.errors import InputError
from judge.core.rubric import Rubric
from judge.loading.files import FileRules
from judge.loading.rubrics import RubricFolder, load_rubric, nearest_rubrics, shown


class RubricLookup:
    def __init__(self, run: Path, settings: Settings, rules: FileRules) -> None:
        self.path, self._rules = settings.rubrics or nearest_rubrics(run), rules
        self.named, self.used = settings.rubrics is not None, False

    def __str__(self) -> str:
        return str(self.path and shown(self.path))

    def of(self, scenario: str | None) -> Rubric:
        self.used = True
        found = self._loaded
        if isinstance(found, Rubric):
            return found
        if scenario is None:
            raise InputError(
                f"no rubric, and no scenario to look one up by in {self}. Add either, or give "
                "--rubrics one file for all rows"
            )
        # A file's name can't hold a slash, as `org/task` does.
        names = (scenario, scenario.replace("/", "__"), scenario.rpartition("/")[2])
        return found.load(next((name for name in names if name in found), scenario))

    @cached_property
    def _loaded(self) -> Rubric | RubricFolder:
        if self.path is None:
            raise InputError("it has no rubric. Give --rubrics a file, or a folder by scenario")
        if self.path.is_file():
            return load_rubric(self.path, self._rules)
        return RubricFolder(self.path, self._rules)
