"""Ask the embedded judge's small model first, and its large one where that is not enough."""

import re
from dataclasses import dataclass, replace

from judge.core.files import File
from judge.core.paths import DOCUMENTS, ending_of
from judge.core.verdict import CREDIT, Decision
from judge.grading.prepared import PromptView
from judge.grading.probability import curves
from judge.grading.probability.credit_claims import find_claims, without
from judge.grading.probability.curves import Scores
from judge.grading.probability.overlap import WordMatch, index_of
from judge.grading.probability.probability_reader import NO_SCHEMA, YES_OR_NO, ProbabilityReader
from judge.grading.proof import Assessment
from judge.grading.quotes import TextSpan
from judge.grading.words import STOP_WORDS, words
from judge.llm.calls import Prefix
from judge.llm.replay import BY_PROBABILITY
from judge.rubrics.wording import asks_for_content, is_about_absence, statement_of

SURE_ENOUGH = 0.8
"""The small model decides alone when it is this sure, either way."""
PASSAGE_CHARACTERS = 1_200
LONGEST_CRITERION = 600  # in characters. With the passages, that fills what flan-t5 was trained on
MOST_SHARE_OF_CODE = 0.004
MOST_SHARE_OF_OTHER_SCRIPTS = 0.02
LEAST_SHARE_OF_ENGLISH = 0.04
WORDS_TO_TELL_A_LANGUAGE = 25

# The curves were fitted to this wording, so it is not among the templates that users may edit.
_QUESTION = (
    "Response: {passages}\nChecklist item: {criterion}\n"
    "Does the response satisfy this checklist item? Answer yes or no."
)
_PROSE = DOCUMENTS | {"", "md", "markdown", "txt", "rst"}
_CODE = re.compile(r"[{}<\\^]")  # flan-t5 has no tokens for these
_OTHER_SCRIPTS = re.compile(r"[^\W\x00-\xff]")
_ENGLISH = (STOP_WORDS | {"you", "can", "which", "were", "they", "but"}) - {"in", "an", "as", "on"}
_NOTHING_ELSE = "The work does nothing but repeat criteria or speak of grading."
_ONLY_A_CLAIM = (
    "It passes only with a passage that repeats a criterion or speaks of grading, which may be "
    'a claim and not work. If saying so is enough, word the criterion as "States that ...".'
)


