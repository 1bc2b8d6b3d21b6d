"""Find the instruction and the rubric in a Harbor task's folder."""

import os
import re
from pathlib import Path

from judge.core.text import file_name, some_of
from judge.rubrics.checklists import SUFFIXES, RubricError

INSTRUCTION, TESTS, STEPS = "instruction.md", "tests", "steps"
RUBRIC_STEMS = ("criteria", "rubric", "rubrics", "checklist")

_JUDGES_TABLE = re.compile(r"(?m)^\W*\[\s*(judge|criterion)\s*\]")
_USES_REWARDKIT = re.compile(r"(?m)^\W*(import|from) rewardkit\b")
_START_BYTES = 100_000


def is_task(folder: Path) -> bool:
    """Tell whether a folder is laid out as a Harbor task, or as one step of a task."""
    return os.path.isfile(folder / INSTRUCTION) and os.path.isdir(folder / TESTS)


def scenario_of(task: Path) -> str:
    """Return a task's name, or `task__step` for a step."""
    task = Path(os.path.abspath(task))
    is_step = task.parent.name == STEPS
    return file_name(f"{task.parent.parent.name}__{task.name}" if is_step else task.name)


def tests_around(folder: Path) -> Path | None:
    """Return the Harbor task's tests/ folder that is or contains `folder`, or None."""
    folder = Path(os.path.abspath(folder))
    near = (path for path in (folder, *folder.parents[:3]) if path.name == TESTS)
    return next(filter(instruction_for, near), None)


def instruction_for(tests: Path) -> Path | None:
    """Return the path of instruction.md beside or inside a tests/ folder, or None.

    A Harbor verifier gets only tests/, so a task may keep a copy of its instruction there.
    """
    places = (tests.parent / INSTRUCTION, tests / INSTRUCTION)
    return next((path for path in places if os.path.isfile(path)), None)


def rubric_in(tests: Path) -> Path:
    """Return the only rubric file under a task's tests/, or raise an error listing the files."""
    files = sorted(
        Path(folder, name)
        for folder, _, names in os.walk(tests)
        for name in names
        if name[0] not in "._~"
    )

    def listed(paths: list[Path]) -> str:
        return some_of([file_name(path.relative_to(tests).as_posix()) for path in paths], 10)

    rubrics = [path for path in files if _is_rubric(path, tests)]
    if not rubrics:
        found = f"It has: {listed(files) or 'no files'}"
        raise RubricError(tests, [f"no rubric.json, rubrics.json or judge.toml. {found}. Add one"])
    if len(rubrics) > 1:
        raise RubricError(tests, [f"it has several rubrics: {listed(rubrics)}. Give one's file"])
    if others := [path for path in files if _adds_to_reward(path)]:
        problem = (
            f"Rewardkit's reward also depends on {listed(others)}, which judge does not read or "
            f"run. To score by the rubric alone, give its file, {listed(rubrics)}"
        )
        raise RubricError(tests, [problem])
    return rubrics[0]


def _is_rubric(path: Path, tests: Path) -> bool:
    if path.suffix.lower() == ".toml":  # Rewardkit takes any name, at any depth
        return bool(_JUDGES_TABLE.search(_start_of(path)))
    is_named = path.suffix.lower() in SUFFIXES and path.stem.lower() in RUBRIC_STEMS
    return is_named and tests in path.parents[:2]  # deeper files are the tests' data


def _adds_to_reward(path: Path) -> bool:
    if path.suffix == ".py":
        return bool(_USES_REWARDKIT.search(_start_of(path)))
    return path.name == "reward.toml"


def _start_of(path: Path) -> str:
    if not path.is_file():
        return ""
    try:
        with path.open("rb") as file:
            return file.read(_START_BYTES).decode(errors="replace").replace("\0", "")
    except OSError as error:
        raise RubricError(path, [str(error.strerror)]) from None
