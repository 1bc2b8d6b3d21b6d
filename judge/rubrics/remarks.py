"""Tell the user what was ignored or guessed in a run's rubrics, before any call is sent."""

from collections import defaultdict

from judge.core.notices import Listener, Notice
from judge.core.rubric import Rubric
from judge.core.text import some_of

MOST_TOLD = 30


class RubricRemarks:
    """Collects the notices that came up in reading rubrics, and warns of each one once."""

    def __init__(self) -> None:
        self._scenarios: dict[Notice, set[str]] = defaultdict(set)
        self._told: set[Notice] = set()

    def add(self, scenario: str, rubric: Rubric) -> None:
        """Collect the notices of a scenario's rubric."""
        for notice in rubric.notices:
            if notice not in self._told:
                self._scenarios[notice].add(scenario)

    def tell(self, listener: Listener) -> None:
        """Warn of each notice that is new, the most widespread first."""
        found, self._scenarios = self._scenarios, defaultdict(set)
        self._told.update(found)
        notices = sorted(found, key=lambda notice: (-len(found[notice]), str(notice)))
        for notice in notices[:MOST_TOLD]:
            listener.warn(f"In the rubric of {some_of(sorted(found[notice]), 3)}: {notice}")
        if rest := notices[MOST_TOLD:]:
            listener.warn(f"{len(rest):,} more such; verdicts have them in `left_out`.")
