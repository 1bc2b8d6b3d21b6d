"""Score one file or folder, and write its reward for a verifier."""

import json
import os
import re
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Unpack, overload

from judge import atomic
from judge.api.graded import Graded
from judge.api.items import Extras, RubricLike, to_submission
from judge.api.options import JudgeOptions, PathLike, settings_from
from judge.api.run_notices import FileNotices, about_unresolved
from judge.api.sending import send
from judge.api.session import prompts_among, require_writable
from judge.config import config_among
from judge.core.errors import InputError
from judge.core.estimate import Estimate
from judge.core.notices import Listener
from judge.core.scoring import DECIMALS
from judge.core.submission import Submission
from judge.core.text import file_name, some_of
from judge.engine.dry_run import forecast, to_estimate
from judge.engine.event_loop import run_sync
from judge.engine.grading_run import Judged
from judge.engine.setup import Setup, about_probability
from judge.evidence.changes.differences import closing_base
from judge.evidence.workspaces import Without
from judge.llm.ledger import add_costs
from judge.llm.replay import Replay
from judge.results.summary import Calls
from judge.rubrics.remarks import RubricRemarks
from judge.rubrics.scenarios import rubric_file_in, scenario_folder, short_path, task_file_in
from judge.sources.traces.trace_files import read_traces

_REWARD = re.compile(rb'(?s)[-+\d.e\s]*|\s*\{.*"reward".*')


class ScoreOptions(JudgeOptions, total=False):
    """The keywords of `score`."""

    model: str | None
    task: PathLike | None
    reference: PathLike | None
    transcript: PathLike | None
    reward_file: PathLike | None


@dataclass(frozen=True, kw_only=True, repr=False)
class ScoredOutput(Graded):
    """What `score` returns: a `Graded`, plus its reward, the judge's name and the cost.

    >>> import judge, pathlib
    >>> _ = pathlib.Path("answer.md").write_text("It is Paris.")
    >>> found = judge.score("answer.md", ["Names Paris"], model="openai")
    >>> found.score, found.reward, found.calls.sent
    (100.0, 1.0, 1)
    """

    judge: str
    calls: Calls
    cost_usd: float | None

    @property
    def reward(self) -> float | None:
        """The lowest possible score, from 0 to 1. None if the judge failed or nothing applies."""
        if self.errors or self.score_min is None:
            return None
        return round(max(0.0, self.score_min) / 100, DECIMALS)


@overload
def score(
    output: PathLike,
    rubric: PathLike | RubricLike,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[ScoreOptions],
) -> ScoredOutput: ...


@overload
def score(
    output: PathLike,
    rubric: PathLike | RubricLike,
    *,
    dry_run: Literal[True],
    **options: Unpack[ScoreOptions],
) -> Estimate: ...


def score(
    output: PathLike,
    rubric: PathLike | RubricLike,
    *,
    dry_run: bool = False,
    **options: Unpack[ScoreOptions],
) -> ScoredOutput | Estimate:
    """Score one file or folder, as `judge score` does. A `str` is always a path.

    `task`, `reference` and `transcript` name files. `reward_file` gets a number from 0 to 1, and
    is absent afterwards if there is no reward. The other options are those of `Judge`.

    >>> import judge, pathlib
    >>> _ = pathlib.Path("answer.md").write_text("It is Paris.")
    >>> _ = judge.score("answer.md", ["Names Paris"], model="openai", reward_file="reward.txt")
    >>> pathlib.Path("reward.txt").read_text()
    '1.0\\n'
    """
    listener, work = options.get("listener") or Listener(), Path(output).expanduser()
    rubric = Path(rubric).expanduser() if isinstance(rubric, str | os.PathLike) else rubric
    extras: Extras = {
        "task": _path(options.pop("task", None)),
        "reference": _path(options.pop("reference", None)),
        "transcript": _path(options.pop("transcript", None)),
    }
    given = [path for path in (rubric, *extras.values()) if isinstance(path, Path)]
    target = _path(options.pop("reward_file", None))
    if target and not dry_run:
        _clear(target, [work, *given], rubric)
    if not os.path.exists(work):
        raise InputError(
            f"{str(work)[:200]}: no such file or folder. Check the path. To score a text from "
            "Python, use Judge.score."
        )
    # A file of traces can hold earlier scores, which the judge must not see.
    if work.is_file() and next(read_traces(work), None):
        raise InputError(f"{work} holds traces. Score them with `judge batch` and --rubrics.")
    with closing(_open(work, rubric, options, listener)) as setup:
        item = {"output": work, "rubric": rubric, "scenario": _name_of(work), **extras}
        submission = to_submission(item, None, setup.rules, setup.settings.base)
        start = submission.base.files if submission.base else None
        submission = _without_own_files(
            submission, work, [*given, *_files_read_with(rubric)], listener
        )
        remarks = RubricRemarks()
        remarks.add(submission.id.scenario, submission.rubric)
        remarks.tell(listener)
        with closing_base(start):
            if dry_run:
                return _estimate(setup, submission, listener)
            found = _grade(setup, submission, listener)
    if target and found.reward is not None:
        value = {"reward": found.reward} if target.suffix.lower() == ".json" else found.reward
        atomic.write_text(target, json.dumps(value) + "\n")
    return found


def _path(value: PathLike | None) -> Path | None:
    return None if value is None else Path(value).expanduser()


def _name_of(work: Path) -> str:
    return file_name(work.resolve().name) or "output"


