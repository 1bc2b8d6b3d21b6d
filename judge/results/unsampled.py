"""Define unsampled.json, which names the verdicts that a sample left out of its run.

Results are read without access to their run. This file makes it possible to tell a label on
unsampled work from a label that matches nothing in the run.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from pydantic import BaseModel

from judge.core.submission import SubmissionId


class _Group(BaseModel, defer_build=True):
    """Submissions that have the same criteria."""

    criteria: tuple[str, ...]
    submissions: list[SubmissionId]


class Unsampled(BaseModel, defer_build=True):
    """The work that a sample was drawn from and does not hold."""

    agents: list[str] = []
    scenarios: list[str] = []
    """With `agents`, what the user chose to draw from. Nothing is known of the run beyond that."""
    groups: list[_Group] = []

    @classmethod
    def of(
        cls,
        criteria: Mapping[SubmissionId, tuple[str, ...]],
        agents: Collection[str],
        scenarios: Collection[str],
    ) -> "Unsampled":
        """Make the record from the names of each submission's criteria."""
        alike = defaultdict(list)
        for name in sorted(criteria):
            alike[criteria[name]].append(name)
        groups = [_Group(criteria=own, submissions=names) for own, names in alike.items()]
        return cls(agents=sorted(agents), scenarios=sorted(scenarios), groups=groups)

    @classmethod
    def read(cls, data: bytes) -> "Unsampled":
        """Parse the file. No score depends on it, so a damaged one counts as empty."""
        try:
            return cls.model_validate_json(data)
        except ValueError:
            return cls()

    def criteria(self) -> Iterator[tuple[SubmissionId, tuple[str, ...]]]:
        """Yield each submission with the names of its criteria."""
        return ((name, group.criteria) for group in self.groups for name in group.submissions)
