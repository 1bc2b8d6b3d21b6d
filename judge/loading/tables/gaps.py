"""Cells left blank to mean "as above", which is what merged cells come to."""

from collections.abc import Mapping

from judge.config import Column
from judge.core.errors import InputError
from judge.core.submission import Submission


class Gaps:
    """Rows of one scenario must all have a task, or none. The same goes for a reference."""

    def __init__(self, columns: Mapping[Column, str]) -> None:
        self._columns = columns
        self._first: dict[tuple[Column, object], tuple[bool, str]] = {}

    def check(self, submission: Submission, place: str) -> None:
        rubric, scenario = submission.rubric, submission.id.scenario
        if "reference" in self._columns:
            self._compare("reference", scenario, bool(rubric.references), place)
        if "task" in self._columns:
            # Scenarios that are named from the task would differ for the gap alone.
            criteria = hash(tuple(criterion.name for criterion in rubric.criteria))
            group = scenario if "scenario" in self._columns else criteria
            self._compare("task", group, bool(rubric.task or rubric.inputs), place)

    def _compare(self, column: Column, group: object, filled: bool, place: str) -> None:
        first_filled, first = self._first.setdefault((column, group), (filled, place))
        if filled != first_filled:
            blank, full = (first, place) if filled else (place, first)
            raise InputError(
                f"{self._columns[column]!r} is blank in {blank} but not in {full}, so they would "
                "be graded differently. Fill it in on every row, and unmerge any merged cells"
            )