def _clear(target: Path, inputs: list[Path], rubric: object) -> None:
    """Delete any earlier reward file, so that a failed run can't leave a stale reward behind."""
    with suppress(InputError):  # it is raised again when the rubric is read
        inputs = [*inputs, *_files_read_with(rubric)]
    place, taken = target.resolve(), {path.resolve() for path in inputs}
    is_among_inputs = target.is_file() and not taken.isdisjoint(place.parents)
    if target.is_dir() or place in taken or (is_among_inputs and not _holds_a_reward(target)):
        raise InputError(f"{target} is a folder, or an input. Give --reward-file a new file.")
    require_writable(target.parent, "Choose another --reward-file.")
    try:
        target.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{target}: {error.strerror}. Choose another --reward-file.") from None


def _holds_a_reward(file: Path) -> bool:
    """Return whether a file is blank, is a number, or is JSON with a `reward`."""
    with suppress(OSError), file.open("rb") as opened:
        return bool(_REWARD.fullmatch(opened.read(1_000)))
    return False


def _open(work: Path, rubric: object, options: ScoreOptions, listener: Listener) -> Setup:
    """Open the judge, with the config and prompts that lie near the rubric."""
    if options.get("record"):
        raise InputError("One score is not recorded. Its replies are kept in the cache.")
    near = _folders_to_trust(work.resolve(), rubric)
    options["config"] = options.get("config") or config_among(near)
    if not options["config"] and Path.cwd() not in near and os.path.isfile("config.yaml"):
        listener.warn(
            "config.yaml is not read, as the agent may have written it. If it is yours, add "
            "--config config.yaml."
        )
    settings = settings_from(options, near=None)
    setup = Setup.open(
        settings,
        prompts=settings.prompts or prompts_among(near),
        replay=Replay(None, record=False),
        offline=options.get("offline", False),
    )
    if overridden := setup.prompts.overridden:
        listener.note(f"Prompts: {', '.join(str(short_path(file)) for file in overridden)}")
    for note in about_probability(setup, None):
        listener.note(note)
    return setup


def _folders_to_trust(work: Path, rubric: object) -> list[Path]:
    """List the folders to search for a config and prompts, leaving out the agent's own.

    These are the folders above the rubric, and then the working folder.

    A verifier starts in the agent's folder, where the agent could have written a config.yaml that
    names a judge of its choice.
    """
    here = Path.cwd()
    if isinstance(rubric, Path):
        path = rubric.resolve()
        folders = [path, *path.parents] if path.is_dir() else [*path.parents]
        folders += [] if work.is_relative_to(here) else [here]
    else:
        folders = [here, *here.parents]
    return [folder for folder in folders if not folder.is_relative_to(work)]


def _files_read_with(rubric: object) -> list[Path]:
    """List a rubric's file, and the reference and task files that are loaded with it."""
    if not isinstance(rubric, Path):
        return []
    file = rubric_file_in(rubric) if rubric.is_dir() else rubric
    folder = scenario_folder(file)
    return [file, *folder.glob("reference.*"), *filter(None, [task_file_in(folder)])]


def _without_own_files(
    submission: Submission, work: Path, own: list[Path], listener: Listener
) -> Submission:
    """Hide the `own` files, such as the rubric and task, if they are in the output's folder."""
    root = work.resolve()
    if any(path.resolve() == root and path.is_file() for path in own):
        raise InputError(f"{work} is given as the output, and as something else too. Give another.")
    inside = {path.resolve() for path in own if root in path.resolve().parents}
    names = sorted(file_name(path.relative_to(root).as_posix()) for path in inside)
    if not names or submission.files is None:
        return submission
    listener.note(f"Not counted as output: {some_of(names)}")
    if base := submission.base:  # or they would show as deleted
        in_base = [name.removeprefix(base.root or "").lstrip("/") for name in names]
        base = replace(base, files=Without(base.files, in_base))
    return replace(submission, files=Without(submission.files, names), base=base)


def _estimate(setup: Setup, submission: Submission, listener: Listener) -> Estimate:
    judged: list[Judged] = []
    found = run_sync(forecast(setup, [submission], judged.append))
    _tell_of_files(judged[0], listener)
    verdicts = judged[0].verdicts
    checks = sum(verdict.decided_by == "check" for verdict in verdicts)
    whole = to_estimate(setup, found, submissions=1, verdicts=len(verdicts), without_model=checks)
    return replace(whole, batch_cost_usd=None)  # one score is always sent live


def _grade(setup: Setup, submission: Submission, listener: Listener) -> ScoredOutput:
    judged: list[Judged] = []
    outcome = send(
        lambda run: run.grade_all([submission], judged.append),
        setup,
        listener,
        rehearsal=lambda run: run.grade_all([submission], None),
        progress=lambda done: listener.progress("Judging", done, len(submission.rubric.criteria)),
    )
    verdicts, accounts = judged[0].verdicts, outcome.accounts.values()
    _tell_of_files(judged[0], listener)
    errors = [verdict for verdict in verdicts if verdict.status == "error"]
    for notice in about_unresolved(errors, outcome.stopped):
        listener.warn(notice)
    if setup.judges.caveat and any(v.decided_by == "model" and v.verdict for v in verdicts):
        listener.warn(setup.judges.caveat)
    metric = setup.settings.metric_for(submission.rubric)
    return ScoredOutput(
        **vars(Graded.of(verdicts, setup.settings.floor, metric)),
        judge=setup.judges.name,
        calls=Calls.total(accounts),
        cost_usd=add_costs(*(account.cost for account in accounts)),
    )


def _tell_of_files(judged: Judged, listener: Listener) -> None:
    notices = FileNotices()
    notices.add(judged)
    for notice in notices:
        listener.warn(notice)
