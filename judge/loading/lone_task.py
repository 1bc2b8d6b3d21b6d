"""A task that has no rubric yet, as a rubric with no criteria."""

from pathlib import Path

from judge.core.errors import InputError
from judge.core.rubric import Rubric
from judge.core.text import Notify, decode, well_formed, with_plain_newlines
from judge.loading.checklists import MAX_RUBRIC_BYTES
from judge.loading.files import FileRules
from judge.loading.rubrics import load_scenario, split_task, task_file_in


def load_lone_task(task: Path | str | bytes, rules: FileRules, notify: Notify) -> Rubric:
    """From a scenario's folder, a file, or the text itself."""
    where = task if isinstance(task, Path) else "The task"
    if isinstance(task, Path) and task.is_dir():
        if not task_file_in(task):
            raise InputError(
                f"{task} has no task.md. Give one scenario's folder, or a task's file."
            )
        scenario = load_scenario(task, rules, notify)
    else:
        words, embedded = split_task(_text(task, where, notify))
        scenario = Rubric(criteria=(), task=words, inputs=tuple(embedded))
        if isinstance(task, Path) and (task.parent / "inputs").is_dir():
            notify(f"{task.parent / 'inputs'} is not read. For that, give the scenario's folder")
    if not scenario.task:
        raise InputError(f"{where} is empty. Write in it what the agent is to do.")
    return scenario


def _text(task: Path | str | bytes, where: Path | str, notify: Notify) -> str:
    if isinstance(task, Path):
        try:
            with task.open("rb") as file:
                task = file.read(MAX_RUBRIC_BYTES + 1)
        except OSError as error:
            raise InputError(f"{where} can't be read: {error.strerror}.") from None
    if len(task) > MAX_RUBRIC_BYTES:
        raise InputError(f"{where} is larger than the limit of 1 MB. Shorten it.")
    if isinstance(task, str):
        return well_formed(with_plain_newlines(task))
    text = decode(task, lambda remark: notify(f"{where}: {remark}"))
    if text is None or task.startswith(b"%PDF-"):
        raise InputError(f"{where} is not text. Save it as Markdown or plain text.")
    return text
