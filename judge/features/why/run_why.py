"""`judge.why`: group a run's lost points into themes, and save them for the report."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Literal, Unpack, overload

from judge.api.load import find_results, read_results, redraw, warn_about
from judge.api.options import JudgeOptions, PathLike, settings_from
from judge.api.sending import send
from judge.api.session import nearest_prompts
from judge.core.errors import InputError, StorageError, check_names
from judge.core.estimate import Estimate
from judge.core.notices import Listener
from judge.core.text import plural
from judge.engine.dry_run import forecast_of, to_estimate
from judge.engine.event_loop import run_sync
from judge.engine.setup import Setup
from judge.features.why.by_model import Sorting
from judge.features.why.current import saved_themes, themes_by_words
from judge.features.why.losses import losses_in
from judge.features.why.themes import Themes, count_themes, results_hash
from judge.grading.prompts import Template
from judge.llm.ledger import add_costs
from judge.llm.replay import Replay
from judge.results.folder import ResultsFolder
from judge.results.run_results import Results
from judge.results.summary import Calls
from judge.rubrics.scenarios import short_path


@overload
def why(
    run: PathLike,
    agent: str | None = None,
    *,
    model: str | None = None,
    dry_run: Literal[False] = False,
    **options: Unpack[JudgeOptions],
) -> Themes: ...


@overload
def why(
    run: PathLike,
    agent: str | None = None,
    *,
    model: str | None = None,
    dry_run: Literal[True],
    **options: Unpack[JudgeOptions],
) -> Estimate: ...


def why(
    run: PathLike,
    agent: str | None = None,
    *,
    model: str | None = None,
    dry_run: bool = False,
    **options: Unpack[JudgeOptions],
) -> Themes | Estimate:
    """Group the points lost by each agent, or only by `agent`, into a few recurring themes.

    Without `model` they are grouped by the criteria's words, and nothing is sent. With it, that
    model names the themes and sorts the verdicts, and the options are those of `Judge`.

    >>> import judge
    >>> _ = judge.batch("runs/2024-06", offline=True)
    >>> [one.agent for one in judge.why("runs/2024-06").agents]
    ['with-skill', 'baseline']
    """
    if not model and (dry_run or options.get("base_url")):
        raise InputError("Without --model, `judge why` calls no model. Name one, or drop the flag.")
    if options.get("record"):
        raise InputError("Themes are not recorded. Their replies are kept in the cache.")
    folder, listener = find_results(run), options.get("listener") or Listener()
    results = read_results(folder, metric=options.get("metric"))
    known = [row.agent for row in results.summary.agents]
    check_names("agent", agents := known if agent is None else [agent], known)
    warn_about(folder, results, listener)
    if model:
        found = _by_model(results, agents, model, dry_run, options)
    else:
        found = Themes(agents=themes_by_words(results, agents))
    if isinstance(found, Estimate):
        return found
    found = found.model_copy(update={"results_hash": results_hash(results)})
    if not found.errors and results.summary.metric == folder.read_summary().metric:
        _save(found, folder, results, listener)
    return found


def _by_model(
    results: Results, agents: Sequence[str], name: str, dry_run: bool, options: JudgeOptions
) -> Themes | Estimate:
    listener = options.get("listener") or Listener()
    settings = settings_from(options, results.run, model=name)
    settings = settings.model_copy(update={"escalate": None, "votes": 1, "probability": False})
    prompts, offline = settings.prompts or nearest_prompts(results.run), options.get("offline")
    setup = Setup.open(
        settings, prompts=prompts, replay=Replay(None, record=False), offline=bool(offline)
    )
    with closing(setup):
        model, template = setup.judges.panel[0], Template("themes", prompts)
        if template.is_users:
            listener.note(f"Prompt: {short_path(template.path)}")
        losses = losses_in(results.scored)
        asked = [loss for agent in agents for loss in losses.by_agent[agent] if not loss.is_empty]
        sorting = Sorting(asked, model, template)
        if dry_run:
            forecasts = run_sync(forecast_of(setup, sorting.run))
            submissions = len({loss.key.submission for loss in asked})
            estimate = to_estimate(setup, forecasts, submissions=submissions, verdicts=len(asked))
            return replace(estimate, batch_cost_usd=None)  # themes are always asked for live

        def progress(done: int) -> None:
            listener.progress("Sorting", done, sorting.size)

        outcome = send(lambda r: sorting.run(r, progress), setup, listener, rehearsal=sorting.run)
    for cause, count in sorting.failures.most_common(3):
        listener.warn(f'{plural(count, "verdict")} not sorted, and so under "other": {cause}')
    titles = dict(zip((loss.key for loss in asked), sorting.titles, strict=True))
    return Themes(
        agents=[count_themes(results, losses, agent, titles, str(model)) for agent in agents],
        errors=sorting.failures.total(),
        calls=Calls.total(outcome.accounts.values()),
        cost_usd=add_costs(*(account.cost for account in outcome.accounts.values())),
    )


def _save(found: Themes, folder: ResultsFolder, results: Results, listener: Listener) -> None:
    """Save the themes beside other agents' up-to-date saved themes, and rewrite the report."""
    try:
        with folder.locked():
            kept = saved_themes(results) | {one.agent: one for one in found.agents}
            update = {"agents": list(kept.values())}
            folder.write_finding("themes.json", found.model_copy(update=update))
            redraw(folder)
    except StorageError as error:
        listener.warn(f"The report was not updated. {error}")
