"""What an agent is given for a scenario: its task and inputs, and nothing that it is judged by."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from judge.core.errors import InputError
from judge.core.text import digest
from judge.loading.checklists import read_text
from judge.loading.given import fingerprints
from judge.loading.rubrics import embedded_files, scenario_folder, task_file_in
from judge.loading.workspaces import FolderWorkspace


@dataclass(frozen=True, kw_only=True)
class Task:
    text: str
    """As it was written, with the files that it embeds."""
    inputs: Path | None
    embedded: dict[str, str]
    not_extracted: tuple[str, ...]
    """Embedded files whose names lead out of the agent's folder, or clash with another's."""

    @cached_property
    def hash(self) -> str:
        inputs = fingerprints(FolderWorkspace(self.inputs)) if self.inputs else {}
        return digest(self.text, *(f"{path} {inputs[path]}" for path in sorted(inputs)))[:16]

    def put_inputs_in(self, folder: Path) -> None:
        if self.inputs:
            shutil.copytree(self.inputs, folder / "inputs", symlinks=True, ignore=_git_links)
        for name, text in self.embedded.items():
            if not os.path.lexists(folder / name):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8", newline="")


def load_task(rubric: Path) -> Task:
    folder = scenario_folder(rubric)
    file = task_file_in(folder)
    text = read_text(file) if file else ""
    if not text.strip():
        raise InputError(f"{rubric} has no task for an agent. Write it in {folder / 'task.md'}.")
    inputs = folder / "inputs" if (folder / "inputs").is_dir() else None
    if inputs:
        _refuse_links_out_of(inputs)
    embedded: dict[str, str] = {}
    not_extracted = []
    for name, body in embedded_files(text):
        if _stays_inside(name) and not any(_clash(name, other) for other in embedded):
            embedded[name] = body
        else:
            not_extracted.append(name)
    return Task(text=text, inputs=inputs, embedded=embedded, not_extracted=tuple(not_extracted))


def _stays_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # which knows both kinds of separator, and drives
    is_file = bool(path.name) and not name.endswith("/") and "\0" not in name
    return is_file and not (path.anchor or ".." in path.parts or name.startswith("~"))


def _clash(name: str, other: str) -> bool:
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
    """A worktree's or a submodule's `.git` is a file that leads back to the project."""
    return [".git"] if Path(folder, ".git").is_file() else []
