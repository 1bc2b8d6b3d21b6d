"""Find the rubric for a scenario, and load it with the task, inputs and references beside it."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from judge.config import Settings, folders_near
from judge.core.errors import InputError
from judge.core.files import File
from judge.core.notices import Notice, Notify, not_read
from judge.core.rubric import Rubric
from judge.core.text import file_name, some_of, well_formed, with_plain_newlines
from judge.evidence.walk import FileRules, TooLargeError, read_reference, read_workspace
from judge.evidence.workspaces import FileWorkspace, FolderWorkspace
from judge.formats.decoding import decode
from judge.rubrics import harbor_tasks
from judge.rubrics.checklists import (
    MAX_TASK_BYTES,
    SUFFIXES,
    RubricError,
    read_document,
    read_text,
    to_rubric,
)

RUBRICS_HELD = 64
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")

_IN_FOLDER = ("criteria", "rubric", "checklist")
_REWARDKIT = "judge.toml"
_TASKS = ("task.md", "task.txt")
_DOCUMENTS = (".md", ".markdown", ".txt", ".rst", ".docx", ".pdf", *WORKBOOKS)
_FOR_PEOPLE = re.compile(r"(?i)[._~].*|(readme|licen[sc]e|changelog)\b.*|scenario\.json")
_MEANT_AS_GIVEN = re.compile(r"(?i)inputs?|files|resources|fixtures|references?|expected")
_NOT_SEARCHED = {"inputs", "node_modules", "_judge", ".git", ".venv", "venv", "__MACOSX"}
_FILE_MARK = re.compile(r"^={3,} *(?:FILE: *(.+?)|END(?: OF)? FILE\b.*?) *={3,} *$", re.MULTILINE)


def find_rubrics(root: Path, suffixes: tuple[str, ...] = SUFFIXES) -> Iterator[tuple[str, Path]]:
    """Yield (scenario, path) for each `<scenario>.json` or `**/<scenario>/criteria.json`.

    A `<scenario>.json` in a subfolder counts only if no rubric under `root` has the second form.
    For a Harbor task, the path is its folder.
    """
    loose_below, in_folders, visited = [], False, set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        at_top = Path(folder) == root
        visited.add(os.path.realpath(folder))
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if name not in _NOT_SEARCHED and os.path.realpath(Path(folder, name)) not in visited
        ]
        if harbor_tasks.INSTRUCTION in names and is_harbor_task(Path(folder)):
            in_folders, subfolders[:] = True, [n for n in subfolders if n == harbor_tasks.STEPS]
            if suffixes == SUFFIXES:
                yield harbor_tasks.scenario_of(Path(folder)), Path(folder)
            continue
        if _REWARDKIT in names and suffixes == SUFFIXES:
            own = Path(folder, _REWARDKIT)
            if _rubrics_in(Path(folder)) == [own]:
                in_folders = True
                yield file_name(own.absolute().parent.name), own
        for path in sorted(Path(folder, name) for name in names if name[0] not in "._~"):
            if path.suffix.lower() not in suffixes:
                continue
            if path.stem.lower() in _IN_FOLDER:
                in_folders = True
                yield file_name(path.absolute().parent.name), path
            elif not at_top and path.stem.lower() != "reference":
                loose_below.append((file_name(path.stem), path))
            if at_top:
                yield file_name(path.stem), path
    if not in_folders:
        yield from loose_below


def is_harbor_task(folder: Path) -> bool:
    """Tell whether a folder is a Harbor task, and not a scenario that has a rubric of its own."""
    beside = (Path(f"{os.path.abspath(folder)}{suffix}") for suffix in SUFFIXES)
    has_own = _rubrics_in(folder) or any(map(os.path.isfile, beside))
    return harbor_tasks.is_task(folder) and not has_own


def _rubrics_in(folder: Path) -> list[Path]:
    entries = _entries(folder)
    own = [p for p in entries if p.suffix.lower() in SUFFIXES and p.stem.lower() in _IN_FOLDER]
    return own or [path for path in entries if path.name == _REWARDKIT]


def nearest_rubrics(run: Path) -> Path | None:
    """Return the nearest rubrics/ folder to a run, or else an evals/ that holds rubrics."""
    near = list(folders_near(run))
    for folder in near:
        if (folder / "rubrics").is_dir():
            return folder / "rubrics"
    return next((f / "evals" for f in near if _holds_rubrics_for(run, f / "evals")), None)


def _holds_rubrics_for(run: Path, evals: Path) -> bool:
    """Tell whether an evals/ holds rubrics, and not the run itself or another tool's files."""
    if run.resolve().is_relative_to(evals.resolve()):
        return False
    return any(path.name != "evals.json" for _, path in find_rubrics(evals))


