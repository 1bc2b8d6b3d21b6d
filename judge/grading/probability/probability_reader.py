"""Get a probability judge's verdict on one view of the files, with its evidence and its reason."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Literal, Self
from weakref import WeakKeyDictionary

from judge.core.odds import UNSURE_WITHIN, margin, percent
from judge.core.rubric import Criterion, Level
from judge.core.text import one_line, well_formed
from judge.core.verdict import UNSURE, Answer, Decision, answer_for
from judge.grading.asker import Asker
from judge.grading.prepared import PreparedSubmission, PromptView
from judge.grading.probability.curves import Scores, curves_for
from judge.grading.probability.overlap import WordMatch, index_of, overlap_tells
from judge.grading.prompts import context_lines, lowest_first, which_part
from judge.grading.proof import Assessment, basis_of, verify_quotes
from judge.grading.replies import Cited, ParsedReply, object_schema, one_object
from judge.llm.calls import Prefix, Request, Schema
from judge.llm.client import InvalidReplyError
from judge.llm.one_token import log_probabilities
from judge.llm.replay import BY_PROBABILITY
from judge.rubrics.wording import is_about_absence, statement_of

SURE_OF_A_LEVEL = 0.7

YES_OR_NO = ("yes", "no")
NO_SCHEMA = Schema(portable={}, bounded={})
# Unless it is held to one sentence about the work, a small model restates the criterion at length.
_ONE_SENTENCE = r'^The (response|transcript) ([^.\n"]|\.[a-zA-Z0-9]){5,220}\.$'

QuestionKind = Literal["met", "applies", "level", "reason"]

_WORK_LAST = ("input", "reference", "transcript", "output")
_BACKTICKS = re.compile("`{3,}")

_prefixes: WeakKeyDictionary[Prefix, Prefix] = WeakKeyDictionary()

_REASON = Schema(
    portable=object_schema(explanation={"type": "string"}),
    bounded=object_schema(explanation={"type": "string", "pattern": _ONE_SENTENCE}),
)


@dataclass(frozen=True, kw_only=True)
class ProbabilityReader:
    """Asks a probability judge about one criterion, one view at a time."""

    asker: Asker
    criterion: Criterion
    threshold: float

    def speculating(self) -> Self:
        """Return a reader whose calls are only counted, since they depend on a pending reply."""
        return replace(self, asker=self.asker.speculating())

    async def read(self, view: PromptView) -> Assessment:
        """Return the verdict or level on one view, with a supporting passage if there is one."""
        assess = self._level if self.criterion.levels else self._pass_or_fail
        assessment = await assess(view)
        # This judge can't quote or say what its verdict rests on, so only the criterion can.
        rests_on = None if self.criterion.levels else basis_of(assessment.decision, self.criterion)
        return replace(assessment, view=view, is_conclusive=rests_on == "presence")

    async def log_odds_of_condition(self, view: PromptView, condition: str) -> float | Assessment:
        """Return the log-odds that a criterion's "If ..." holds, or the failure."""
        return await self._log_odds(view, "applies", condition=condition)

    async def with_reason(self, assessment: Assessment, *, send: bool) -> Assessment:
        """Add the model's reason, which is asked for after the verdict and so can't change it.

        Without `send`, only a reason that is already in the replay or the cache is used.
        """
        view, decision = assessment.view, assessment.decision
        if view is None:
            return assessment
        if decision.pending and send:
            await self.speculating()._reason(view, "", send=True)
        if decision.verdict not in ("pass", "partial", "fail"):
            return assessment
        reason = await self._reason(view, self._in_words(decision), send=send)
        if isinstance(reason, Assessment):
            reason = f"{decision.explanation} No reason was written. {reason.decision.error}"
        explained = replace(decision, explanation=reason or decision.explanation)
        return replace(assessment, decision=explained)

    def _in_words(self, decision: Decision) -> str:
        """State the verdict as a sentence, for the model to explain."""
        if decision.level:
            return f'This fits the response best: "{decision.level}".'
        if self.criterion.is_fault:
            has = "has" if decision.verdict == "pass" else "does not have"
            return f"The response {has} this fault."
        does = "satisfies" if decision.verdict == "pass" else "does not satisfy"
        return f"The response {does} this checklist item."

    async def _chance(self, view: PromptView, match: WordMatch) -> tuple[float, float] | Assessment:
        """Return (probability of a pass, the model's raw log-odds), or the failure."""
        log_odds = await self._log_odds(view, "met")
        if isinstance(log_odds, Assessment):
            return log_odds
        overlap = match.overlap if overlap_tells(self.criterion) and not view.pictures else None
        curves = curves_for(self.asker.client.model.source)
        curve = curves.with_overlap if overlap else curves.alone
        return curve.probability(Scores(large=log_odds, overlap=overlap)), log_odds

    async def _pass_or_fail(self, view: PromptView) -> Assessment:
        match = index_of(view).match(self.criterion)
        found = await self._chance(view, match)
        if isinstance(found, Assessment):
            return found
        chance, log_odds = found
        assessment = self._with_evidence(
            view, match, "pass" if chance >= self.threshold else "fail"
        )
        what = "the work has this fault" if self.criterion.is_fault else "this is met"
        decision = replace(
            assessment.decision,
            explanation=f"The probability that {what} is {percent(chance)}.",
            probability=chance,
            threshold=self.threshold,
            log_odds=log_odds,
        )
        if margin(chance, self.threshold) < UNSURE_WITHIN:
            decision = decision.flagged(UNSURE)
        return replace(assessment, decision=decision)

    async def _level(self, view: PromptView) -> Assessment:
        levels = await self._level_probabilities(view)
        if isinstance(levels, Assessment):
            return levels
        number = max(range(len(levels)), key=lambda number: levels[number][1])
        level, chance = levels[number]
        described = f"{self.criterion.description} {level.description}"
        match = index_of(view).match(self.criterion.model_copy(update={"description": described}))
        assessment = self._with_evidence(view, match, answer_for(level.credit), number + 1)
        explanation = f"The probability of this level is {percent(chance)}."
        decision = replace(assessment.decision, explanation=explanation, probability=chance)
        if chance < SURE_OF_A_LEVEL:
            decision = decision.flagged(UNSURE)
        return replace(assessment, decision=decision)

    def _with_evidence(
        self, view: PromptView, match: WordMatch, verdict: Answer, level: int | None = None
    ) -> Assessment:
        """Build the assessment, citing the best passage that would count as proof if quoted."""

        def citing(evidence: list[Cited]) -> Assessment:
            reply = ParsedReply(evidence=evidence, explanation="", verdict=verdict, level=level)
            return verify_quotes(reply, self.criterion, self.asker.prepared, view, self.asker.judge)

        found_something = (verdict == "fail") == is_about_absence(self.criterion)
        for span in match.best if found_something else ():
            assessment = citing([Cited(file=span.file.path, quote=span.text)])
            if assessment.proven:
                (quote,) = assessment.decision.evidence
                evidence = (replace(quote, by_search=True),)
                return replace(assessment, decision=replace(assessment.decision, evidence=evidence))
        return citing([])

    async def _log_odds(
        self, view: PromptView, kind: QuestionKind, condition: str = ""
    ) -> float | Assessment:
        """Return the log-odds of Yes over No. For a penalty, Yes means that the fault is there."""
        return await self._yes_over_no(self._request(view, kind, YES_OR_NO, condition=condition))

    async def _yes_over_no(self, request: Request) -> float | Assessment:
        logs = await self._choose(request)
        return logs if isinstance(logs, Assessment) else round(logs["yes"] - logs["no"], 4)

    async def _level_probabilities(
        self, view: PromptView
    ) -> list[tuple[Level, float]] | Assessment:
        """Return each level with its probability, lowest level first."""
        by_letter = dict(zip(ascii_lowercase, lowest_first(self.criterion.levels), strict=False))
        shown = [
            {"label": letter.upper(), "description": level.description}
            for letter, level in by_letter.items()
        ]
        logs = await self._choose(self._request(view, "level", tuple(by_letter), levels=shown))
        if isinstance(logs, Assessment):
            return logs
        total = sum(map(math.exp, logs.values()))
        return [(level, math.exp(logs[letter]) / total) for letter, level in by_letter.items()]

    async def _reason(
        self, view: PromptView, finding: str, *, send: bool
    ) -> str | Assessment | None:
        request = self._request(view, "reason", (), finding=finding)
        if send:
            return await self.asker.send(request, _parse_reason)
        known = self.asker.client.recall(request, _parse_reason)
        return known if isinstance(known, str) else None

    async def _choose(self, request: Request) -> Mapping[str, float] | Assessment:
        """Ask for one token, and return the log-probability of each choice."""

        def parse(text: str) -> Mapping[str, float]:
            if (logs := log_probabilities(text, request.choices)) is None:
                raise InvalidReplyError("it holds no log-probabilities")
            return logs

        return await self.asker.send(request, parse)

    def _request(
        self,
        view: PromptView,
        kind: QuestionKind,
        choices: tuple[str, ...],
        *,
        condition: str = "",
        levels: Sequence[Mapping[str, str]] = (),
        finding: str = "",
    ) -> Request:
        criterion, prepared = self.criterion, self.asker.prepared
        is_penalty = criterion.is_fault
        description = criterion.description and statement_of(criterion)
        if context := context_lines(criterion):
            description = "\n".join([statement_of(criterion), *context])
        question = prepared.prompts.render(
            "probability-criterion",
            criterion={"name": criterion.name, "description": description},
            is_penalty=is_penalty,
            ask=kind,
            condition=condition,
            levels=levels,
            finding=finding,
        )
        of_a_fault = " of a fault" if is_penalty else ""
        return self.asker.request(
            view,
            [criterion],
            kind=f"{BY_PROBABILITY}{kind}{of_a_fault} {finding}".strip(),
            question=question,
            schema=NO_SCHEMA if choices else _REASON,
            prefix=_prefix_of(view, prepared),
            choices=choices,
        )


