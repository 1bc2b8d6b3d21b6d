"""Find the submissions in a run folder."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from judge.core.errors import InputError
from judge.core.submission import SubmissionId
from judge.core.text import file_name
from judge.loading.files import RESULT_FILES

EXPECTED = """The expected layout is one of:
    RUN/<agent>/<scenario>/...            any files
    RUN/<agent>/<scenario>/trial-N/...    repeated attempts
    RUN/<agent>/<scenario>.md             one file
    RUN/<eval>/<config>/outputs/...       a skill-creator workspace
Describe any other with --layout, as in --layout '{agent}/eval-{scenario}-output.md'"""

_TRIAL = re.compile(r"(?i)(?:trial|run)[-_]?(\d{1,9})")
_NOT_SUBMISSIONS = re.compile(r"(?i)thumbs\.db|desktop\.ini|(.*[-_. ])?grading\.json|node_modules")


class Place(NamedTuple):
    """Where a submission is."""

    id: SubmissionId
    location: str
    """Not a Path, since a large run has many thousands of these, and a Path is far larger."""
    outputs_only: bool = False

    @property
    def path(self) -> Path:
        return Path(self.location)


def find_places(
    run: Path, layout: str | None, has_rubric: Callable[[str], bool], notify: Callable[[str], None]
) -> list[Place]:
    if not run.is_dir():
        problem = "not a folder or a table" if run.exists() else "no such folder or file"
        raise InputError(
            f"{run}: {problem}. Give the folder that holds one folder per agent, or a table: "
            ".jsonl, .json, .csv, .tsv, .xlsx or .parquet."
        )
    try:
        if layout:
            found = list(_by_pattern(run, layout))
        elif _is_workspace(run, has_rubric):
            found = list(_in_workspace(run, notify))
        else:
            found = list(_by_agent(run, has_rubric, notify))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    paths = defaultdict(list)
    for place in found:
        paths[place.id].append(place.location)
    if clashes := [(name, places) for name, places in paths.items() if len(places) > 1]:
        raise InputError.listing(
            f"{name} is in {len(places)} places: {', '.join(places)}. Keep one, or put the files "
            "of one submission in one folder."
            for name, places in clashes
        )
    return sorted(found, key=lambda place: place.id)


def is_results_folder(path: Path) -> bool:
    return all(os.path.isfile(path / name) for name in RESULT_FILES)


def _entries(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / n for n in names if n[0] not in "._" and not _NOT_SUBMISSIONS.fullmatch(n)]


def _folders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir() and not is_results_folder(path)]


def _trials(place: Path, notify: Callable[[str], None]) -> list[tuple[int, Path]]:
    if place.is_symlink() or not place.is_dir():
        return [(1, place)]
    entries = _entries(place)
    trials = [(int(m[1]), p) for p in entries if (m := _TRIAL.fullmatch(p.name)) and p.is_dir()]
    beside = {p.name for p in entries} - {p.name for _, p in trials} - {"eval_metadata.json"}
    if trials and beside:
        notify(f"{place}: left out, being beside its trial folders: {', '.join(sorted(beside))}")
    return trials or [(1, place)]


def _by_agent(
    run: Path, has_rubric: Callable[[str], bool], notify: Callable[[str], None]
) -> Iterator[Place]:
    for agent in _folders(run):
        name, places = file_name(agent.name), _entries(agent)
        if not places:
            notify(f"{agent} is empty, so it is not counted as an agent.")
        for place in places:
            scenario = file_name(place.name)
            if not place.is_dir() and not has_rubric(scenario):
                scenario = file_name(place.stem)
                if scenario.lower() == "readme" and not has_rubric(scenario):
                    continue
            for trial, path in _trials(place, notify):
                yield Place(SubmissionId(name, sys.intern(scenario), trial), str(path))


def _is_workspace(run: Path, has_rubric: Callable[[str], bool]) -> bool:
    """Our own layout may have `outputs/` at the same depth; its second level names rubrics."""
    configs = [config for scenario in _folders(run) for config in _folders(scenario)]
    if any(has_rubric(config.name) for config in configs):
        return False
    with_outputs = [
        config
        for config in configs
        if any((path / "outputs").is_dir() for _, path in _trials(config, lambda _: None))
    ]
    return any(
        has_rubric(config.parent.name)
        or config.name.endswith("_skill")
        or any(config.parent.glob("eval_metadata.json"))
        or any(config.glob("**/eval_metadata.json"))
        or any(config.glob("**/grading.json"))
        for config in with_outputs
    )


def _in_workspace(run: Path, notify: Callable[[str], None]) -> Iterator[Place]:
    for scenario in _folders(run):
        trials = [
            (config, trial, path)
            for config in _folders(scenario)
            if config.name != "inputs"
            for trial, path in _trials(config, notify)
        ]
        if not any((path / "outputs").is_dir() for _, _, path in trials):
            notify(f"{scenario} has no <config>/outputs, so it is not counted as an eval.")
            continue
        for config, trial, path in trials:
            name = SubmissionId(file_name(config.name), file_name(scenario.name), trial)
            yield Place(name, str(path), outputs_only=True)


def _by_pattern(run: Path, layout: str) -> Iterator[Place]:
    segments = [part for part in layout.replace("\\", "/").split("/") if part not in ("", ".")]
    fields = set(re.findall(r"\{(.*?)\}", layout))
    if not {"agent", "scenario"} <= fields <= {"agent", "scenario", "trial"} or ".." in segments:
        raise InputError(
            f"--layout {layout!r} must be a path inside the run that holds {{agent}} and "
            "{scenario}, and may hold {trial} and *, as in '{agent}/eval-{scenario}-output.md'."
        )
    pattern, places = "", [run]
    for segment in segments:
        for piece in re.split(r"(\{.*?\}|\*)", ("/" if pattern else "") + segment):
            field = piece[1:-1] if piece.startswith("{") and piece.endswith("}") else None
            if field and f"(?P<{field}>" in pattern:
                pattern += f"(?P={field})"
            elif field:
                pattern += f"(?P<{field}>{'[0-9]{1,9}' if field == 'trial' else '[^/]+'})"
            else:
                pattern += "[^/]*" if piece == "*" else re.escape(piece)
        places = [
            path
            for place in places
            if place.is_dir() and (place == run or not is_results_folder(place))
            for path in _entries(place)
            if re.fullmatch(pattern, file_name(path.relative_to(run).as_posix()))
        ]
    for path in places:
        if match := re.fullmatch(pattern, file_name(path.relative_to(run).as_posix())):
            trial = int(match["trial"]) if "trial" in fields else 1
            yield Place(SubmissionId(match["agent"], match["scenario"], trial), str(path))