def is_folder_of_scenarios(folder: Path) -> bool:
    """Tell whether a folder holds rubrics and tasks, and so is not a run of agents' work."""
    found = [path for _, path in find_rubrics(folder)]
    if found and folder.resolve().name in ("rubrics", "evals"):
        return True
    return any(task_file_in(scenario_folder(path)) for path in found)


def rubric_file_in(folder: Path) -> Path:
    """Return the one rubric file of a scenario's folder, a Harbor task or its tests/."""
    found = _rubrics_in(folder)
    if not found and harbor_tasks.is_task(folder):
        return harbor_tasks.rubric_in(folder / harbor_tasks.TESTS)
    if folder.resolve().name == harbor_tasks.TESTS:
        return harbor_tasks.rubric_in(folder)
    if len(found) != 1:
        names = some_of([file_name(path.name) for path in _entries(folder)], 10) or "nothing"
        raise InputError(
            f"{folder} does not hold one criteria.json, and is no Harbor task. It has: {names}. "
            "Give the rubric's file."
        )
    return found[0]


def scenario_folder(rubric: Path) -> Path:
    """Return the folder for the task and inputs that go with a rubric's file."""
    if os.path.isdir(rubric):
        return rubric
    may_be_harbors = rubric.stem.lower() == "rubrics" or rubric.suffix.lower() == ".toml"
    is_harbors = may_be_harbors and harbor_tasks.tests_around(rubric.parent)
    if rubric.stem.lower() in _IN_FOLDER or rubric.name == _REWARDKIT or is_harbors:
        return rubric.parent
    return rubric.with_suffix("")


def task_file_in(folder: Path) -> Path | None:
    """Return the task's file for a scenario's folder, or None."""
    found = {path.name.lower(): path for path in _entries(folder)}  # lower case sorts last
    if own := next((found[name] for name in _TASKS if name in found), None):
        return own
    tests = folder / harbor_tasks.TESTS if is_harbor_task(folder) else None
    tests = tests or harbor_tasks.tests_around(folder)
    return harbor_tasks.instruction_for(tests) if tests else None


def short_path(path: Path) -> Path:
    """Return the path relative to the working directory if it is inside it, else as absolute."""
    path = path.absolute()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


class RubricFolder:
    """A folder of rubrics. `load(scenario)` reads one, and caches the most recently used."""

    def __init__(self, root: Path, rules: FileRules) -> None:
        if not root.exists():
            raise InputError(
                f"{root}: no such folder or file. Give --rubrics a rubric, or a folder of them."
            )
        self.root, self._rules = root, rules
        self._paths: dict[str, list[str]] = defaultdict(list)
        for scenario, path in find_rubrics(root) if root.is_dir() else _named_by(root):
            if str(path) not in self._paths[scenario]:
                self._paths[scenario].append(str(path))
        self.load = lru_cache(maxsize=RUBRICS_HELD)(self._load)

    def __contains__(self, scenario: str) -> bool:
        return scenario in self._paths

    @property
    def scenarios(self) -> list[str]:
        """List every name under which a rubric can be loaded."""
        return sorted(self._paths)

    @property
    def distinct_scenarios(self) -> list[str]:
        """List the scenarios. If the root is one scenario's folder, its files add no names."""
        top = self.root if self.root.is_dir() else self.root.parent
        own = file_name(top.absolute().name)
        if own not in self or scenario_folder(self.path_of(own)) != top:
            return self.scenarios
        return [name for name in self.scenarios if name == own or self.path_of(name).parent != top]

    def path_of(self, scenario: str) -> Path:
        """Return the path of a scenario's rubric."""
        return Path(self._paths[scenario][0])

    @cached_property
    def _workbooks(self) -> dict[str, Path]:
        return dict(find_rubrics(self.root, WORKBOOKS))

    def _load(self, scenario: str) -> Rubric:
        paths = self._paths.get(scenario, [])
        if len(paths) > 1:
            raise InputError(
                f"scenario {scenario!r} is ambiguous. Keep one of its {len(paths)} rubrics, or "
                "give --rubrics a narrower folder:\n" + "\n".join(f"    {path}" for path in paths)
            )
        if not paths and scenario in self._workbooks:
            raise _workbook_refusal(self._workbooks[scenario])
        if not paths:
            near = difflib.get_close_matches(scenario, self._paths, n=1)
            hint = f"It has: {some_of(sorted(self._paths)) or 'no rubrics'}."
            raise InputError(
                f"scenario {scenario!r} has no rubric in {self.root}. "
                + (f"The nearest name is {near[0]!r}." if near else hint)
                + f" Add {scenario}.json there, or narrow the run with --scenario."
            )
        return load_rubric(self.path_of(scenario), self._rules)


