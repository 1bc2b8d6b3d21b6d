"""Write a first rubric from a task, and try it on good and bad examples."""

import json
import os
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, Unpack, overload

import yaml

from judge.api.graded import Graded
from judge.api.options import JudgeOptions, PathLike, settings_from
from judge.api.run_notices import FileNotices, about_unresolved
from judge.api.sending import send
from judge.api.session import nearest_prompts, require_writable
from judge.core.errors import InputError, JudgeError, StorageError
from judge.core.estimate import Estimate
from judge.core.notices import Listener, Notice
from judge.core.rubric import Criterion, Rubric
from judge.core.text import one_line
from judge.engine.dry_run import forecast_of, to_estimate
from judge.engine.event_loop import run_sync
from judge.engine.grading_run import GradingRun, Judged, Outcome
from judge.engine.setup import Setup
from judge.features.draft.drafted import Draft, Example
from judge.features.draft.examples import GivenExample, Works, given_examples, separation
from judge.features.draft.repair import DraftedCriteria, parse_draft
from judge.features.draft.request import MOST_CRITERIA, draft_request
from judge.grading.asker import failure
from judge.grading.prompts import Template
from judge.llm.calls import Fault, Reply, Request
from judge.llm.ledger import add_costs
from judge.llm.replay import Replay
from judge.rubrics.scenarios import load_lone_task, scenario_folder, short_path, task_file_in
from judge.sources.in_memory import path_or_text

FORMATS = (".json", ".yaml", ".yml")

# Before a draft exists, a dry run estimates the cost of scoring the examples with these criteria.
_STAND_INS = tuple(
    Criterion(name=f"Criterion {number}", description=f"Stands in for criterion {number}.")
    for number in range(MOST_CRITERIA)
)


class DraftOptions(JudgeOptions, total=False):
    """The keywords of `draft`."""

    model: str | None
    out: PathLike | None
    good: Works
    bad: Works


@overload
def draft(
    task: PathLike | bytes, *, dry_run: Literal[False] = False, **options: Unpack[DraftOptions]
) -> Draft: ...


@overload
def draft(
    task: PathLike | bytes, *, dry_run: Literal[True], **options: Unpack[DraftOptions]
) -> Estimate: ...


def draft(
    task: PathLike | bytes, *, dry_run: bool = False, **options: Unpack[DraftOptions]
) -> Draft | Estimate:
    """Have the judge write a rubric for a task: a file, a scenario's folder, or the text itself.

    `out` names a new JSON or YAML file to write the rubric to. `good` and `bad` are examples of
    work, one or several of each, which are scored by the new rubric. The other options are those of
    `Judge`.

    >>> import judge
    >>> found = judge.draft("rubrics/audit-log", model="openai", out="new/criteria.json")
    >>> judge.load_rubric(found.path).criteria == found.criteria
    True
    """
    good, bad, out = options.pop("good", None), options.pop("bad", None), options.pop("out", None)
    if options.get("record"):
        raise InputError("A draft is not recorded. Its replies are kept in the cache.")
    target = None if out is None else _new_file(Path(out).expanduser())
    source = task if isinstance(task, bytes) else path_or_text(task)
    near = source if isinstance(source, Path) else Path("task")
    listener, settings = options.get("listener") or Listener(), settings_from(options, near)
    prompts, offline = settings.prompts or nearest_prompts(near), options.get("offline", False)
    setup = Setup.open(
        settings, prompts=prompts, replay=Replay(None, record=False), offline=offline
    )
    with closing(setup):
        unread: list[Notice] = []
        scenario = load_lone_task(source, setup.rules, unread.append)
        template = Template("draft", prompts)
        if template.is_users:
            listener.note(f"Prompt: {short_path(template.path)}")
        job = _Drafting(
            setup=setup,
            scenario=scenario,
            request=draft_request(scenario, setup.judges.panel[0], template, unread.append),
            examples=given_examples(good, bad, scenario, setup),
            unread=unread,
            listener=listener,
        )
        for notice in unread:
            listener.warn(one_line(str(notice)))
        return job.estimate() if dry_run else job.execute(target)


