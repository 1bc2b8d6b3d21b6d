"""Everything that a run needs, found and validated before anything is sent."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judge.config import Settings, folders_near, load_settings
from judge.core.errors import InputError, StorageError
from judge.core.listener import Listener
from judge.core.submission import Names, SubmissionId, as_names
from judge.core.verdict import missing
from judge.engine.judges import Judges
from judge.engine.plan import Plan
from judge.grading.prompt import Prompts
from judge.llm.cache import ReplyCache, default_folder
from judge.llm.calls import Usage
from judge.llm.client import Memory
from judge.llm.prices import Tariff
from judge.llm.replay import Replay
from judge.loading.files import FileRules
from judge.loading.runs import load_run, shown
from judge.store import labels, results
from judge.store.snapshots import Snapshots
from judge.store.summary import Summary

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Session:
    run: Path
    out: Path
    plan: Plan
    agents: list[str]
    scenarios: list[str]
    earlier: Summary | None
    labels: labels.LabelFile
    snapshots: Snapshots
    listener: Listener

    @property
    def narrowed(self) -> bool:
        return bool(self.agents or self.scenarios)

    def covers(self, name: SubmissionId) -> bool:
        agents, scenarios = self.agents or [name.agent], self.scenarios or [name.scenario]
        return name.agent in agents and name.scenario in scenarios


@contextmanager
def open_session(
    run: PathLike,
    *,
    config: PathLike | None = None,
    agent: Names = None,
    scenario: Names = None,
    offline: bool = False,
    record: bool = False,
    batch_prices: bool = False,
    listener: Listener | None = None,
    **flags: Any,
) -> Iterator[Session]:
    run, listener = Path(run).expanduser(), listener or Listener()
    settings = load_settings(run, Path(config) if config else None, flags)
    judges = Judges.chosen_in(settings)
    rules = FileRules(
        ignore=settings.ignore,
        allow_secrets=settings.allow_secrets,
        images=any(model.images for model in judges.models),
    )
    agents, scenarios = as_names(agent), as_names(scenario)
    jobs = load_run(run, settings, rules, agents, scenarios, listener)
    prompts = Prompts(_prompt_folder(run, settings), partial=settings.partial)
    if prompts.overridden:
        listener.note(f"Prompts: {', '.join(str(shown(path)) for path in prompts.overridden)}")
    tariffs = {m: Tariff(m, settings.prices, batch=batch_prices) for m in judges.models}
    for model, tariff in tariffs.items() if settings.max_cost is not None else ():
        if tariff.cost(Usage()) is None:
            raise InputError(
                f"--max-cost needs a price for {model}, and none is known. Give one in "
                "config.yaml, in US dollars per million tokens:\n  judge:\n    prices:\n"
                f'      "{model.name}": {{input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}}'
            )
    out = settings.out or run / results.DEFAULT_FOLDER
    earlier = _earlier_summary(out, run, judges.name, narrowed=bool(agents or scenarios))
    label_file, replay = labels.LabelFile(run / labels.FILE_NAME), Replay(run, record=record)
    label_file.match(  # rows that contradict each other are found now, and not after the calls
        missing(job.submission.id, c.name, "", "", 0) for job in jobs for c in job.rubric.criteria
    )
    with ExitStack() as stack:
        try:
            cache = stack.enter_context(closing(ReplyCache(settings.cache_dir or default_folder())))
        except StorageError as error:
            raise InputError(str(error)) from None
        snapshots = stack.enter_context(closing(Snapshots()))
        plan = Plan(
            jobs=jobs,
            settings=settings,
            judges=judges,
            prompts=prompts,
            rules=rules,
            memory=Memory(cache=cache, replay=replay, offline=offline),
            tariffs=tariffs,
            keep=lambda job, *rest: snapshots.add(job.submission.id, job.rubric, *rest),
        )
        yield Session(
            run=run,
            out=out,
            plan=plan,
            agents=agents,
            scenarios=scenarios,
            earlier=earlier,
            labels=label_file,
            snapshots=snapshots,
            listener=listener,
        )


def require_writable(folder: Path, remedy: str) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{folder} is not a folder that can be written to. {remedy}")


def _prompt_folder(run: Path, settings: Settings) -> Path | None:
    if settings.prompts and not settings.prompts.is_dir():
        raise InputError(f"{settings.prompts}: no such folder. Check `prompts` in the config.")
    near = (folder / "prompts" for folder in folders_near(run))
    return settings.prompts or next((path for path in near if any(path.glob("judge-*.md"))), None)


def _earlier_summary(out: Path, run: Path, judge: str, *, narrowed: bool) -> Summary | None:
    if not results.has_results(out):
        return None
    try:
        earlier = results.read_summary(out)
    except InputError as error:
        if narrowed or isinstance(error, results.NewerFormatError):
            raise
        return None  # a full run mends it
    if narrowed and earlier.judge != judge:
        raise InputError(
            f"The results in {out} are by {earlier.judge}, and judges are never mixed in one "
            f"leaderboard. Put those of {judge} elsewhere with --out, or judge the whole run."
        )
    other_run = (out / earlier.run).resolve()
    if narrowed and other_run.is_dir() and other_run != run.resolve():
        raise InputError(f"The results in {out} are of {other_run}. Choose another --out.")
    return earlier
