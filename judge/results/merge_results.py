"""Merge earlier results into a new run's, for work that it skipped or failed to get verdicts on.

An error never replaces a verdict on the same question. Verdicts by two judges never share a
leaderboard. So if a verdict that must be kept is by another judge, all the results stay that
judge's, and the new run is *set aside*.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import fields, replace
from typing import Any

from judge.core.labels import judges_own
from judge.core.rubric import Criterion, Rubric
from judge.core.submission import SubmissionId
from judge.core.text import plural, some_of
from judge.core.verdict import (
    EMPTY_SUBMISSION,
    MISSING_SUBMISSION,
    Decision,
    Subject,
    Verdict,
    Worth,
    missing,
)
from judge.results.spool import VerdictLog
from judge.results.summary import RECOUNTED_SETTINGS, Summary, Unlike
from judge.sources.source import Selection

_ABOUT_TODAY = (*(field.name for field in fields(Subject)), "hash", "question")
_OF_THE_JUDGE = {"format", "judge", "weak_judge", "escalation"}


def rubric_mark(rubric: Rubric) -> str:
    """Return the short hash by which summary.json identifies a rubric."""
    return rubric.digest[:16]


class KeptResults:
    """The earlier results for the agents and scenarios that a new run did not select.

    They are rescored under the new settings and rubrics where that needs no judge. `unlike` lists
    the results that still differ in how they were judged.
    """

    def __init__(self, work: Selection, then: Summary, now: Summary) -> None:
        self._work, self._then, self._now = work, then, now
        self._unlike_before = {(x.agent, x.scenario): x.judged_with for x in then.unlike}
        self._rescored: set[SubmissionId] = set()
        self._recounted = False
        self.names: set[SubmissionId] = set()

    def copy(self, earlier: VerdictLog, into: VerdictLog) -> None:
        """Copy the `earlier` verdicts that this run does not cover to `into`, and rescore them."""
        counting = self._now.counting
        assert counting is not None
        for name in earlier:
            if self._work.covers(name):
                continue
            stored = earlier[name]
            if MISSING_SUBMISSION in stored[0].flags:
                continue
            self.names.add(name)
            verdicts = [counting.again(verdict) for verdict in stored]
            if verdicts == stored:
                into.lines[name] = earlier.lines[name]
            else:
                into[name], self._recounted = verdicts, True
        self._follow_rubric_edits(into)
        _fill_gaps(into)

    def unlike(self) -> list[Unlike]:
        """List the kept results that were judged differently from this run's own."""
        found = {
            name[:2]: Unlike(agent=name.agent, scenario=name.scenario, judged_with=differences)
            for name in sorted(self.names)
            if (differences := self._differences(name))
        }
        return list(found.values())

    def notices(self) -> Iterator[str]:
        """Yield a sentence for each way in which the kept results were rescored."""
        if scenarios := sorted({name.scenario for name in self._rescored}):
            yield (
                f"The rubrics of {some_of(scenarios)} have changed. Scores under two rubrics don't "
                "compare, so the results that were kept are rescored, which needed no call."
            )
        then, now = ((summary.floor, summary.metric) for summary in (self._then, self._now))
        if self._recounted or (self.names and then != now):
            yield "The results that were kept are rescored under this run's settings."

    def _differences(self, name: SubmissionId) -> dict[str, Any]:
        """Return the hashes and settings that a kept submission does not share with this run."""
        then = self._then.judged_with(name.scenario) | self._unlike_before.get(name[:2], {})
        now = self._now.judged_with(name.scenario)
        if name in self._rescored:
            del then["rubric"]
        return {key: value for key, value in then.items() if now.get(key, value) != value}

    def _follow_rubric_edits(self, log: VerdictLog) -> None:
        differences = ((name, self._differences(name)) for name in self.names)
        old_marks = {name: found["rubric"] for name, found in differences if "rubric" in found}
        if not old_marks:
            return
        for submission in self._work.passed_over():
            name, rubric = submission.id, submission.rubric
            if name in old_marks and _can_be_rescored(log[name], old_marks[name], rubric):
                log[name] = list(_rescored(log[name], rubric))
                self._rescored.add(name)


