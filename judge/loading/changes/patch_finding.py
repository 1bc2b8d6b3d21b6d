"""Tell which files hold a patch, and take it out of what surrounds it."""

import re

from judge.core.files import File
from judge.loading.changes.patch_syntax import is_patch
from judge.loading.transcripts import RESPONSE

PATCH_NAME = re.compile(r"(?i).*\.(patch|diff)")
LIKE_A_PATCH_NAME = re.compile(r"(?i)(.*[/._-])?(patch|diff)(\.txt)?")

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_STARTS_AS_PATCH = re.compile(r"\s*(diff -|--- |Index: |From [0-9a-f]{40} )")
_FENCE = re.compile(r"(```+)(diff|patch)?\s*")


def patch_in(file: File) -> str | None:
    """None unless the file as a whole is one. An empty patch is empty text."""
    if file.image or file.role != "output":
        return None
    if file.path != RESPONSE and not LIKE_A_PATCH_NAME.fullmatch(file.path):
        return None
    text = _COLOUR.sub("", file.text) if "\x1b[1mdiff -" in file.text else file.text
    if PATCH_NAME.fullmatch(file.path):
        return text if is_patch(text) or not text.strip() else None
    if _STARTS_AS_PATCH.match(text) and is_patch(text):
        return text
    prose, patch = prose_and_patch(text)
    return patch if patch and not prose.strip() else None


def prose_and_patch(answer: str) -> tuple[str, str]:
    """The patch is the answer's blocks of code that are diffs, or else a bare diff at its end."""
    prose, patch, block = list[str](), list[str](), list[str]()
    fence = ""
    for line in answer.split("\n"):
        if not block and not line.startswith("```"):
            prose.append(line)
            continue
        block.append(line)
        if len(block) == 1:
            fence = line[: len(line) - len(line.lstrip("`"))]
        elif line.rstrip() == fence:
            if _FENCE.fullmatch(block[0]) and is_patch("\n".join(block)):
                patch += block[1:-1]
            else:
                prose += block
            block = []
    if not patch and (bare := re.search(r"(?m)^diff --git ", answer)):
        return answer[: bare.start()], answer[bare.start() :]
    return "\n".join(prose + block), "".join(line + "\n" for line in patch)
