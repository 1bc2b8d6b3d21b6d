"""Check what a reply's quotes prove, and whether unseen text could change its verdict."""

from dataclasses import dataclass, replace

from judge.core.rubric import Criterion
from judge.core.verdict import NOTHING_TO_QUOTE, UNVERIFIED_QUOTE, Decision, Quote
from judge.grading.prepared import PreparedSubmission, PromptView
from judge.grading.prompts import at_level
from judge.grading.quotes import TextSpan, bare
from judge.grading.replies import Basis, Cited, ParsedReply
from judge.grading.words import STOP_WORDS, is_between_words, letters, wording_of, words
from judge.llm.calls import Fault, Request
from judge.rubrics.wording import condition_of, is_about_absence

LETTERS_OF_A_PHRASE = 8
"""A quote with fewer letters than this counts only if it is whole words."""
LETTERS_OF_AN_ECHO = 16
"""A quote that shares this many letters with the task only repeats the task.

A shorter match is likely a name or a term, which an answer may well use.
"""
LONGEST_SHORT_ANSWER = 60


@dataclass(frozen=True)
class Assessment:
    """A decision, with what the graders need to know about how well it is supported."""

    decision: Decision
    proven: bool = False
    """Whether the reply cites something that is really in the work."""
    rests_on: Basis | None = None
    """Whether the verdict rests on something being present or absent. None if that is unknown."""
    is_conclusive: bool = False
    """Whether the verdict rests on something present, so that no unseen work can undo it."""
    fault: Fault | None = None
    """Why the call failed, if it did."""
    too_long: Request | None = None
    """The request that the model found too long, if that was the fault."""
    view: PromptView | None = None
    """What a probability judge was shown, kept so that it can be asked for its reason."""


def verify_quotes(
    reply: ParsedReply,
    criterion: Criterion,
    prepared: PreparedSubmission,
    view: PromptView,
    judge: str,
) -> Assessment:
    """Look for a reply's quotes in the files, and flag credit that they don't support."""
    cited = [item for item in reply.evidence if item.quote.strip()]
    evidence = tuple(_located(item, prepared, view) for item in cited)
    decision = Decision(
        verdict=reply.verdict, explanation=reply.explanation, evidence=evidence, judge=judge
    )
    if criterion.levels:
        decision = at_level(decision, criterion.levels, reply.level)
    in_text = [quote.quote for quote in evidence if quote.line]
    listed = [quote.file for quote in evidence if quote.verified and not quote.line]
    for_credit = (decision.verdict == "fail") == (criterion.is_fault)
    spans = (
        s for quote in in_text for s in view.quotes.spans_in_work(quote, for_credit=for_credit)
    )
    in_own_words = any(
        says_something(s, criterion) and not _repeats_task(s, prepared) for s in spans
    )
    quoted = in_own_words or any(_mentions_file(criterion, path) for path in listed)
    pictured = any(item.file.removeprefix("./") in view.pictures for item in reply.evidence)
    of_text = [q for q in evidence if q.file.removeprefix("./") not in view.pictures]
    rests_on = basis_of(decision, criterion, reply.rests_on)
    assessment = Assessment(
        decision,
        proven=quoted or pictured,
        rests_on=rests_on,
        is_conclusive=in_own_words and rests_on == "presence",
    )
    if quoted or decision.verdict not in ("pass", "partial"):
        if not all(quote.verified for quote in of_text):
            decision = decision.flagged(UNVERIFIED_QUOTE)
        return replace(assessment, decision=decision)
    is_found = any(view.quotes.is_in_work(quote, for_credit=for_credit) for quote in in_text)
    if evidence and not (is_found or pictured or listed):
        return replace(assessment, decision=as_misquoted(decision))
    may_be_pictured = bool(view.pictures) and not evidence
    if pictured or may_be_pictured or listed or is_about_absence(criterion):
        return replace(assessment, decision=decision.flagged(NOTHING_TO_QUOTE))
    return replace(assessment, decision=replace(decision, unproven=True).flagged(UNVERIFIED_QUOTE))


def as_misquoted(decision: Decision) -> Decision:
    """Mark a decision's credit as resting on quotes that are not in the work."""
    return replace(decision, unproven=True, misquoted=True, flags=(UNVERIFIED_QUOTE,))


def basis_of(decision: Decision, criterion: Criterion, said: Basis | None = None) -> Basis | None:
    """Return whether a verdict rests on "presence" or "absence", or None if that is unknown.

    `said` is the judge's own answer. The criterion's `rests_on` declares what its pass rests on,
    and its fail rests on the opposite. If either the judge or the criterion says absence, it is
    absence.
    """
    if decision.verdict not in ("pass", "fail"):
        # Half credit and not_applicable both claim that something is missing.
        return "absence" if said == "absence" else None
    if criterion.rests_on is None:
        return said
    if (criterion.rests_on == "presence") != (decision.verdict == "pass"):
        return "absence"
    # `rests_on` does not cover a criterion's condition, which unseen work could also change. So a
    # criterion with a condition has only the judge's word to go by.
    return said if said or condition_of(criterion) else "presence"


def says_something(span: TextSpan, criterion: Criterion) -> bool:
    """Return whether a quoted span is more than a letter, a mark or a word such as "the"."""
    if letters(span.text) >= LETTERS_OF_A_PHRASE or _is_short_answer(span):
        return True
    text, found = span.file.text, words(span.text)
    if not (found and is_between_words(text, span.start) and is_between_words(text, span.end)):
        return False
    if len(text) - span.end < 20 and not letters(text[span.end :]):
        return True  # the last word, as in "The answer is B."
    if len(found) == 1 and len(found[0]) == 1:
        return (
            not span.text.islower() and span.text in wording_of(criterion).replace(".", " ").split()
        )
    return not STOP_WORDS.issuperset(found)


def _located(cited: Cited, prepared: PreparedSubmission, view: PromptView) -> Quote:
    """Find a quote in the files or in the list of files. The list has no line numbers."""
    quote = view.quotes.locate(cited.file, cited.quote)
    if not quote.verified and (path := prepared.work_listed_as(cited.quote)):
        return Quote(file=path, quote=cited.quote, verified=True)
    return quote


def _is_short_answer(span: TextSpan) -> bool:
    """Return whether the span is the whole of an output that is only a few words long."""
    text = span.file.text
    if span.file.role != "output" or len(text) > 2 * LONGEST_SHORT_ANSWER:
        return False
    if letters(text):
        return letters(span.text) == letters(text) and len(span.text) <= LONGEST_SHORT_ANSWER
    return span.text == text.strip()


def _repeats_task(span: TextSpan, prepared: PreparedSubmission) -> bool:
    task = prepared.loose_task
    if span.text not in task:
        return False
    if _is_short_answer(span) and 2 * len(span.text) < len(prepared.rubric.task):
        return False  # one of the choices that the task offers
    if letters(span.text) >= LETTERS_OF_AN_ECHO:
        return True
    text, reach = span.file.text, LETTERS_OF_AN_ECHO
    around = (text[max(0, span.start - reach) : span.end], text[span.start : span.end + reach])
    return any(letters(longer) >= LETTERS_OF_AN_ECHO and longer in task for longer in around)


def _mentions_file(criterion: Criterion, path: str) -> bool:
    return bare(path.rpartition("/")[2] or path) in bare(wording_of(criterion))