def _can_be_rescored(verdicts: list[Verdict], old_mark: str, rubric: Rubric) -> bool:
    """Return whether a rubric's edits only changed how criteria are scored, or removed some.

    Weights, shares, `required`, categories and order are allowed to differ. The test is to undo
    such edits, using the values in the verdicts, and see whether the rubric then hashes to
    `old_mark`.
    """
    today, undone = {criterion.name: criterion for criterion in rubric.criteria}, []
    for verdict in verdicts:
        criterion = today.pop(verdict.criterion, None)
        if criterion is None:
            criterion = Criterion(name=verdict.criterion, description=verdict.description)
        elif _as_asked(criterion) != _as_asked(verdict):
            return False
        old = verdict.worth._asdict()
        old |= {"required": bool(verdict.required), "category": verdict.category}
        undone.append(criterion.model_copy(update=old))
    return not today and rubric_mark(replace(rubric, criteria=tuple(undone))) == old_mark


def _as_asked(one: Criterion | Verdict) -> tuple[bool, bool, list[str]]:
    """Return what a judge is told of a criterion: (is a penalty, is negated, branch texts)."""
    return one.max_score < 0, one.negate, [branch.words for branch in one.branches]


def _rescored(verdicts: list[Verdict], rubric: Rubric) -> Iterator[Verdict]:
    by_name = {verdict.criterion: verdict for verdict in verdicts}
    for criterion in rubric.criteria:
        verdict = by_name[criterion.name]
        yield replace(verdict, **Worth.of(criterion, rubric)._asdict(), category=criterion.category)


def _fill_gaps(verdicts: VerdictLog) -> None:
    """Add unresolved verdicts for each scenario that an agent lacks and another agent has.

    Narrowed runs can leave agents with different scenarios, whose means would not compare.
    """
    present = {(name.agent, name.scenario) for name in verdicts}
    examples = {name.scenario: name for name in verdicts}
    for agent in {agent for agent, _ in present}:
        for scenario, example in examples.items():
            if (agent, scenario) not in present:
                name = SubmissionId(agent, scenario, 1)
                verdicts[name] = [missing(name, verdict) for verdict in verdicts[example]]


def has_failed(verdict: Verdict) -> bool:
    """Return whether a verdict is unresolved because of an error."""
    return verdict.status == "error"


