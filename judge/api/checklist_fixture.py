"""The object that the pytest fixture `checklist` gives to a test."""

from pathlib import Path
from typing import Unpack

from judge.api.graded import Graded
from judge.api.items import Extras, Output, RubricLike
from judge.api.scorer import Judge
from judge.config import load_settings, nearest_config
from judge.core.errors import InputError
from judge.core.text import plural
from judge.rubrics.scenarios import short_path


class ChecklistFixture:
    """Scores a test file's outputs with the replies that are recorded beside that file."""

    def __init__(self, test_file: Path, *, record: bool, spent: float) -> None:
        """Open the replay. `spent` is what earlier files used of the session's `max_cost`."""
        self.replay = test_file.with_suffix(".replay.jsonl")
        config = nearest_config(test_file)
        cap = load_settings(None, config, {}).max_cost
        self.judge = Judge(
            config=config,
            replay=self.replay,
            record=record,
            offline=not record,
            # The cache is off unless recording, or a test could pass here on replies that other
            # machines lack.
            cache=record,
            max_cost=None if cap is None else max(0, cap - spent),
        )

    def check(
        self, output: Output, rubric: RubricLike, *, at_least: float = 100, **extras: Unpack[Extras]
    ) -> Graded:
        """Score the output, and fail the test unless its lowest possible score reaches `at_least`.

        Scores run from 0 to 100.
        """
        __tracebackhide__ = True
        if 0 < at_least < 1 or not 0 <= at_least <= 100:
            raise InputError(f"at_least={at_least}: scores run from 0 to 100.")
        graded = self.judge.score(output, rubric, **extras)
        if absent := sum(verdict.error_kind == "not_recorded" for verdict in graded.verdicts):
            raise AssertionError(
                f"{short_path(self.replay)} has no reply from {self.judge.name} for "
                f"{plural(absent, 'criterion', 'criteria')} on this output. "
                "Run pytest with --judge-record, and commit that file."
            )
        if graded.errors:
            raise AssertionError(f"The judge failed to give a verdict.\n{graded.explain()}")
        if graded.score_min is None or graded.score_min < at_least:
            raise AssertionError(f"The output needs at least {at_least:g}.\n{graded.explain()}")
        return graded