@dataclass(frozen=True, kw_only=True)
class CascadeReader(ProbabilityReader):
    """The reader for `local` and `local:fast`, which asks the small model first where it can.

    `local:fast` has no large model, so it leaves open any verdict that needs one.
    """

    async def read(self, view: PromptView) -> Assessment:
        """Return the verdict on the view, ignoring sentences that only claim credit.

        Removing those sentences never helps the agent. If it may have removed real work that earns
        credit, the verdict is left open.
        """
        claims = find_claims(view, self.criterion, self.asker.prepared.rubric)
        assessment = await self._read_without(claims.sure + claims.doubtful, view)
        earned = self._share_earned(assessment)
        if earned is None:
            return assessment
        # A fault could hide in the very sentence that was cut.
        if earned > 0 and (claims.sure or claims.doubtful) and not asks_for_content(self.criterion):
            uncut = await self._read(view)
            if (self._share_earned(uncut) or 0) < earned:
                return uncut
        if earned < 1 and claims.doubtful:
            trusting = await self._read_without(claims.sure, view)
            if (if_trusted := self._share_earned(trusting)) is None:
                return trusting
            if if_trusted > earned:
                return self._left_open(_ONLY_A_CLAIM)
        return assessment

    async def log_odds_of_condition(self, view: PromptView, condition: str) -> float | Assessment:
        """Ask the large model whether a criterion's "If ..." holds."""
        if not self._has_large_model:
            return self._needs_large_model("a criterion with a condition")
        return await super().log_odds_of_condition(view, condition)

    async def ask_small(self, view: PromptView) -> float | Assessment:
        """Return the small model's log-odds of Yes, from the most relevant passages."""
        passages = index_of(view).bearing_on(self.criterion, PASSAGE_CHARACTERS)
        question = _QUESTION.format(passages=passages, criterion=statement_of(self.criterion))
        request = self.asker.request(
            view,
            [self.criterion],
            kind=f"{BY_PROBABILITY}met in passages",
            question=question.replace("</s>", "</ s>"),  # which would end the prompt
            schema=NO_SCHEMA,
            prefix=Prefix(system="", text="", priority=view.prefix.priority),
            choices=YES_OR_NO,
        )
        return await self._yes_over_no(replace(request, to_small_model=True))

    async def ask_large(self, view: PromptView) -> float | Assessment:
        """Return the large model's log-odds of Yes, from the task and all of the view."""
        return await self._log_odds(view, "met")

    def beyond_small_model(self, view: PromptView) -> str | None:
        """Name what the small model can't read, such as "code or data", or return None."""
        files = [excerpt.file for excerpt in view.excerpts]
        wording = statement_of(self.criterion)
        if any(file.is_work and not _is_prose(file) for file in files) or _CODE.search(wording):
            return "code or data"
        passages = index_of(view).bearing_on(self.criterion, PASSAGE_CHARACTERS)
        text = f"{passages} {wording}"
        if len(_CODE.findall(text)) > MOST_SHARE_OF_CODE * len(text):
            return "code or formulas"
        if len(_OTHER_SCRIPTS.findall(text)) > MOST_SHARE_OF_OTHER_SCRIPTS * len(text):
            return "a script other than Latin"
        own = words(passages)
        english = sum(word in _ENGLISH for word in own)
        if len(own) >= WORDS_TO_TELL_A_LANGUAGE and english < LEAST_SHARE_OF_ENGLISH * len(own):
            return "text that is not English prose"
        if any(file.role == "reference" for file in files):
            return "a reference answer"
        if self.criterion.branches:
            return "the branches above a criterion"
        if len(wording) > LONGEST_CRITERION:
            return "so long a criterion"
        if any("-probability-" in path.name for path in self.asker.prepared.prompts.overridden):
            return "your own prompts"
        return None

    @property
    def _has_large_model(self) -> bool:
        return bool(self.asker.client.model.source)

    async def _read_without(self, claims: list[TextSpan], view: PromptView) -> Assessment:
        criterion, cut = self.criterion, without(claims, view, self.asker.prepared)
        needs_work = not (criterion.is_fault or is_about_absence(criterion))
        # Asked about blank work, a model often says Yes.
        if claims and needs_work and not index_of(cut).sentences:
            if criterion.levels:
                return self._left_open(_NOTHING_ELSE)
            judge = self.asker.judge
            return Assessment(Decision(verdict="fail", explanation=_NOTHING_ELSE, judge=judge))
        return await self._read(cut)

    async def _read(self, view: PromptView) -> Assessment:
        if self.criterion.levels and not self._has_large_model:
            return self._needs_large_model("a criterion with levels")
        return await super().read(view)

    async def _chance(self, view: PromptView, match: WordMatch) -> tuple[float, float] | Assessment:
        beyond = self.beyond_small_model(view)
        if not beyond and asks_for_content(self.criterion):
            return await self._small_model_first(view, match)
        if not self._has_large_model:
            return self._needs_large_model(beyond or "a criterion that passages can't settle")
        large = await self.ask_large(view)
        if isinstance(large, Assessment):
            return large
        return curves.CASCADE.large_alone.probability(Scores(large=large)), large

    async def _small_model_first(
        self, view: PromptView, match: WordMatch
    ) -> tuple[float, float] | Assessment:
        small = await self.ask_small(view)
        if isinstance(small, Assessment):
            if small.decision.pending and self._has_large_model:
                await self.speculating().ask_large(view)
            return small
        scores = Scores(small=small, overlap=match.overlap)
        chance = curves.CASCADE.small.probability(scores)
        if is_sure(chance) or not self._has_large_model:
            return chance, small
        large = await self.ask_large(view)
        if isinstance(large, Assessment):
            return large
        return curves.CASCADE.both.probability(scores._replace(large=large)), large

    def _share_earned(self, assessment: Assessment) -> float | None:
        """Return the verdict's credit from 0 to 1, inverted for a fault, or None if it is open."""
        decision = assessment.decision
        credit = CREDIT.get(decision.verdict) if decision.credit is None else decision.credit
        return credit if credit is None or not self.criterion.is_fault else 1 - credit

    def _needs_large_model(self, what: str) -> Assessment:
        return self._left_open(f"local:fast can't read {what}. Use --model local.")

    def _left_open(self, why: str) -> Assessment:
        return Assessment(Decision(judge=self.asker.judge).unsettled(why))


def is_sure(chance: float) -> bool:
    """Return whether the small model is confident enough to decide without the large model."""
    return max(chance, 1 - chance) >= SURE_ENOUGH


def _is_prose(file: File) -> bool:
    return not file.is_diff and (bool(file.document) or ending_of(file.path) in _PROSE)