def _named_by(path: Path) -> list[tuple[str, Path]]:
    """Return the scenario names by which one rubric file can be looked up."""
    if path.suffix.lower() in WORKBOOKS:
        raise _workbook_refusal(path)
    if (tests := harbor_tasks.tests_around(path.parent)) and harbor_tasks.is_task(tests.parent):
        return [(harbor_tasks.scenario_of(tests.parent), path)]
    names = [path.stem]
    if path.stem.lower() in _IN_FOLDER or path.name == _REWARDKIT:
        names = [path.absolute().parent.name, *names]
    return [(file_name(name), path) for name in names]


class RubricLookup:
    """Finds rubrics for rows that have none of their own, in --rubrics or near the run."""

    def __init__(self, run: Path, settings: Settings, rules: FileRules) -> None:
        self.path, self._rules = settings.rubrics or nearest_rubrics(run), rules
        self.named, self.used = settings.rubrics is not None, False

    def __str__(self) -> str:
        return str(self.path and short_path(self.path))

    def of(self, scenario: str | None) -> Rubric:
        """Return the scenario's rubric. If --rubrics is one file, every scenario uses it."""
        self.used = True
        found = self._loaded
        if isinstance(found, Rubric):
            return found
        if scenario is None:
            raise InputError(
                f"no rubric, and no scenario to look one up by in {self}. Add either, or give "
                "--rubrics one file for all rows"
            )
        return found.load(_name_in(found, scenario))

    def has(self, scenario: str | None) -> bool:
        """Tell whether there is a rubric file for the scenario."""
        if self.path is None:
            return False
        found = self._loaded
        return isinstance(found, Rubric) or bool(scenario and _name_in(found, scenario) in found)

    @cached_property
    def _loaded(self) -> Rubric | RubricFolder:
        if self.path is None:
            raise InputError("it has no rubric. Give --rubrics a file, or a folder by scenario")
        if self.path.is_file():
            return load_rubric(self.path, self._rules)
        return RubricFolder(self.path, self._rules)


def _name_in(folder: RubricFolder, scenario: str) -> str:
    """Return the name under which `folder` has the scenario, such as `org__task` for `org/task`."""
    parts = scenario.split("/")
    names = (scenario, *("__".join(parts[start:]) for start in range(len(parts))))
    return next((name for name in names if name in folder), scenario)


def load_rubric(path: Path, rules: FileRules) -> Rubric:
    """Read a rubric's file or folder, with the task, inputs and references of its scenario."""
    if os.path.isdir(path):
        path = rubric_file_in(path)
    if path.suffix.lower() in WORKBOOKS:
        raise _workbook_refusal(path)
    notices: list[Notice] = []
    if path.suffix.lower() == ".toml":
        from judge.rubrics.rewardkit import read_rewardkit

        rubric = read_rewardkit(path, rules)
    else:
        rubric = to_rubric(read_document(path, notices.append), path, notices)
    folder, notices = scenario_folder(path), list(rubric.notices)
    scenario = _load_scenario(folder, rules, notices.append)
    task = task_file_in(folder)
    used = {file.path for file in rubric.references} | ({task.name} if task else set())
    _name_files_passed_over(path, folder, used, notices.append)
    return replace(
        rubric,
        notices=tuple(notices),
        task=scenario.task,
        inputs=scenario.inputs,
        inputs_folder=scenario.inputs_folder,
        references=rubric.references or scenario.references,
    )


def _workbook_refusal(path: Path) -> RubricError:
    """Return the error for a rubric that was saved as a workbook."""
    return RubricError(path, ["a workbook is not read as a rubric. Save its sheet as CSV"])


def _load_scenario(folder: Path, rules: FileRules, notify: Notify) -> Rubric:
    """Read a scenario's task, inputs and references into a rubric with no criteria."""
    task, inputs = "", list[File]()
    if task_file := task_file_in(folder):
        text = read_text(task_file, lambda notice: notify(notice.at(task_file.name)))
        task, inputs = split_task(text)
    if (folder / "inputs").is_dir():
        try:
            given = read_workspace(FolderWorkspace(folder / "inputs"), rules)
        except TooLargeError as error:
            raise RubricError(folder / "inputs", [f"{error}. Remove some"]) from None
        inputs += [replace(file, path=_input_path(file.path), role="input") for file in given.files]
        inputs += [
            File(path=_input_path(item.file), role="input", note=f"left out: {item.reason}")
            for item in given.left_out
            if item.is_listed
        ]
        for item in given.left_out:
            if item.is_work:
                notify(not_read(f"{_input_path(item.file)} is not read: {item.reason}"))
    return Rubric(
        criteria=(),
        task=task,
        inputs=tuple({file.path: file for file in inputs}.values()),
        inputs_folder=folder / "inputs" if (folder / "inputs").is_dir() else None,
        references=_references(folder, rules),
    )


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise RubricError(folder, [str(error.strerror)]) from None


