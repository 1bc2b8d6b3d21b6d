"""Find the answer of an agent that wrote no file, and remove inline thinking from answers."""

from dataclasses import replace

from judge.core.files import Contents, File
from judge.core.notices import how_judged
from judge.core.paths import ending_of
from judge.core.rubric import Rubric
from judge.core.thinking import TAG, split_thinking
from judge.evidence.transcripts import RESPONSE

PRINTED = "transcript.out"
"""The file name that a source gives to the agent's standard output."""

_PROSE = ("md", "markdown", "txt", "")
_MARKUP = ("xml", "html", "htm", "j2", "jinja")
_LEFT_OUT = how_judged("its inline thinking is not the answer, and is not judged")


def has_output(contents: Contents) -> bool:
    """Return whether there is any output that is not empty, whether or not it can be shown."""
    shown = any(f.role == "output" and (f.image or f.text.strip()) for f in contents.files)
    return shown or any(item.is_work for item in contents.left_out)


def with_answer(contents: Contents, printed: str, rubric: Rubric) -> Contents:
    """If the agent made no output, use its final answer as `response.md`.

    That is the last answer in its logs, or else the file `printed`, which holds its standard
    output.
    """
    if has_output(contents):
        return contents
    files = [file for file in contents.files if file.path != RESPONSE]
    logs = [file.log for file in files if file.log]
    sessions = [log for log in logs if not log.is_subagents] or logs
    stdout = next((file for file in files if file.path == printed and not file.log), None)
    if said := "\n\n".join(dict.fromkeys(log.last_answer for log in sessions if log.last_answer)):
        answer = File(path=RESPONSE, role="output", text=said, from_log=True)
    elif stdout:
        files.remove(stdout)
        answer = replace(stdout, path=RESPONSE, role="output", from_log=True, saved_as=printed)
    else:
        return contents
    files.append(without_thinking(answer, rubric))
    return replace(contents, files=tuple(sorted(files, key=lambda file: file.path)))


def without_thinking(file: File, rubric: Rubric, *, is_answer: bool = False) -> File:
    """Remove a model's inline thinking from an answer, or from the start of a file.

    Further down in a file, a tag is likelier to be part of the work, as in a prompt or a parser.
    """
    is_answer, ending = is_answer or file.path == RESPONSE, ending_of(file.path)
    is_prose = is_answer or ending in _PROSE
    if not is_prose and (ending in _MARKUP or not TAG.match(file.text[:100].lstrip())):
        return file
    _, text = split_thinking(file.text, anywhere=is_answer)
    if text == file.text:
        return file
    # A criterion about the format must still find the tags.
    if any(TAG.search(criterion.model_dump_json()) for criterion in rubric.criteria):
        tags = list(TAG.finditer(file.text))[:2]
        inside = "[thinking not shown]"
        text = "".join(t[0] if not t["opens"] else t[0] + inside for t in tags) + "\n" + text
    change = file.change and replace(file.change, whole_text=text)
    return replace(file, text=text, change=change).noting(_LEFT_OUT)
