"""Work out from a run folder's layout which files are each agent's submissions.

There are three layouts: a folder for each agent, a skill-creator workspace, and a pattern given
with --layout. In the first two, numbered folders may be a scenario's trials or parts of one
submission, and this module tells which.
"""

import glob
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from judge.core.errors import InputError
from judge.core.notices import Notice, Notify, guessed, not_read
from judge.core.submission import SubmissionId
from judge.core.text import file_name, in_natural_order, some_of
from judge.evidence.walk import RESULT_FILES, are_results, holds_grades, is_named_as_grading
from judge.sources.folders import executions

_DIGITS = re.compile("[0-9]{1,9}")
_TRIAL = re.compile(r"(?i)(trial|attempt|run)[-_ .#]*(\d{1,9})")
_LIKE_A_TRIAL = re.compile(
    r"(?i)(trial|attempt|run)[-_ .].*|(trial|attempt|run|try|sample|seed|rollout|rep|repeat"
    r"|repetition|replicate|epoch|take|iter|iteration|t|r|v|)[-_ .=]*\d+"
)
BOOKKEEPING = {"eval_metadata.json", "benchmark.json", "benchmark.md", "timing.json"}
_SETUP = re.compile(r"(?i).*\.log|(config|meta(data)?|task|prompt)\.\w+|inputs")
_NOTES = re.compile(r"(?i)(readme|notes?)(\.\w+)?")
_MEASUREMENTS = re.compile(
    r"(?i).*\.(csv|tsv|jsonl?|ya?ml|log|out|png|jpe?g|svg|np[yz]|pkl|pth?|ckpt|safetensors|h5|bin"
    r"|parquet)|.*(log|std(out|err)|metrics|tfevents).*"
)

EXPECTED = """The expected layout is one of:
    RUN/<agent>/<scenario>/...            any files
    RUN/<agent>/<scenario>/trial-N/...    repeated attempts
    RUN/<agent>/<scenario>.md             one file
    RUN/<eval>/<config>/outputs/...       a skill-creator workspace
Describe any other with --layout, as in --layout '{agent}/eval-{scenario}-output.md'"""

_TRIAL_PATTERNS = ("[0-9]{1,9}", "[^/]+")
_START_BYTES = 1_000_000
_NOT_SUBMISSIONS = re.compile(r"(?i)thumbs\.db|desktop\.ini|node_modules")


class TrialFolder(NamedTuple):
    """The folder or file that holds one trial."""

    number: int
    path: Path
    beside: tuple[str, ...] = ()
    """The names of the entries in the scenario's folder that belong to no trial."""


def trials_in(
    folder: Path, entries: Sequence[Path], notify: Notify, *, in_workspace: bool
) -> list[TrialFolder]:
    """Return the trials among a scenario folder's `entries`, or the folder as the only trial."""
    whole = [TrialFolder(1, folder)]
    entries = [path for path in entries if path.name not in BOOKKEEPING]
    numbered = {path: number for path in entries if (number := _number(path)) is not None}
    beside = tuple(file_name(path.name) for path in entries if path not in numbered)
    if not numbered or (beside and not any(path.is_dir() for path in numbered)):
        alike = [
            p.name for p in entries if _LIKE_A_TRIAL.fullmatch(p.stem if p.is_file() else p.name)
        ]
        if len(alike) == len(entries) > 1:
            text = (
                f"{some_of(alike, 3)} are judged together, as one submission. If each is a trial, "
                "use --layout '{agent}/{scenario}/{trial}'."
            )
            notify(guessed(text, str(folder)))
        return whole
    if (in_workspace and "outputs" not in beside) or _are_trials(list(numbered), beside):
        return [TrialFolder(number, path, beside) for path, number in numbered.items()]
    names = some_of([path.name for path in numbered], 3)
    is_work_beside = not all(_NOTES.fullmatch(name) or _SETUP.fullmatch(name) for name in beside)
    if is_work_beside and all(map(_holds_only_measurements, numbered)):
        text = (
            f"judged as one submission. There is only data in {names}, which is taken to go with "
            f"{some_of(list(beside), 3)} and not for trials."
        )
        notify(guessed(text, str(folder)))
        return whole
    raise InputError(
        f"{folder}: can't tell if {names} are trials, or parts of one submission with "
        f"{some_of(list(beside), 3)}. For trials, move the rest away or use "
        "--layout '{agent}/{scenario}/{trial}'. For one submission, use "
        "--layout '{agent}/{scenario}'."
    )


def numbered_trials(labels: Mapping[Path, str]) -> dict[Path, int]:
    """Map each path that a layout's {trial} matched to a trial number, omitting stray files."""
    numbers = {path: int(label) for path, label in labels.items() if _DIGITS.fullmatch(label)}
    if numbers:
        return numbers
    paths = [path for path in labels if _LIKE_A_TRIAL.fullmatch(Path(labels[path]).stem)]
    paths = paths or [path for path in labels if path.is_dir() or labels[path] != path.name]
    digits = [_DIGITS.findall(labels[path]) for path in paths]
    if all(len(found) == 1 for found in digits) and len({int(d[0]) for d in digits}) == len(paths):
        return {path: int(found[0]) for path, found in zip(paths, digits, strict=True)}
    names = sorted({labels[path] for path in paths}, key=in_natural_order)
    return {path: names.index(labels[path]) + 1 for path in paths}


