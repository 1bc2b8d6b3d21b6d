"""Load a scenario's task and inputs. The agent is given these, but no rubric or reference."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from judge.core.errors import InputError
from judge.core.submission import ChangedSince, Execution
from judge.core.text import digest
from judge.evidence.inputs import by_size, fingerprints
from judge.evidence.origin import SYSTEM_FILES
from judge.evidence.workspaces import FolderWorkspace
from judge.rubrics.checklists import read_text
from judge.rubrics.scenarios import embedded_files, scenario_folder, task_file_in


@dataclass(frozen=True, kw_only=True)
class Task:
    """What an agent is given for a scenario."""

    text: str
    """The task as it was written, including the files that it embeds."""
    inputs: Path | None
    embedded: dict[str, str]
    not_extracted: tuple[str, ...]
    """Embedded files whose paths would leave the agent's folder, or clash with another file's."""

    @cached_property
    def hash(self) -> str:
        """A short digest of the text and the inputs, which shows later whether they changed."""
        found = self._fingerprints.items()
        return self._hash_with({p: mark for p, mark in found if Path(p).name not in SYSTEM_FILES})

    @property
    def text_hash(self) -> str:
        """A short digest of the text alone."""
        return digest(self.text)[:16]

    def changed_since(self, attempt: Execution) -> ChangedSince | None:
        """Return "task" or "inputs" if that has changed since the attempt was made, else None."""
        if attempt.task_hash in (self.hash, self._hash_of_version_0_2):
            return None
        if attempt.text_hash is None:  # cause unknown, so prefer the one that keeps the score
            return "inputs" if self.inputs else "task"
        return "inputs" if attempt.text_hash == self.text_hash else "task"

    @cached_property
    def _hash_of_version_0_2(self) -> str:
        return self._hash_with({path: by_size(mark) for path, mark in self._fingerprints.items()})

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        return fingerprints(FolderWorkspace(self.inputs)) if self.inputs else {}

    def _hash_with(self, inputs: dict[str, str]) -> str:
        return digest(self.text, *(f"{path} {inputs[path]}" for path in sorted(inputs)))[:16]

    def provides(self, path: str) -> bool:
        """Return whether the agent starts with a file or a folder at this relative path."""
        if any(Path(name).is_relative_to(path) for name in self.embedded):
            return True
        is_input = Path(path).is_relative_to("inputs")
        return bool(self.inputs and is_input and os.path.lexists(self.inputs.parent / path))

    def put_inputs_in(self, folder: Path) -> None:
        """Copy the inputs and the embedded files into the agent's folder."""
        if self.inputs:
            shutil.copytree(self.inputs, folder / "inputs", symlinks=True, ignore=_git_links)
        for name, text in self.embedded.items():
            if not os.path.lexists(folder / name):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8", newline="")


def load_task(rubric: Path) -> Task:
    """Read the task that goes with a rubric file, and check that an agent can be given it."""
    task = read_task(rubric)
    if task is None:
        file = scenario_folder(rubric) / "task.md"
        raise InputError(f"{rubric} has no task for an agent. Write it in {file}.")
    if task.inputs:
        _refuse_links_out_of(task.inputs)
    return task


def read_task(rubric: Path) -> Task | None:
    """Read the task and the inputs that go with a rubric file, or return None if it has no task."""
    folder = scenario_folder(rubric)
    file = task_file_in(folder)
    text = read_text(file) if file else ""
    if not text.strip():
        return None
    inputs = folder / "inputs" if (folder / "inputs").is_dir() else None
    embedded: dict[str, str] = {}
    not_extracted = []
    for name, body in embedded_files(text):
        if _stays_inside(name) and not any(_clash(name, other) for other in embedded):
            embedded[name] = body
        else:
            not_extracted.append(name)
    return Task(text=text, inputs=inputs, embedded=embedded, not_extracted=tuple(not_extracted))


def _stays_inside(name: str) -> bool:
    """Say whether `name` is a file's path that can't lead out of the agent's folder."""
    path = PureWindowsPath(name)  # this class knows both kinds of separator, and drives
    is_file = bool(path.name) and not name.endswith("/") and "\0" not in name
    return is_file and not (path.anchor or ".." in path.parts or name.startswith("~"))


def _clash(name: str, other: str) -> bool:
    """Say whether two paths are the same, or one would have to be a folder that holds the other."""
    first, second = PurePosixPath(name), PurePosixPath(other)
    return first.is_relative_to(second) or second.is_relative_to(first)


def _refuse_links_out_of(inputs: Path) -> None:
    for link in filter(Path.is_symlink, inputs.rglob("*")):
        target = link.readlink()
        place = os.path.normpath(link.parent.relative_to(inputs) / target)
        if target.is_absolute() or Path(place).parts[:1] == ("..",):
            raise InputError(
                f"{link} is a link that would lead out of the agent's folder. Put a copy of "
                f"{target} in its place."
            )


def _git_links(folder: str, _names: list[str]) -> list[str]:
    """Have `copytree` skip a `.git` file, which would lead the agent to the user's repository."""
    return [".git"] if Path(folder, ".git").is_file() else []
