"""Put a question about a submission to a model. Both kinds of grader ask through here."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from judge.core.rubric import Criterion
from judge.core.text import digest, well_formed
from judge.core.verdict import REFUSED, Decision
from judge.grading.prepared import PreparedSubmission, PromptView
from judge.grading.prompts import full_description
from judge.grading.proof import Assessment
from judge.llm.calls import Fault, Prefix, Reply, Request, Schema
from judge.llm.client import Client

BYTES_PER_BUDGET_TOKEN = 3  # code and tables take more tokens than prose does
SMALLEST_BUDGET = 1_500
MOST_RAW_CHARACTERS = 4_000

_WHAT_WENT_WRONG = {
    Fault.INVALID: "The reply was invalid each time: ",
    Fault.CUT_OFF: "The reply was cut off each time; raise max_output_tokens: ",
    Fault.REFUSED: "The judge refused: ",
    Fault.TOO_LONG: "The prompt is too long for the judge: ",
}

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Asker:
    """Builds and sends one model's requests about one submission."""

    client: Client
    prepared: PreparedSubmission
    speculative: bool
    """Whether its calls are only counted, and never sent."""
    vote: int = 1

    @property
    def judge(self) -> str:
        """The model's name, as verdicts give it."""
        return str(self.client.model)

    @property
    def takes_images(self) -> bool:
        """Whether the model can be shown images."""
        return self.client.model.images

    @property
    def budget(self) -> int:
        """The most bytes of files that one call may show."""
        return self.client.model.evidence_tokens * BYTES_PER_BUDGET_TOKEN

    def speculating(self) -> "Asker":
        """Return an asker whose calls are only counted, since they depend on a pending reply."""
        return replace(self, speculative=True)

    def whole_view(self, budget: int) -> PromptView | None:
        """Return a view of the whole submission, or None if it takes over `budget` bytes."""
        return self.prepared.whole(budget, images=self.takes_images)

    def request(
        self,
        view: PromptView,
        criteria: Sequence[Criterion],
        *,
        kind: str,
        question: str,
        schema: Schema,
        prefix: Prefix | None = None,
        choices: tuple[str, ...] = (),
    ) -> Request:
        """Build a request about some criteria and one view of the files.

        `kind` names the type of question, so that a replay can distinguish different questions
        about the same criteria and view. `prefix` replaces the view's own rendering of the files.
        """
        subject = {
            "criterion": " | ".join(criterion.name for criterion in criteria),
            "description": digest(*map(full_description, criteria))[:12],
            "task": self.prepared.task_digest,
            "files": view.digest,
            "own_prompts": self.prepared.prompts.users_part,
            "vote": self.vote,
            "ask": kind,
        }
        return Request(
            prefix=prefix or view.prefix,
            question=question,
            schema=schema,
            choices=choices,
            vote=self.vote,
            subject=subject,
            answers=len(criteria),
            speculative=self.speculative,
        )

    async def send(self, request: Request, parse: Callable[[str], T]) -> T | Assessment:
        """Return the parsed answer, or an assessment with no verdict that says what went wrong."""
        async with self.prepared.memory.for_images(request.prefix):
            answer = await self.client.ask(request, parse)
        if not isinstance(answer, Reply):
            return answer
        too_long = request if answer.fault is Fault.TOO_LONG else None
        return Assessment(failure(answer, self.judge), fault=answer.fault, too_long=too_long)

    async def shrink_until_it_fits(
        self, assess: Callable[[int], Awaitable[Assessment]]
    ) -> Assessment:
        """Call `assess` with a budget in bytes, and halve it while the prompt is too long."""
        budget = self.budget
        too_long = []
        while True:
            assessment = await assess(budget)
            budget = min(budget, self.prepared.size) // 2
            if assessment.too_long is None or budget < SMALLEST_BUDGET:
                break
            too_long.append(assessment.too_long)
        if assessment.decision.verdict:
            for request in too_long:
                await self.client.remember_too_long(request)
        return assessment


def failure(reply: Reply, judge: str) -> Decision:
    """Turn a failed reply into a decision that has an error and no verdict."""
    assert reply.fault is not None
    return Decision(
        error=_WHAT_WENT_WRONG.get(reply.fault, "") + reply.explained,
        raw_reply=well_formed(reply.text[:MOST_RAW_CHARACTERS]) or None,
        flags=(REFUSED,) if reply.fault is Fault.REFUSED else (),
        error_kind=reply.fault.name.lower(),
        judge=judge,
    )