def _number(path: Path) -> int | None:
    """Return the trial number in a name such as `trial-2`, if it has one."""
    if path.is_dir():
        found = _TRIAL.fullmatch(path.name)
        return int(found[2]) if found else None
    found = _TRIAL.fullmatch(path.stem)  # a run1.csv is more likely the agent's own file
    return int(found[2]) if found and found[1].lower() != "run" else None


def _are_trials(numbered: list[Path], beside: tuple[str, ...]) -> bool:
    """Return whether numbered entries are trials, judging by the folder's other entries."""
    others = [name for name in beside if not _SETUP.fullmatch(name)]
    if not others:
        return True
    if not all(map(_NOTES.fullmatch, others)):
        return False
    # A README beside the runs of an experiment may be the report on them.
    is_run = any(path.name.lower().startswith("run") for path in numbered)
    return not is_run or not all(map(_holds_only_measurements, numbered))


def _holds_only_measurements(folder: Path) -> bool:
    names = (name for _, _, names in os.walk(folder) for name in names if name[0] != ".")
    return folder.is_dir() and all(map(_MEASUREMENTS.fullmatch, names))


class SubmissionPlace(NamedTuple):
    """Where one submission is on disk."""

    id: SubmissionId
    location: str
    """The path as text. A large run has many thousands, and a Path takes far more memory."""
    outputs_only: bool = False
    beside: tuple[str, ...] = ()
    """The names of the entries in the scenario's folder that belong to no trial."""

    @property
    def path(self) -> Path:
        """The submission's folder or file."""
        return Path(self.location)


def find_places(
    run: Path, layout: str | None, has_rubric: Callable[[str], bool], notify: Notify
) -> list[SubmissionPlace]:
    """Return the location of every submission in a run folder, sorted by id."""
    if not run.is_dir():
        problem = "not a folder or a table" if run.exists() else "no such folder or file"
        raise InputError(
            f"{run}: {problem}. Give the folder that holds one folder per agent, or a table: "
            ".jsonl, .json, .csv, .tsv, .xlsx or .parquet."
        )
    try:
        if layout:
            found = list(_by_pattern(run, layout, notify))
        elif _is_workspace(run, has_rubric):
            found = list(_in_workspace(run, notify))
        else:
            found = list(_by_agent(run, has_rubric, notify))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    return sorted(found, key=lambda place: place.id)


def trials_of(scenario: Path) -> dict[int, Path]:
    """Return the path of each trial at RUN/<agent>/<scenario>, by its number."""
    if scenario.is_dir() and any(scenario.iterdir()):
        return {trial.number: trial.path for trial in _trials(scenario, lambda _: None)}
    for file in scenario.parent.glob(f"{glob.escape(scenario.name)}.*"):
        if file.stem == scenario.name and file.is_file():
            return {1: file}
    return {}


def reads_as_one_submission(folder: Path) -> bool:
    """Return whether a folder can be one submission, because nothing in it looks like a trial."""
    doubts: list[Notice] = []
    try:
        return _trials(folder, doubts.append) == [TrialFolder(1, folder)] and not doubts
    except InputError:
        return False


def is_results_folder(path: Path) -> bool:
    """Return whether a folder holds judge's own results."""
    has_files = all(os.path.isfile(path / name) for name in RESULT_FILES)
    return has_files and are_results(lambda name: _start_of(path / name))


def _start_of(file: Path) -> str:
    with file.open("rb") as opened:
        return opened.read(_START_BYTES).decode(errors="replace").replace("\0", "")


def _entries(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    paths = [folder / n for n in names if n[0] not in "._" and not _NOT_SUBMISSIONS.fullmatch(n)]
    return [path for path in paths if not _is_grading(path)]


def _is_grading(path: Path) -> bool:
    is_named = is_named_as_grading(path.name) and path.is_file()
    return is_named and (path.name == "grading.json" or holds_grades(path.name, _start_of(path)))


def _folders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir() and not is_results_folder(path)]


def _trials(place: Path, notify: Notify, *, in_workspace: bool = False) -> list[TrialFolder]:
    if place.is_symlink() or not place.is_dir():
        return [TrialFolder(1, place)]
    return trials_in(place, _entries(place), notify, in_workspace=in_workspace)


