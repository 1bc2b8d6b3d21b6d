"""Distinguish an agent's log from its work, by the file's content and path."""

import re
from dataclasses import replace

from judge.core.files import Contents, File
from judge.core.paths import ending_of, matches_any
from judge.core.rubric import Rubric
from judge.core.transcript import Transcript
from judge.formats.logs.log_readers import CHAT, read_log
from judge.formats.logs.references import linked

RESPONSE = "response.md"

_DATA_FOLDER = re.compile(
    r"(?i)(^|/)_*(tests?|fixtures?|test_?data|mocks?|examples?|samples?|src)_*/"
)
_DATA_WORD = re.compile(
    r"(?i)(?<![a-z])(data(set)?s?|examples?|few.?shots?|fixtures?|prompts?|samples?|seeds?"
    r"|templates?|train(ing)?|tests?)(?![a-z])"
)
_TRANSCRIPT_ENDINGS = {
    *("", "md", "markdown", "txt", "text", "log", "out", "html", "xml"),
    *("json", "jsonl", "ndjson", "yaml", "yml", "traj", "cast"),
}
_LOG_FOLDER = re.compile(r"(^|/)[._]?(logs?|agent|sessions?|traces?)$")
_AGENTS_TURN = re.compile(
    r'(?im)^\W{0,5}(assistant|tool( call| use)?)\b|^\$ \w|"(assistant|tool_\w+)"'
)
_LOG_NAME = re.compile(
    r"(?i)(logs?/[^/]*|[^/]*(conversation|history|log|messages|session|trace|traj)[^/]*"
    r"|chat)\.\w+"
)


def is_named_as_transcript(path: str, text: str | None) -> bool:
    """Return whether a file's name and place mark it as the agent's transcript.

    `transcript.md` is one. `src/transcript.py` is not, nor is a meeting's transcript in `docs/`.
    """
    folder, _, name = path.lower().rpartition("/")
    if name.partition(".")[0] != "transcript" or ending_of(name) not in _TRANSCRIPT_ENDINGS:
        return False
    if folder in ("", "outputs") or _LOG_FOLDER.search(folder):
        return True
    return not _DATA_FOLDER.search(path) and bool(text and _AGENTS_TURN.search(text))


def transcript_name(path: str) -> str:
    """Return a name under which this file will be recognised as a transcript."""
    ending = ending_of(path)
    return f"transcript.{ending if ending in _TRANSCRIPT_ENDINGS else 'txt'}".removesuffix(".")


def as_transcript(
    path: str, text: str, rubric: Rubric | None, *, named: bool, alone: bool
) -> File | None:
    """Return the file as a parsed log, or None if it is not the agent's own log.

    `named` says that its name or a setting marks it as a log, and `alone` that it is the only file.
    """
    log = read_log(text, named=named)
    if log is None:
        return None
    if not named and (not _is_own_log(path, log, alone) or _is_asked_for(path, log, rubric)):
        return None
    return _showing(File(path=path, role="transcript"), log)


def _showing(file: File, log: Transcript) -> File:
    return replace(
        file,
        text=log.text,
        note="" if log.complete else "part of this log is missing",
        log=log,
        notices=tuple(dict.fromkeys((*file.notices, *log.notices))),
        from_json=not log.damaged,
    )


def with_logs_placed(contents: Contents) -> Contents:
    """Follow the references between logs, and rename them so that no name gives the agent away."""
    logs = {file.path: file.log for file in contents.files if file.log}
    if not logs:
        return contents
    logs, taken = linked(logs), {file.path for file in contents.files}
    files = [
        _with_neutral_name(_showing(file, logs[file.path]), taken) if file.log else file
        for file in contents.files
    ]
    return replace(contents, files=tuple(sorted(files, key=lambda file: file.path)))


def _is_own_log(path: str, log: Transcript, alone: bool) -> bool:
    """Return whether this is the agent's own log, and not data that it wrote for its task."""
    if _DATA_FOLDER.search(path):
        return False
    if log.source != CHAT:
        return True
    if path == RESPONSE:  # an answer given as text
        return False
    if _DATA_WORD.search(path):
        return alone and log.distinctive
    return log.distinctive or alone or bool(_LOG_NAME.fullmatch(path))


def _is_asked_for(path: str, log: Transcript, rubric: Rubric | None) -> bool:
    """Return whether the task or the rubric names this chat, which makes it the agent's work."""
    if rubric is None or log.source != CHAT:
        return False
    globs: list[str] = []
    texts = [rubric.task, rubric.context]
    for criterion in rubric.criteria:
        check = criterion.check
        if check and check.reads == "tool_calls":
            if matches_any(check.files, path):
                return False
        elif check:
            globs += check.files or criterion.files
        texts.append(criterion.description)
    name = re.compile(rf"(?<![\w.-]){re.escape(path.rpartition('/')[2])}(?![\w-])")
    globs = [glob for glob in globs if glob.strip("*/")]
    return matches_any(tuple(globs), path) or any(map(name.search, texts))


def chats_beside_a_log(files: list[File]) -> set[str]:
    """Return the paths of plain chat files that count as work, as the agent has a separate log."""
    logs = {file.path: file.log for file in files if file.log}
    if all(log.source == CHAT for log in logs.values()):
        return set()
    return {path for path, log in logs.items() if not log.distinctive}


def _with_neutral_name(file: File, taken: set[str]) -> File:
    """Give a log a neutral name that is not in `taken`, and add that name to `taken`."""
    if re.fullmatch(r"(?i)(outputs/)?transcript\.\w+", file.path):
        return file
    name, number = "transcript.txt", 1
    while name in taken:
        number += 1
        name = f"transcript-{number}.txt"
    taken.add(name)
    return replace(file, path=name, saved_as=file.path)
