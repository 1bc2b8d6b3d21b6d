"""Who judges a run: one model, or a panel, with or without a stronger one behind it."""

from collections.abc import Mapping
from dataclasses import dataclass

from judge.config import Panelist, Settings
from judge.core.errors import InputError
from judge.grading.asking import ModelGrader
from judge.grading.case import Grader
from judge.grading.parse import ReplyFormat
from judge.grading.votes import EscalatingGrader, VotingGrader
from judge.llm.client import Client
from judge.llm.models import Model, resolve


@dataclass(frozen=True, kw_only=True)
class Judges:
    panel: tuple[Model, ...]
    votes: int
    stronger: Model | None

    @classmethod
    def chosen_in(cls, settings: Settings) -> "Judges":
        own = Panelist(
            model=settings.model, base_url=settings.base_url, api_key_env=settings.api_key_env
        )
        members = [_on_server_of(own, member) for member in settings.panel] or [own]
        panel = tuple(resolve(member, settings) for member in members)
        if len({model.identity for model in panel}) < len(panel):
            raise InputError("The panel names a judge twice. To ask one again, set `votes`.")
        stronger = settings.escalate and resolve(_on_server_of(own, settings.escalate), settings)
        if stronger and stronger.identity in {model.identity for model in panel}:
            raise InputError(f"{stronger} would only repeat itself. Escalate to another judge.")
        return cls(panel=panel, votes=settings.votes, stronger=stronger or None)

    @property
    def models(self) -> tuple[Model, ...]:
        return (*self.panel, self.stronger) if self.stronger else self.panel

    @property
    def name(self) -> str:
        """Results under different names are never mixed."""
        name = " + ".join(f"{m} ({m.effort} effort)" if m.effort else str(m) for m in self.panel)
        name += f", {self.votes} votes" * (self.votes > 1)
        return f"{name}, escalating to {self.stronger}" if self.stronger else name

    def api_keys(self) -> dict[Model, str]:
        """All at once, so that a missing one is found before any spending."""
        return {model: model.api_key() for model in self.models}

    def grader(self, clients: Mapping[Model, Client], settings: Settings) -> Grader:
        reply_format = ReplyFormat(partial=settings.partial, group=settings.group)

        def asking(model: Model, vote: int) -> Grader:
            return ModelGrader(
                client=clients[model],
                format=reply_format,
                vote=vote,
                grouped=settings.group > 1,
                max_reads=settings.max_reads,
            )

        voters = [asking(model, vote + 1) for vote in range(self.votes) for model in self.panel]
        grader = VotingGrader(voters=voters, partial=settings.partial) if voters[1:] else voters[0]
        if self.stronger:
            return EscalatingGrader(first=grader, stronger=asking(self.stronger, 1))
        return grader


def _on_server_of(own: Panelist, other: Panelist) -> Panelist:
    """--base-url serves a further judge too, unless it belongs to another provider."""
    ours, theirs = (judge.model.partition(":")[0] for judge in (own, other))
    if (
        other.base_url
        or theirs == "local"
        or (ours != "local" and theirs not in (ours, "compatible"))
    ):
        return other
    key = other.api_key_env or own.api_key_env
    return Panelist(model=other.model, base_url=own.base_url, api_key_env=key)
