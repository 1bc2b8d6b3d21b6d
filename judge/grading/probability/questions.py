"""The calls of a probability judge, about one criterion."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any, TypeVar

from judge.core.rubric import Criterion, Level
from judge.core.text import well_formed
from judge.grading.asker import failure, replay_subject
from judge.grading.parse import one_object
from judge.grading.prepared import PreparedSubmission, PromptView
from judge.grading.probability.prompt import Ask, prefix_of, question
from judge.grading.proof import Attempt
from judge.llm.calls import Fault, Reply, Request, Schema
from judge.llm.client import Client, InvalidReplyError
from judge.llm.one_token import log_probabilities
from judge.llm.replay import BY_PROBABILITY

T = TypeVar("T")

_YES_OR_NO = ("yes", "no")
_NO_SCHEMA = Schema(portable={}, bounded={})
# One sentence, and about the work: else a small model restates the criterion, at length.
_ONE_SENTENCE = r'^The (response|transcript) ([^.\n"]|\.[a-zA-Z0-9]){5,220}\.$'


def _explanation(**limits: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"explanation": {"type": "string", **limits}},
        "required": ["explanation"],
        "additionalProperties": False,
    }


_REASON = Schema(portable=_explanation(), bounded=_explanation(pattern=_ONE_SENTENCE))


@dataclass(frozen=True, kw_only=True)
class Questions:
    """Each gives its answer, or the failed Attempt that says why there is none."""

    client: Client
    prepared: PreparedSubmission
    criterion: Criterion
    speculative: bool

    async def log_odds(self, view: PromptView) -> float | Attempt:
        """That the criterion is met; for a penalty, that the work has the fault."""
        return await self._yes_over_no(view, "met")

    async def log_odds_of(self, view: PromptView, condition: str) -> float | Attempt:
        return await self._yes_over_no(view, "applies", condition=condition)

    async def levels(self, view: PromptView) -> list[tuple[Level, float]] | Attempt:
        """From the lowest, each with its probability."""
        levels = sorted(self.criterion.levels, key=lambda level: level.credit)
        by_letter = dict(zip(ascii_lowercase, levels, strict=False))
        shown = [{"label": x.upper(), "description": by_letter[x].description} for x in by_letter]
        logs = await self._choose(self._request(view, "level", tuple(by_letter), levels=shown))
        if isinstance(logs, Attempt):
            return logs
        total = sum(map(math.exp, logs.values()))
        return [(level, math.exp(logs[letter]) / total) for letter, level in by_letter.items()]

    async def reason(self, view: PromptView, finding: str, *, send: bool) -> str | Attempt | None:
        request = self._request(view, "reason", (), finding=finding)
        if send:
            return await self._ask(request, _parse_reason)
        known = self.client.recall(request, _parse_reason)
        return known if isinstance(known, str) else None

    async def _yes_over_no(self, view: PromptView, ask: Ask, **values: Any) -> float | Attempt:
        logs = await self._choose(self._request(view, ask, _YES_OR_NO, **values))
        return logs if isinstance(logs, Attempt) else round(logs["yes"] - logs["no"], 4)

    async def _choose(self, request: Request) -> Mapping[str, float] | Attempt:
        def parse(text: str) -> Mapping[str, float]:
            if (logs := log_probabilities(text, request.choices)) is None:
                raise InvalidReplyError("it holds no log-probabilities")
            return logs

        return await self._ask(request, parse)

    async def _ask(self, request: Request, parse: Callable[[str], T]) -> T | Attempt:
        async with self.prepared.memory.for_images(request.prefix):
            answer = await self.client.ask(request, parse)
        if not isinstance(answer, Reply):
            return answer
        too_long = request if answer.fault is Fault.TOO_LONG else None
        return Attempt(failure(answer, str(self.client.model)), too_long=too_long)

    def _request(
        self, view: PromptView, ask: Ask, choices: tuple[str, ...], **values: Any
    ) -> Request:
        fault = " of a fault" if self.criterion.max_score < 0 else ""
        about = f"{BY_PROBABILITY}{ask}{fault} {values.get('finding', '')}".strip()
        return Request(
            prefix=prefix_of(view, self.prepared),
            question=question(self.prepared.prompts, self.criterion, ask, **values),
            schema=_NO_SCHEMA if choices else _REASON,
            choices=choices,
            speculative=self.speculative,
            subject=replay_subject(self.prepared, view, [self.criterion], 1, about),
        )


def _parse_reason(text: str) -> str:
    reason = one_object(text).get("explanation")
    if not isinstance(reason, str) or not reason.strip():
        raise InvalidReplyError('it has no "explanation"')
    return well_formed(reason.strip())
