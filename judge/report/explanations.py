"""Print what `judge show` shows: why each submission lost points."""

from collections.abc import Iterable

from judge.core.odds import percent
from judge.core.scoring import is_unmet, measure, points, points_lost
from judge.core.text import one_line, plural, short_name
from judge.core.tree import weigh
from judge.core.verdict import MISSING_SUBMISSION, Verdict
from judge.report.branch_text import print_branches
from judge.report.figures import (
    how_it_ended,
    outcome_of_fault,
    passing_in_words,
    points_of,
    span,
)
from judge.report.terminal import Screen
from judge.results.branches import scored_branches
from judge.results.summary import Summary

_COLOURS = {"pass": "green", "partial": "yellow", "fail": "red", "not_applicable": "dim"}
_DECIDERS = {"check": "decided by a check", "person": "decided by a person"}
MOST_QUOTE_CHARACTERS = 300


def print_verdicts(
    screen: Screen, submissions: Iterable[list[Verdict]], summary: Summary, *, everything: bool
) -> None:
    """Print each submission's verdicts, starting with those that lost the most points.

    Unless `everything` is set, only those that lost points, have a flag or were overruled appear.
    """
    executions = {execution.name: execution for execution in summary.executions}
    for verdicts in submissions:
        own = sorted(weigh(verdicts).verdicts, key=lambda verdict: -points_lost(verdict))
        name, found = own[0].submission, measure(verdicts, summary.floor, summary.metric)
        screen.heading(f"{name}: {span(found.low, found.high) if found else 'no score'}")
        if name in executions:
            screen.say((how_it_ended(executions[name]), "dim"), indent=2)
        if MISSING_SUBMISSION in own[0].flags:
            screen.say(own[0].explanation, indent=2)
            continue
        if passing := passing_in_words(verdicts, summary.metric):
            screen.say(passing, indent=2)
            own.sort(key=lambda verdict: not (verdict.required and is_unmet(verdict)))
        if branches := scored_branches([verdicts], summary.floor):
            print_branches(screen, branches, [name.agent], everything=everything)
            screen.say()
        show_all = everything or found is None
        shown = [
            v
            for v in own
            if show_all
            or points_lost(v)
            or v.flags
            or v.overruled
            or (passing and (is_unmet(v) or v.unresolved))
        ]
        common = [item for item in own[0].left_out if all(item in v.left_out for v in own)]
        for verdict in shown:
            _print_verdict(screen, verdict)
            for item in verdict.left_out:
                if item not in common:
                    screen.say(
                        (one_line(f"not seen: {item.file} ({item.reason})"), "dim"), indent=6
                    )
        if hidden := len(own) - len(shown):
            screen.say(
                (f"{plural(hidden, 'criterion', 'criteria')} lost no points.", "dim"), indent=2
            )
        for item in common:
            screen.say((one_line(f"Left out: {item.file} ({item.reason})"), "dim"), indent=2)


def _print_verdict(screen: Screen, verdict: Verdict) -> None:
    word = (verdict.verdict or "error").replace("_", " ")
    colour = _COLOURS.get(verdict.verdict or "", "magenta")
    if verdict.max_score < 0 and verdict.status == "scored":
        word, colour = ("penalty", "red") if verdict.credit else ("no penalty", "green")
    if verdict.negate and verdict.status == "scored":
        word, colour = outcome_of_fault(verdict), "red" if verdict.credit else "green"
    if verdict.credit is None:
        earned = "?" if verdict.unresolved else "-"
    else:
        earned = points_of(verdict, points(verdict)[0])
    decider = _DECIDERS.get(verdict.decided_by, "") if verdict.verdict else ""
    notes = [
        "required" if verdict.required else "",
        decider,
        *(f.replace("_", " ") for f in verdict.flags),
    ]
    if verdict.probability is not None:
        figure = percent(verdict.probability)
        if figure not in verdict.explanation:  # never print the same figure twice
            notes.insert(0, f"probability {figure}")
    remarks = ", ".join(filter(None, notes))
    screen.say(
        (word, f"bold {colour}"),
        (f" {earned}/{points_of(verdict, verdict.max_score)} ", "dim"),
        (one_line(short_name(verdict.criterion)), "bold"),
        (f" ({remarks})" if remarks else "", "yellow" if verdict.flags else "dim"),
        indent=2,
    )
    for wording in dict.fromkeys([verdict.criterion, verdict.description]):
        if wording not in ("", short_name(verdict.criterion)):
            screen.say((wording, "dim"), indent=6)
    if verdict.level and not verdict.overruled:
        screen.say(f"Level: {verdict.level}", indent=6)
    if own := verdict.overruled:
        if verdict.note:
            screen.say(verdict.note, indent=6)
        screen.say(f"The judge said {own.verdict or 'nothing'}. {verdict.explanation}", indent=6)
    else:
        screen.say(verdict.error or verdict.explanation, indent=6)
    if verdict.raw_reply:
        screen.say(
            (f"Its reply: {one_line(verdict.raw_reply[:MOST_QUOTE_CHARACTERS])}", "dim"), indent=6
        )
    for quote in verdict.evidence:
        place = quote.place if quote.verified else f"{quote.place} (quote not found)"
        place += " (found by search)" if quote.by_search else ""
        words = " ".join(quote.quote[:MOST_QUOTE_CHARACTERS].split())
        screen.say((one_line(place) + " ", "cyan" if quote.verified else "yellow"), words, indent=6)
    if verdict.votes:
        votes = ", ".join(f"{vote.judge} {vote.verdict or 'error'}" for vote in verdict.votes)
        screen.say((f"Votes: {votes}", "dim"), indent=6)