def _by_agent(
    run: Path, has_rubric: Callable[[str], bool], notify: Notify
) -> Iterator[SubmissionPlace]:
    for agent in _folders(run):
        name, places = file_name(agent.name), _entries(agent)
        if not places and not (agent / executions.FOLDER).is_dir():
            notify(not_read(f"{agent} is empty, so it is not counted as an agent."))
        for place in places:
            scenario = file_name(place.name)
            if not place.is_dir() and not has_rubric(scenario):
                scenario = file_name(place.stem)
                if scenario.lower() == "readme" and not has_rubric(scenario):
                    continue
            for trial, path, beside in _trials(place, notify):
                submission = SubmissionId(name, sys.intern(scenario), trial)
                yield SubmissionPlace(submission, str(path), beside=beside)


def _is_workspace(run: Path, has_rubric: Callable[[str], bool]) -> bool:
    """Return whether the run is a skill-creator workspace: <eval>/<config>/outputs.

    Our own layout may have `outputs/` at the same depth, but its second level names rubrics.
    """
    configs = [config for scenario in _folders(run) for config in _folders(scenario)]
    if any(has_rubric(config.name) for config in configs):
        return False
    with_outputs = [
        config
        for config in configs
        if (config / "outputs").is_dir() or any(config.glob("*[0-9]/outputs"))
    ]
    return any(
        has_rubric(config.parent.name)
        or config.name.endswith("_skill")
        or any(config.parent.glob("eval_metadata.json"))
        or any(config.glob("**/eval_metadata.json"))
        or any(config.glob("**/grading.json"))
        for config in with_outputs
    )


def _in_workspace(run: Path, notify: Notify) -> Iterator[SubmissionPlace]:
    for scenario in _folders(run):
        trials = [
            (config, trial)
            for config in _folders(scenario)
            if config.name != "inputs"
            for trial in _trials(config, notify, in_workspace=True)
        ]
        if not any((trial.path / "outputs").is_dir() for _, trial in trials):
            notify(
                not_read(f"{scenario} has no <config>/outputs, so it is not counted as an eval.")
            )
            continue
        for config, (trial, path, beside) in trials:
            name = SubmissionId(file_name(config.name), file_name(scenario.name), trial)
            yield SubmissionPlace(name, str(path), outputs_only=True, beside=beside)


def _by_pattern(run: Path, layout: str, notify: Notify) -> Iterator[SubmissionPlace]:
    """Yield the submissions that --layout matches, and report unmatched paths to `notify`."""
    segments = [part for part in layout.replace("\\", "/").split("/") if part not in ("", ".")]
    fields = set(re.findall(r"\{(.*?)\}", layout))
    if not {"agent", "scenario"} <= fields <= {"agent", "scenario", "trial"} or ".." in segments:
        raise InputError(
            f"--layout {layout!r} must be a path inside the run that holds {{agent}} and "
            "{scenario}, and may hold {trial} and *, as in '{agent}/eval-{scenario}-output.md'."
        )
    matches: dict[Path, re.Match[str] | None] = {run: None}
    unmatched: list[Path] = []
    for depth in range(1, len(segments) + 1):
        patterns = [_pattern("/".join(segments[:depth]), trial) for trial in _TRIAL_PATTERNS]
        folders = [p for p in matches if p.is_dir() and (p == run or not is_results_folder(p))]
        matches = {}
        for path in (path for folder in folders for path in _entries(folder)):
            name = file_name(path.relative_to(run).as_posix())
            if match := next(filter(None, (p.fullmatch(name) for p in patterns)), None):
                matches[path] = match
            elif (depth > 1 or len(segments) == 1 or path.is_dir()) and not _is_record(path):
                unmatched.append(path)
    labelled: dict[tuple[str, str], dict[Path, str]] = defaultdict(dict)
    for path, match in matches.items():
        assert match is not None
        labelled[match["agent"], match["scenario"]][path] = match.groupdict().get("trial", "1")
    for (agent, scenario), labels in labelled.items():
        numbers = numbered_trials(labels)
        unmatched += [path for path in labels if path not in numbers and not _is_record(path)]
        for path, number in numbers.items():
            yield SubmissionPlace(SubmissionId(agent, scenario, number), str(path))
    if unmatched and labelled:
        names = sorted(file_name(path.relative_to(run).as_posix()) for path in unmatched)
        notify(not_read(f"Not judged, since --layout does not match them: {some_of(names)}"))


def _pattern(layout: str, trial: str) -> re.Pattern[str]:
    """Compile a layout to a regular expression, with `trial` as the pattern for {trial}."""
    pattern = ""
    for piece in re.split(r"(\{.*?\}|\*)", layout):
        field = piece[1:-1] if piece.startswith("{") and piece.endswith("}") else None
        if field and f"(?P<{field}>" in pattern:
            pattern += f"(?P={field})"
        elif field:
            pattern += f"(?P<{field}>{trial if field == 'trial' else '[^/]+'})"
        else:
            pattern += "[^/]*" if piece == "*" else re.escape(piece)
    return re.compile(pattern)


def _is_record(path: Path) -> bool:
    """Return whether a path records how the run was made or graded, and so is no submission."""
    return path.name in BOOKKEEPING or path.name.endswith("config.json") or is_results_folder(path)
