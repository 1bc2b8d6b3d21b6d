"""`judge.choose`: try several judges on the labelled verdicts, and save what was found."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from judge.api.load import redraw
from judge.api.options import PathLike, RunOptions, settings_from
from judge.config import Settings
from judge.core.errors import InputError, StorageError
from judge.core.estimate import Estimate
from judge.core.notices import Listener
from judge.core.submission import as_names
from judge.engine.dry_run import to_estimate
from judge.evidence.walk import FileRules
from judge.features.choose.candidate_answers import Answers, ask_each, forecast_each, read_saved
from judge.features.choose.candidates import Candidate, open_candidates
from judge.features.choose.choice_file import Choice
from judge.features.choose.labelled_work import LabelledWork, find_labelled
from judge.features.choose.recommendation import Contest
from judge.llm.ledger import add_costs
from judge.results.folder import DEFAULT_FOLDER, ResultsFolder, home_of
from judge.results.summary import Calls
from judge.sources.registry import find_reader
from judge.sources.source import Selection, Source
from judge.sources.source_reader import ReadOptions

Paths = PathLike | Sequence[PathLike] | None


@overload
def choose(
    run: PathLike,
    *,
    model: Paths = None,
    verdicts: Mapping[str, PathLike] | None = None,
    labels: Paths = None,
    dry_run: Literal[False] = False,
    **options: Unpack[RunOptions],
) -> Choice: ...


@overload
def choose(
    run: PathLike,
    *,
    model: Paths = None,
    verdicts: Mapping[str, PathLike] | None = None,
    labels: Paths = None,
    dry_run: Literal[True],
    **options: Unpack[RunOptions],
) -> Estimate: ...


def choose(
    run: PathLike,
    *,
    model: Paths = None,
    verdicts: Mapping[str, PathLike] | None = None,
    labels: Paths = None,
    dry_run: bool = False,
    **options: Unpack[RunOptions],
) -> Choice | Estimate:
    """Ask several judges about the labelled verdicts only, and recommend one. No score changes.

    `model` lists the candidates, each a model's name or a config file. `verdicts` adds candidates
    whose verdicts are already saved, and maps a name for each to its file. The other options are
    those of `batch`.

    >>> import judge
    >>> verdicts = judge.batch("runs/2024-06", offline=True).verdicts
    >>> verdicts[["agent", "scenario", "criterion", "verdict"]].to_csv("labels.csv")
    >>> found = judge.choose("runs/2024-06", model=["openai", "anthropic"], labels="labels.csv")
    >>> sorted(one.judge for one in found.judges)
    ['anthropic', 'openai']
    """
    if not (model or verdicts):
        raise InputError("Name the judges to compare, with --model JUDGE or --verdicts NAME=FILE.")
    if options.get("record"):
        raise InputError("A choice is not recorded. Its replies are kept in the cache.")
    path, listener = Path(run).expanduser(), options.get("listener") or Listener()
    if (given := ResultsFolder(path)).has_results():
        path, options["out"] = (path / given.read_summary().run).resolve(), path
    settings = settings_from(options, path)
    folder = ResultsFolder(settings.out or home_of(path) / DEFAULT_FOLDER)
    with ExitStack() as stack:
        candidates = open_candidates(_listed(model), path, options, stack)
        _check_names([*(one.name for one in candidates), *(verdicts or ())])
        rules = candidates[0].setup.rules if candidates else _rules(settings)
        scenarios = as_names(options.get("scenario"))
        reader = find_reader(path, ReadOptions(settings, rules, listener, scenarios))
        source = Source(reader, keep_criteria=True)
        selection = Selection(source, as_names(options.get("agent")), scenarios)
        files = [Path(file).expanduser() for file in _listed(labels)]
        work = find_labelled(selection, rules, files, home_of(path), folder)
        saved = [
            read_saved(name, Path(file).expanduser(), selection, work)
            for name, file in (verdicts or {}).items()
        ]
        notes = [*work.notes, *(note for one in saved for note in one.notes)]
        for warning in (*folder.warnings, *notes):
            listener.warn(warning)
        if dry_run:
            return _estimate(candidates, work, settings)
        asked = list(ask_each(candidates, work, settings.max_cost, listener))
    found = _choice(work, [*asked, *saved], notes)
    if any(one.labels for one in found.judges):
        _save(found, folder, listener)
    # A server's address can hold a password, so these lines are added only after saving.
    config = next((one.config for one in candidates if one.name == found.recommended), None)
    return found.model_copy(update={"config": config})


def _listed(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())


def _check_names(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"Two candidates are called {name}. Name each one once.")


def _rules(settings: Settings) -> FileRules:
    return FileRules(
        ignore=settings.ignore,
        allow_secrets=settings.allow_secrets,
        transcripts=settings.transcripts,
        key_variables=(settings.api_key_env,),
    )


def _estimate(candidates: list[Candidate], work: LabelledWork, settings: Settings) -> Estimate:
    """Add up the candidates' estimates."""
    each = [
        to_estimate(one.setup, forecasts, submissions=0, verdicts=len(work.people))
        for one, forecasts in zip(candidates, forecast_each(candidates, work), strict=True)
    ]
    sums: dict[str, Any] = {
        field.name: add_costs(*(getattr(one, field.name) for one in each))
        for field in fields(Estimate)
        if field.name != "judge"
    }
    return replace(
        Estimate(judge=", ".join(one.name for one in candidates) or "saved verdicts", **sums),
        submissions=len(work.submissions),
        max_cost=settings.max_cost,
        batch_cost_usd=None,  # candidates are always asked live
    )


def _choice(work: LabelledWork, candidates: list[Answers], notes: list[str]) -> Choice:
    contest = Contest(work.people, candidates)
    accounts = [account for one in candidates for account in one.accounts]
    return Choice(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        labels=len(work.people),
        scenarios=len({key.scenario for key in work.people}),
        judges=contest.judges,
        pairs=list(contest.pairs()),
        best=contest.best.judge if contest.best else None,
        recommended=contest.recommended.judge if contest.recommended else None,
        advice=list(contest.advice()),
        labels_needed=contest.labels_needed(),
        notes=notes,
        calls=Calls.total(accounts),
        cost_usd=add_costs(*(account.cost for account in accounts)),
    )


def _save(found: Choice, folder: ResultsFolder, listener: Listener) -> None:
    try:
        folder.write_finding("choice.json", found)
        if folder.has_results():
            redraw(folder)
    except (StorageError, InputError) as error:
        listener.warn(f"The report was not updated. {error}")