def _name_files_passed_over(rubric: Path, folder: Path, used: set[str], notify: Notify) -> None:
    """Warn of unused documents beside a rubric, as its author may think the judge sees them."""
    names = []
    for path in _entries(folder):
        if path == rubric or path.name in used or _FOR_PEOPLE.fullmatch(path.name):
            continue
        if path.is_dir():
            if _MEANT_AS_GIVEN.fullmatch(path.name) and path.name != "inputs":
                names.append(file_name(path.name) + "/")
        elif path.suffix.lower() in (*_DOCUMENTS, *SUFFIXES) and not _is_reference(path):
            names.append(file_name(path.name))
    if folder != rubric.parent:
        names += [f"its {end} file" for end in _DOCUMENTS if rubric.with_suffix(end).is_file()]
    if names:
        notify(
            not_read(
                f"not read, beside the rubric: {some_of(names)}. The judge sees only task.md, "
                "inputs/ and reference.*, in the scenario's folder"
            )
        )


def _is_reference(path: Path) -> bool:
    return path.name.lower().startswith("reference.") and path.is_file()


def _input_path(name: str) -> str:
    return "inputs/" + name.removeprefix("inputs/")


def _references(folder: Path, rules: FileRules) -> tuple[File, ...]:
    files: list[File] = []
    for path in _entries(folder):
        if _is_reference(path):
            try:
                workspace = FileWorkspace(path.resolve(), file_name(path.name))
                files += read_reference(workspace, rules)
            except InputError as error:
                raise RubricError(folder, [str(error)]) from None
    return tuple(files)


def split_task(text: str) -> tuple[str, list[File]]:
    """Split a task into (its prose, the files that it embeds under `=== FILE: path ===`)."""
    pieces = _FILE_MARK.split(text)
    after_an_end = [body for name, body in zip(pieces[1::2], pieces[2::2], strict=True) if not name]
    prose = [piece.strip() for piece in (pieces[0], *after_an_end)]
    files: dict[str, str] = {}
    for path, body in embedded_files(text):
        files[f"{path} ({len(files) + 1})" if path in files else path] = body
    inputs = [File(path=_input_path(path), role="input", text=files[path]) for path in files]
    return "\n\n".join(filter(None, prose)), inputs


def embedded_files(task: str) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each file that a task embeds."""
    pieces = _FILE_MARK.split(task)
    for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
        if name is not None:
            path = re.sub(r"\s+\(.*\)$", "", name).strip("` ").removeprefix("./")
            yield path, body.strip("\n") + "\n"


def load_lone_task(task: Path | str | bytes, rules: FileRules, notify: Notify) -> Rubric:
    """Read a task that has no criteria yet, from a scenario's folder, a file or its text."""
    where = task if isinstance(task, Path) else "The task"
    if isinstance(task, Path) and task.is_dir():
        if not task_file_in(task):
            raise InputError(
                f"{task} has no task.md. Give one scenario's folder, or a task's file."
            )
        scenario = _load_scenario(task, rules, notify)
    else:
        words, embedded = split_task(_task_text(task, where, notify))
        scenario = Rubric(criteria=(), task=words, inputs=tuple(embedded))
        if isinstance(task, Path) and (task.parent / "inputs").is_dir():
            notify(
                not_read(
                    f"{task.parent / 'inputs'} is not read. For that, give the scenario's folder"
                )
            )
    if not scenario.task:
        raise InputError(f"{where} is empty. Write in it what the agent is to do.")
    return scenario


def _task_text(task: Path | str | bytes, where: Path | str, notify: Notify) -> str:
    if isinstance(task, Path):
        try:
            with task.open("rb") as file:
                task = file.read(MAX_TASK_BYTES + 1)
        except OSError as error:
            raise InputError(f"{where} can't be read: {error.strerror}.") from None
    if len(task) > MAX_TASK_BYTES:
        raise InputError(f"{where} is larger than the limit of 1 MB. Shorten it.")
    if isinstance(task, str):
        return well_formed(with_plain_newlines(task))
    text = decode(task, lambda notice: notify(notice.at(where)))
    if text is None or task.startswith(b"%PDF-"):
        raise InputError(f"{where} is not text. Save it as Markdown or plain text.")
    return text
