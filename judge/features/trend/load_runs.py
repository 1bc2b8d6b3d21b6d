"""Read several runs' results, and follow each agent across them. Nothing here calls a model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from judge.api.load import checked_metric, find_results, read_results
from judge.api.options import PathLike
from judge.api.run_notices import about_labels
from judge.atomic import write_text
from judge.core.errors import InputError
from judge.core.notices import Listener
from judge.core.paths import TABLES, ending_of
from judge.core.scoring import Metric
from judge.core.submission import Names, as_names
from judge.core.text import file_name
from judge.features.trend.chart import chart_svg
from judge.features.trend.series import Trend
from judge.features.trend.timeline import NamedRun, Order, about_order, in_order
from judge.results.compare.sides import Renames
from judge.results.folder import DEFAULT_FOLDER, TABLE_HOME_SUFFIX, ResultsFolder
from judge.results.run_results import Results, run_names

Scored = PathLike | Results


def trend(
    *runs: Scored | Iterable[Scored],
    order: Order = "created",
    rename: Renames = None,
    agent: Names = (),
    scenario: Names = (),
    metric: Metric | None = None,
    chart: PathLike | None = None,
    listener: Listener | None = None,
) -> Trend:
    """Track each agent's score across scored runs, on the scenarios and criteria they share.

    Give each run as its folder, its table, its results folder or its `Results`. `rename` maps an
    agent's old name to its new one, and `chart` names an SVG file to write. `metric` defaults to
    the latest run's.

    >>> import judge
    >>> runs = [judge.batch("runs/2024-06", offline=True, out=out) for out in ("may", "june")]
    >>> found = judge.trend(runs, chart="trend.svg")
    >>> [run.name for run in found.runs], found.changes["baseline"].difference_range
    (['may', 'june'], (0.0, 0.0))
    """
    if order not in get_args(Order):
        raise InputError(f"--order {order}: choose one of {', '.join(get_args(Order))}.")
    if chart is not None and Path(chart).suffix.lower() != ".svg":
        raise InputError(f"{chart}: the chart is an SVG file, so give a name that ends in .svg.")
    listener = listener or Listener()
    given, warnings = _named(_read(_flat(runs), listener))
    ordered = in_order(given) if order == "created" else given
    if order == "created":
        warnings += about_order(given, ordered)
    found = Trend(
        ordered,
        rename=rename,
        agents=as_names(agent),
        scenarios=as_names(scenario),
        warnings=warnings,
        metric=checked_metric(metric),
    )
    if chart is not None:
        write_text(Path(chart).expanduser(), chart_svg(found))
    for warning in found.warnings:
        listener.warn(warning)
    return found


def _read(runs: Sequence[Scored], listener: Listener) -> list[tuple[str, Results]]:
    """Return each run's path as given, and its results.

    Files that are not runs, which `runs/*` may match, are skipped with a warning.
    """
    found, problems = [], []
    for run in runs:
        if isinstance(run, Results):
            found.append((file_name(str(run.folder)), run))
            continue
        try:
            folder = find_results(run)
            found.append((file_name(os.fspath(run)), read_results(folder)))
        except InputError as error:
            path = Path(run).expanduser()
            if path.is_file() and ending_of(path.name) not in TABLES:
                listener.warn(f"{path} is not a run, so it is passed over.")
            elif _holds_runs(path):
                problems.append(f"{path} is a folder of runs. Name them, as in {path / '*'}.")
            else:
                problems.append(str(error))
        else:
            for warning in folder.warnings:
                listener.warn(warning)
    if problems:
        raise InputError.listing(problems)
    if not found:
        raise InputError("Name the scored runs to follow, as in `judge trend runs/*`.")
    return found


def _flat(runs: Iterable[Scored | Iterable[Scored]]) -> list[Scored]:
    flat: list[Scored] = []
    for run in runs:
        flat += [run] if isinstance(run, str | os.PathLike | Results) else run
    return flat


def _holds_runs(path: Path) -> bool:
    if (path / DEFAULT_FOLDER).exists():
        return False
    inside = (*path.glob("*/"), *path.glob(f"*/{DEFAULT_FOLDER}"))
    return any(ResultsFolder(folder).has_results() for folder in inside)


def _named(runs: Sequence[tuple[str, Results]]) -> tuple[list[NamedRun], list[str]]:
    """Return (the runs with short names, warnings). Results that are given twice count once."""
    unique: dict[object, tuple[str, Results]] = {}
    warnings = []
    for given, results in runs:
        key = results.folder.resolve(), results.summary.dates
        if key not in unique:
            unique[key] = given, results
        elif not given.endswith(TABLE_HOME_SUFFIX):
            warnings.append(f"{given} has the same results as {unique[key][0]}; they count once.")
    names = run_names([results.place for _, results in unique.values()])
    named = [
        NamedRun(given, name, results)
        for name, (given, results) in zip(names, unique.values(), strict=True)
    ]
    return named, [*warnings, *_about_each(named)]


def _about_each(runs: Iterable[NamedRun]) -> Iterator[str]:
    for _, name, results in runs:
        for line in (*results.warnings, *about_labels(results)):
            yield f"In {name}: {line}"