def _parse_reason(text: str) -> str:
    reason = one_object(text).get("explanation")
    if not isinstance(reason, str) or not reason.strip():
        raise InvalidReplyError('it has no "explanation"')
    return well_formed(reason.strip())


def _prefix_of(view: PromptView, prepared: PreparedSubmission) -> Prefix:
    """Return the probability prompt's prefix for a view. It is rendered once for all criteria."""
    if view.prefix not in _prefixes:
        text = _render_files(view, prepared) + "\n\n"
        _prefixes[view.prefix] = replace(view.prefix, system="", text=text)
    return _prefixes[view.prefix]


def _render_files(view: PromptView, prepared: PreparedSubmission) -> str:
    excerpts = sorted(view.excerpts, key=lambda excerpt: _WORK_LAST.index(excerpt.file.role))
    files = [
        {
            "role": excerpt.file.role,
            "path": one_line(excerpt.file.path),
            "span": which_part(excerpt),
            "text": _fenced(excerpt.text),
        }
        for excerpt in excerpts
    ]
    is_change, task = prepared.contents.change_set is not None, prepared.rubric.task
    all_is_shown = view.stage == "whole" and len(view.listing) == len(excerpts)
    has_notes = any(excerpt.file.note for excerpt in excerpts if excerpt.file.role != "reference")
    needs_listing = is_change or has_notes or not all_is_shown
    return prepared.prompts.render(
        "probability-files",
        context=prepared.rubric.context,
        task=task and _fenced(task),
        listing=_fenced("\n".join(view.listing)) if needs_listing else "",
        files=files,
        is_change=is_change,
    )


def _fenced(text: str) -> str:
    """Put the text in a code fence that is longer than any run of backticks inside it."""
    fence = "`" * (1 + max(map(len, _BACKTICKS.findall(text)), default=2))
    return "\n".join([fence, text.removesuffix("\n"), fence])