class KeptVerdicts:
    """The earlier verdicts that stand in for those that a run failed to get.

    `question_for` converts a verdict's `hash` from an old version to its `question` hash.
    """

    def __init__(
        self,
        then: Summary,
        stored: VerdictLog,
        now: Summary,
        question_for: Callable[[str, Verdict], str],
    ) -> None:
        self._then, self._stored, self._now = then, stored, now
        self._question_for = question_for
        self._other_method = _differences(then, now)
        self._causes: dict[str, None] = {}
        self.summary = now
        """The summary that goes with the verdicts, once `keep` has merged them."""
        self.count = 0
        """How many of this run's failures have an earlier verdict in their place."""
        self.names: set[SubmissionId] = set()
        self.wholly: set[SubmissionId] = set()
        """The submissions in which every model-decided verdict comes from the earlier run."""

    @property
    def sets_run_aside(self) -> bool:
        """Whether the results stay with the earlier judge, so that no new reply is used."""
        return bool(self.count and self._other_method)

    def keep(self, log: VerdictLog, failed: Collection[SubmissionId]) -> None:
        """Put the earlier verdicts into this run's log. `failed` lists submissions with errors."""
        for name in failed:
            for now, then in self._pairs(log[name]):
                if then and has_failed(now):
                    self.count += 1
                    self._causes[now.error or now.explanation] = None
        if not self.count:
            return
        summary = self._as_judged_then() if self.sets_run_aside else self._now
        counting = summary.counting
        assert counting is not None
        for name in list(log if self.sets_run_aside else failed):
            verdicts, is_any_new = [], False
            for now, then in self._pairs(log[name]):
                if then and (self.sets_run_aside or has_failed(now)):
                    self.names.add(name)
                    verdict = replace(then, **{key: getattr(now, key) for key in _ABOUT_TODAY})
                elif self.sets_run_aside and now.decided_by == "model":
                    verdict = self._left_open(now)
                else:
                    verdict = now
                    is_any_new |= now.decided_by == "model" and not has_failed(now)
                verdicts.append(counting.again(verdict))
            log[name] = verdicts
            if name in self.names and not is_any_new:
                self.wholly.add(name)
        plugins = sorted({*self._then.plugins, *summary.plugins})
        self.summary = summary.model_copy(
            update={"unlike": list(self._unlike()), "plugins": plugins}
        )

    def notice(self, folder: str) -> str:
        """Say what was kept and why, and how to replace it."""
        kept = plural(self.count, "verdict")
        cause = f"\n  {some_of(list(self._causes), 2)}"
        if not self.sets_run_aside:
            return f"Kept from the earlier run, since this one failed to get them: {kept}.{cause}"
        return (
            f"This run failed to get {kept} that {folder} holds from {self._other_method}, and the "
            "two are never mixed. So the earlier results are kept, and the scores shown are "
            "theirs. To replace them even with errors, move that folder away and run again, or "
            f"give another --out. This run's replies are cached.{cause}"
        )

    def _pairs(self, verdicts: list[Verdict]) -> Iterator[tuple[Verdict, Verdict | None]]:
        """Yield each verdict with the earlier answer to the same question, if there is one."""
        stored = {v.criterion: judges_own(v) for v in self._stored.get(verdicts[0].submission, [])}
        for now in verdicts:
            then = stored.get(now.criterion)
            # Missing work has the same hash as empty work, but must not inherit its score of 0.
            is_answer = then and not has_failed(then) and EMPTY_SUBMISSION not in then.flags
            if not (then and is_answer and then.hash and now.question):
                yield now, None
            elif now.decided_by == "check" and then.method not in (None, now.method):
                yield now, None  # the check's plug-in has changed
            else:
                question = then.question or self._question_for(then.hash, now)
                yield now, then if question == now.question else None

    def _as_judged_then(self) -> Summary:
        """Return this run's summary, but with the earlier run's judge, prompts and settings."""
        then, now = self._then, self._now
        unrecorded = {name: now.settings[name] for name in RECOUNTED_SETTINGS if name != "floor"}
        update = {name: getattr(then, name) for name in _OF_THE_JUDGE}
        update["settings"] = unrecorded | then.settings
        update["hashes"] = now.hashes.model_copy(update={"prompts": then.hashes.prompts})
        return now.model_copy(update=update)

    def _left_open(self, now: Verdict) -> Verdict:
        """Return an error for a question that the earlier judge has not answered."""
        error = f"Not yet judged by {self._other_method}, whose results are kept. Run again."
        blank = vars(Decision(error=error, error_kind="set_aside"))
        return replace(now, **blank, status="error")

    def _unlike(self) -> Iterator[Unlike]:
        """Yield the earlier summary's `unlike` entries for the submissions that keep a verdict."""
        places = {name[:2] for name in self.names}
        for one in self._then.unlike:
            judged_with = {key: value for key, value in one.judged_with.items() if key != "rubric"}
            if judged_with and (one.agent, one.scenario) in places:
                yield one.model_copy(update={"judged_with": judged_with})


def loses_answers(stored: VerdictLog, log: VerdictLog, failed: Collection[SubmissionId]) -> bool:
    """Return whether writing `log` would put an error where a model's verdict is stored."""
    for name in failed:
        errors = {verdict.criterion for verdict in log[name] if has_failed(verdict)}
        earlier = (judges_own(v) for v in stored.get(name, []) if v.criterion in errors)
        if any(v.decided_by == "model" and not v.unresolved for v in earlier):
            return True
    return False


def _differences(then: Summary, now: Summary) -> str:
    """Describe the earlier judge if it, its prompts or its settings differ. Otherwise return ""."""
    if then.judge != now.judge:
        return then.judge
    before, after = then.judged_with(""), now.judged_with("")
    changed = [
        key for key, value in before.items() if key != "rubric" and after.get(key, value) != value
    ]
    return f"{then.judge} with other {some_of([f'`{key}`' for key in changed])}" if changed else ""