@dataclass(frozen=True, kw_only=True)
class _Drafting:
    """A job that drafts a rubric for one task. Its task and examples are already validated."""

    setup: Setup
    scenario: Rubric
    request: Request
    examples: list[GivenExample]
    unread: list[Notice]
    """Notices about the parts of the task's files that were not read."""
    listener: Listener

    def estimate(self) -> Estimate:
        """Return what drafting and scoring the examples would send and cost."""
        verdicts: list[int] = []
        found = run_sync(forecast_of(self.setup, partial(self._rehearse, verdicts=verdicts)))
        estimate = to_estimate(
            self.setup, found, submissions=len(self.examples), verdicts=sum(verdicts)
        )
        if self.examples and not estimate.cached:
            self.listener.note(f"With no draft yet, the examples count {MOST_CRITERIA} criteria.")
        return replace(estimate, batch_cost_usd=None)  # a draft is always sent live

    def execute(self, target: Path | None) -> Draft:
        """Draft the rubric, write it to `target` if there is one, and score the examples."""
        job, rehearsal = partial(self._run, target=target), partial(self._rehearse, verdicts=[])
        return send(job, self.setup, self.listener, rehearsal=rehearsal)

    async def _ask(self, run: GradingRun) -> DraftedCriteria | Reply:
        client = run.clients[self.setup.judges.panel[0]]
        return await client.ask(self.request, partial(parse_draft, scenario=self.scenario))

    async def _rehearse(self, run: GradingRun, verdicts: list[int]) -> Outcome:
        """Make the calls of `_run` with no side effects. Append the verdict count to `verdicts`."""
        written = await self._ask(run)
        criteria = _STAND_INS if isinstance(written, Reply) else tuple(written.criteria)
        rubric = replace(self.scenario, criteria=criteria)
        verdicts.append(len(criteria) * len(self.examples))
        submissions = [example.submission(rubric, self.setup) for example in self.examples]
        return await run.grade_all(submissions, None)

    async def _run(self, run: GradingRun, target: Path | None) -> Draft:
        model = self.setup.judges.panel[0]
        self.listener.note(f"Drafting with {model}...")
        written = await self._ask(run)
        if isinstance(written, Reply):
            raise JudgeError(f"No rubric was drafted. {_reason_for_failure(written, str(model))}")
        for remark in written.remarks:
            self.listener.warn(one_line(remark))
        found = Draft(
            criteria=tuple(written.criteria),
            task=self.scenario.task,
            inputs=self.scenario.inputs,
            inputs_folder=self.scenario.inputs_folder,
            references=self.scenario.references,
            model=str(model),
            remarks=(*map(str, self.unread), *written.remarks),
            path=target,
        )
        if target:
            _write_new(target, found)
            if not task_file_in(folder := scenario_folder(target)):
                self.listener.note(f"For a judge to see the task, put it in {folder / 'task.md'}.")
        examples = await self._try_out(run, found)
        accounts = run.outcome.accounts.values()
        return replace(
            found,
            examples=examples,
            separation=separation(examples),
            calls=sum(account.sent for account in accounts),
            cost_usd=add_costs(*(account.cost for account in accounts)),
        )

    async def _try_out(self, run: GradingRun, rubric: Rubric) -> tuple[Example, ...]:
        """Score the good and bad examples by the drafted rubric."""
        notices, graded = FileNotices(), {}

        def take(judged: Judged) -> None:
            notices.add(judged)
            graded[judged.submission.id] = Graded.of(judged.verdicts, self.setup.settings.floor)
            self.listener.progress("Scoring the examples", len(graded), len(names))

        submissions = [one.submission(rubric, self.setup) for one in self.examples]
        names = {submission.id for submission in submissions}
        for one in self.examples:
            if name := one.shown_as(rubric):
                self.listener.note(f"{one.name} is judged under the name {name}.")
        await run.grade_all(submissions, take)
        verdicts = [verdict for one in graded.values() for verdict in one.verdicts]
        unresolved = about_unresolved(verdicts, run.stopped, notices.with_unseen_work)
        for notice in (*notices, *unresolved):
            self.listener.warn(notice)
        if graded and self.setup.judges.caveat:
            self.listener.warn(self.setup.judges.caveat)
        return tuple(
            Example(kind=one.kind, name=one.name, graded=graded[submission.id])
            for one, submission in zip(self.examples, submissions, strict=True)
        )


def _reason_for_failure(reply: Reply, model: str) -> str | None:
    if reply.fault is Fault.NOT_RECORDED:
        return "It is not in the cache. Run without --offline."
    return failure(reply, model).error


def _new_file(path: Path) -> Path:
    """Check that a draft can be written to `path` without overwriting anything."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a new file, such as {path / 'criteria.json'}.")
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and a draft overwrites nothing. Give --out a new file.")
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: a draft is JSON or YAML. End its name in .json or .yaml.")
    require_writable(path.parent, "Choose another --out.")
    return path


def _write_new(path: Path, found: Draft) -> None:
    if path.suffix.lower() == ".json":
        text = json.dumps(found.document, indent=2, ensure_ascii=False) + "\n"
    else:
        text = yaml.safe_dump(found.document, sort_keys=False, allow_unicode=True, width=100)
    is_ours = False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:  # it may have appeared since the check
            is_ours = True
            file.write(text)
    except OSError as error:
        if is_ours:
            with suppress(OSError):
                path.unlink()
        raise StorageError(
            f"{path} can't be written: {error.strerror}. Run it again with another --out; the "
            "draft is cached, so that is free."
        ) from None
