"""Make a submission from values: the arguments of `score`, or the fields of an `Attempt`."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from judge.core.errors import InputError
from judge.core.files import Gap
from judge.core.notices import Notice
from judge.core.rubric import Rubric
from judge.core.submission import Submission, SubmissionId, Workspace
from judge.core.text import file_name, well_formed, with_plain_newlines
from judge.evidence.transcripts import RESPONSE, transcript_name
from judge.evidence.walk import FileRules, read_reference
from judge.evidence.workspaces import (
    FileWorkspace,
    FolderWorkspace,
    MemoryWorkspace,
    Overlay,
    Without,
)
from judge.formats import chats
from judge.formats.plain_data import plain, without_nulls
from judge.rubrics.check_types import with_valid_checks
from judge.rubrics.checklists import MAX_TASK_BYTES, read_text, to_rubric
from judge.rubrics.from_text import parse_rubric_text
from judge.rubrics.scenarios import load_rubric, split_task
from judge.rubrics.signs import refuse_marked
from judge.sources.attempt import LogsOnDisk, OnDisk


def make_submission(
    name: SubmissionId,
    rules: FileRules,
    *,
    output: Any,
    rubric: Rubric,
    task: Any = None,
    reference: Any = None,
    transcript: Any = None,
    tags: tuple[str, ...] = (),
) -> Submission:
    """Return a submission of `output`, with any task and reference put into its rubric.

    Each value may be text, a path or chat messages. The output and the reference may also be a
    mapping of file names to their contents.
    """
    left_out: list[Gap] = []
    if not is_blank(task):
        rubric = _with_task(rubric, task, left_out)
    if not is_blank(reference):
        given = _workspace(reference, "reference", "reference.md", left_out)
        rubric = replace(rubric, references=read_reference(given, rules))
    layers = [_workspace(output, "output", RESPONSE, left_out)]
    chat = chats.as_answer(output)
    if chat and not chats.is_one_plain_message(chat):
        layers.append(MemoryWorkspace({"transcript.json": _as_json(chat)}))
    if not is_blank(transcript):
        layers.append(_transcript(transcript))
    files = Overlay(layers) if len(layers) > 1 else layers[0]
    return Submission(id=name, rubric=rubric, files=files, tags=tags, left_out=tuple(left_out))


def make_rubric(value: Any, rules: FileRules) -> Rubric:
    """Return a rubric from a Rubric, a path, or data in any shape that a rubric's file may have."""
    if isinstance(value, Rubric):
        _check_usable(value)
        refuse_marked(value)
        return with_valid_checks(value)
    if isinstance(value, os.PathLike):
        return load_rubric(Path(value).expanduser(), rules)
    notices: list[Notice] = []
    try:
        document = parse_rubric_text(value, notices.append) if isinstance(value, str) else value
        document = _well_formed(without_nulls(plain(document)))
        return to_rubric(document, "the rubric", notices, number_repeats=True)
    except ValueError as error:
        raise InputError(f"the rubric: {error}") from None


def path_or_text(value: str | os.PathLike[str]) -> Path | str:
    """Return a Path if the value names a file or folder, and else the text itself.

    Raise an InputError if the value looks like a path but nothing exists there.
    """
    if (
        isinstance(value, str)
        and not os.path.exists(os.path.expanduser(value))
        and not re.fullmatch(r"[\w~:/\\.-]*[/\\.-]\w+/?|\w+", value, re.ASCII)
    ):
        return value
    path = Path(value).expanduser()
    if not os.path.exists(path):
        raise InputError(f"{path}: no such file or folder. Check the path.")
    return path


def is_blank(value: Any) -> bool:
    """Return whether a value is None, only white space, or an empty list or dict."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | dict) and not value)


def as_text(value: Any) -> str:
    """Return a value as text: JSON for a list, a dict or a bool, and empty text for None."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list | bool):
        return _as_json(value)
    return "" if value is None else str(value)


def _well_formed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_well_formed(key): _well_formed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_well_formed(item) for item in value]
    return well_formed(value) if type(value) is str else value


def _check_usable(rubric: Rubric) -> None:
    names = [getattr(criterion, "name", None) for criterion in rubric.criteria]
    if None in names:
        raise InputError("A Rubric holds judge.Criterion objects. For data, use load_rubric.")
    if len(set(names)) < len(names):
        raise InputError("The rubric has two criteria with one name. Rename one.")
    if not rubric.total:
        raise InputError("No criterion of the rubric has a weight above 0. Give one a max_score.")


def _with_task(rubric: Rubric, task: Any, left_out: list[Gap]) -> Rubric:
    notices = list(rubric.notices)
    if isinstance(task, os.PathLike):
        text = read_text(Path(task).expanduser(), lambda x: notices.append(x.at("the task")))
    elif chat := chats.as_chat(task):
        text = chats.task_text(chat)
        left_out += _unshown(chat, "task")
    else:
        text = as_text(task)
    if len(text) > MAX_TASK_BYTES:
        raise InputError("the task is larger than the limit of 1 MB. Shorten it")
    words, embedded = split_task(well_formed(with_plain_newlines(text)))
    inputs = {file.path: file for file in (*embedded, *rubric.inputs)}
    return replace(rubric, task=words, inputs=tuple(inputs.values()), notices=tuple(notices))


def _workspace(value: Any, what: str, name: str, left_out: list[Gap]) -> Workspace:
    """Return a value as a workspace. Text becomes one file called `name`.

    `what` is the value's name in messages, such as "output".
    """
    if isinstance(value, OnDisk):
        return _on_disk(value)
    if isinstance(value, os.PathLike):
        path = _existing(value)
        if path.is_dir():
            return FolderWorkspace(path)
        return FileWorkspace(path, file_name(Path(value).name))
    if chat := chats.as_answer(value):
        left_out += _unshown(chat, what)
        return MemoryWorkspace({name: chats.last_answer(chat)})
    if not isinstance(value, dict):
        return MemoryWorkspace({name: value if isinstance(value, bytes) else as_text(value)})
    for key, content in value.items():
        if not isinstance(key, str) or not isinstance(content, str | bytes):
            raise InputError(f"the {what} {key!r} is not a file's name with its text or bytes")
    return MemoryWorkspace(value)


def _on_disk(output: OnDisk) -> Workspace:
    if output.file_name is not None:
        return FileWorkspace(output.path, output.file_name)
    folder = FolderWorkspace(output.path)
    return Without(folder, output.without) if output.without else folder


def _transcript(value: Any) -> Workspace:
    if isinstance(value, LogsOnDisk):
        return Overlay([FileWorkspace(path, name) for name, path in value.files.items()])
    if isinstance(value, os.PathLike):
        path = _existing(value)
        if path.is_dir():
            raise InputError(f"{value} is a folder. Give the transcript's file")
        return FileWorkspace(path, transcript_name(Path(value).name))
    if isinstance(value, str | bytes):
        return MemoryWorkspace({"transcript.md": value})
    return MemoryWorkspace({"transcript.json": _as_json(chats.as_chat(value) or value)})


def _existing(value: os.PathLike[str]) -> Path:
    path = Path(value).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path")
    return path.resolve()


def _unshown(chat: chats.Chat, what: str) -> list[Gap]:
    """Return a gap for each part of a chat that is not text, as a verdict may depend on it."""
    return [
        Gap(
            file=f"{kind} in the {what}",
            reason="only a message's text is read",
            bears_on="any",
            textless=textless,
        )
        for kind, textless in chats.unshown_parts(chat).items()
    ]


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
