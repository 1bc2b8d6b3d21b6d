"""Hide the model's name and the working directory, which could identify the agent to the judge."""

import re
from collections.abc import Iterable

HIDDEN_MODEL = "[model]"
HIDDEN_DIRECTORY = "<cwd>"

_MOST_MODELS = 50
_LONGEST_NAME = 300
_RELEASE = re.compile(r"([-@](\d{8}|\d{4}-\d\d-\d\d|latest))?(-v\d+:\d+)?(\[\w+\])?$")
_CLAUDE_FAMILY = re.compile(r"claude-([a-z]+-\d.*|\d.*-[a-z]+)")
_SIGNATURES = (
    re.compile(
        r"(?<=co-authored-by: )[^<\n]{0,80}"
        r"<[\w.+-]{1,40}@(anthropic\.com|openai\.com|all-hands\.dev)>",
        re.IGNORECASE,
    ),
    re.compile(r"(?<=Generated with )\[Claude Code\]\([^)\s]{0,80}\)"),
)


class Blinder:
    """Masks a model's names, its commit signatures and its working directory in a text."""

    def __init__(self, models: Iterable[str], directory: str) -> None:
        names = sorted(name for name in models if len(name) <= _LONGEST_NAME)[:_MOST_MODELS]
        spellings = {spelling for name in names for spelling in _spellings(name)}
        longest_first = sorted(spellings, key=lambda spelling: (-len(spelling), spelling))
        self._models = None
        if longest_first:
            either = "|".join(map(_pattern, longest_first))
            self._models = re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_]|\.\d)")
        self._directory = _directory_pattern(directory)

    def __call__(self, text: str) -> str:
        if self._directory:
            text = self._directory.sub(HIDDEN_DIRECTORY, text)
        for signature in _SIGNATURES:
            text = signature.sub(HIDDEN_MODEL, text)
        return self._models.sub(HIDDEN_MODEL, text) if self._models else text


def _spellings(model: str) -> set[str]:
    """List the ways in which a log may write a model's name.

    For example, `anthropic/claude-sonnet-4-5-20250929` is also `claude-sonnet-4-5` and
    `sonnet-4-5`.
    """
    bare = model.rpartition("/")[2].rpartition("anthropic.")[2]
    undated = _RELEASE.sub("", bare)
    spellings = {model, bare, undated}
    if family := _CLAUDE_FAMILY.fullmatch(undated):
        spellings.add(family[1])
    # A name such as `default` or `opus` is an ordinary word too.
    return {s for s in spellings if re.search(r"[a-zA-Z]", s) and re.search(r"[\d/-]", s)}


def _pattern(spelling: str) -> str:
    if len(spelling) <= 3:
        return rf"(?<![-.]){re.escape(spelling)}"  # `o3`, but not `-O3` or `a.o3`
    # Without a number, `deep-research` with a space for its hyphen is ordinary prose.
    if not re.search(r"\d", spelling):
        return f"(?i:{re.escape(spelling)})"
    return "(?i:" + "[-_. ]".join(map(re.escape, re.split(r"[-_. ]", spelling))) + ")"


def _directory_pattern(directory: str) -> re.Pattern[str] | None:
    directory = directory.rstrip("/\\")
    # `/app` and `/testbed` are the task's own, the same for every agent, and criteria name them.
    if len(re.findall(r"[/\\]", directory)) < 2 or len(directory) > _LONGEST_NAME:
        return None
    either_slash = r"[/\\]+".join(map(re.escape, re.split(r"[/\\]+", directory.lstrip("/"))))
    as_path = "/" + either_slash if directory.startswith("/") else either_slash
    as_folder_name = re.sub(r"[^a-zA-Z0-9]", "-", directory)  # as in ~/.claude/projects
    return re.compile(rf"(?<!\w)(?:{as_path}|{as_folder_name})(?![\w-]|\.\w)")
