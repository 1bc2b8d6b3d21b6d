"""The check `headings`. Each kind of file has its own headings; a comment in code is not one."""

import re
from collections.abc import Iterator

from judge.core.files import Gap
from judge.core.paths import DOCUMENTS, ending_of
from judge.core.rubric import Strings
from judge.grading.checks.chosen_files import MOST_QUOTES, ChosenFiles, Hit, Passage
from judge.grading.checks.patterns import literal_pattern
from judge.rubrics.check_types import CheckResult, register_check

_MARKDOWN_ENDINGS = {
    *("", "md", "markdown", "mdx", "mdc", "rmd", "qmd", "txt", "text", "rst", "ipynb"),
    *DOCUMENTS,
}
_MARKDOWN = re.compile(
    r"^ {0,3}(?:(?P<fence>`{3,}(?!.*`)|~{3,})(?P<language>.*)|\[(?P<cell>cell \d+: \w+|output)\]$"
    r"|#{1,6}[ \t].*|\*\*[^*\n]+\*\*:?[ \t]*$|<h[1-6]\b.*|\w.*(?=\n(?:={3,}|-{3,})[ \t]*$))",
    re.MULTILINE,
)
_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*\n(?:.*\n){0,100}?---$", re.MULTILINE)
_COMMENT = re.compile(r"(?m)^[ \t]*+<!--(?:(?!<!--|-->|```)[\s\S])*+-->")
_HTML = re.compile(r"(?is)<h[1-6]\b.{0,500}?</h[1-6]>")
_OTHER_MARKUP = {
    "html": _HTML,
    "htm": _HTML,
    "tex": re.compile(r"(?m)^[ \t]*\\(?:chapter|(?:sub){0,2}section|paragraph)\b.*"),
    "adoc": re.compile(r"(?m)^={1,6} .*"),
    "typ": re.compile(r"(?m)^={1,6} .*"),
    "org": re.compile(r"(?m)^\*+ .*"),
    "rst": re.compile(r"(?m)^\w.*(?=\n([-=~^*#+\"'])\1{2,}$)"),
}


@register_check("headings", reads="text_in_context", conclusive=True)
def has_headings(files: ChosenFiles, *, headings: Strings) -> CheckResult:
    """Test that each of `headings` appears in a heading or a bold line, in any letter case."""
    present = [
        (match[0], Hit(passage, *match.span()))
        for passage in files.passages
        for match in _headings_in(passage.path, passage.text)
        if passage.new_lines is None or match[0].partition("\n")[0].strip() in passage.new_lines
    ]
    hits = {}
    for wanted in headings:
        words = re.compile(rf"(?i)(?<!\w){literal_pattern(wanted.lstrip('# '))}(?!\w)")
        hits[wanted] = next((hit for text, hit in present if words.search(text)), None)
    quotes = [hit.quote() for hit in hits.values() if hit][:MOST_QUOTES]
    missing = [wanted for wanted, hit in hits.items() if hit is None]
    if not missing:
        return CheckResult(True, f"Found a heading for {', '.join(hits)}.", quotes)
    files.unseen += _unseen_fonts(missing, files.passages)
    return CheckResult(False, f"No heading for {', '.join(missing)} in {files.where}.", quotes)


def _unseen_fonts(missing: list[str], passages: list[Passage]) -> list[Gap]:
    """Return a gap for each document in which a missing heading may be marked only by its font.

    Return none if any heading is surely missing, since the check then fails either way.
    """
    paths = []
    for wanted in missing:
        doubtful = [one.path for one in passages if _may_be_heading_in(one.path, one.text, wanted)]
        if not doubtful:
            return []
        paths.append(doubtful[0])
    return [Gap(file=path, reason="its fonts") for path in dict.fromkeys(paths)]


def _headings_in(path: str, text: str) -> Iterator[re.Match[str]]:
    ending = ending_of(path)
    if ending in ("html", "htm", "md", "markdown", "mdx"):
        text = _COMMENT.sub(lambda found: " " * len(found[0]), text)
    if ending in _OTHER_MARKUP:
        yield from _OTHER_MARKUP[ending].finditer(text)
    elif ending in _MARKDOWN_ENDINGS and not text.startswith("#!") and not _is_build_file(path):
        yield from _in_markdown(text, is_notebook=ending == "ipynb")


def _may_be_heading_in(path: str, text: str, words: str) -> bool:
    """Tell whether `words` are on a short line of a document, which its font may make a heading."""
    if ending_of(path) not in ("pdf", "docx", "odt", "pptx", "odp"):
        return False
    wanted = words.lstrip("# ").lower()
    lines = (line for line in text.lower().split("\n") if wanted in line)
    return any(len(line) < len(wanted) + 40 and not line.endswith(".") for line in lines)


def _is_build_file(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    if name.endswith(".txt"):
        return name.startswith(("requirements", "constraints", "cmakelists", "robots"))
    return not ending_of(name) and (name.startswith(".") or name.endswith("file"))


def _in_markdown(text: str, *, is_notebook: bool) -> Iterator[re.Match[str]]:
    front_matter = _FRONT_MATTER.match(text)
    fence, in_code_cell = "", False
    for match in _MARKDOWN.finditer(text, front_matter.end() if front_matter else 0):
        if match["cell"]:
            if is_notebook:
                fence, in_code_cell = "", match["cell"].endswith("code")
        elif not match["fence"]:
            if not (fence or in_code_cell):
                yield match
        elif not fence:
            fence = match["fence"]
        elif match["fence"].startswith(fence) and not match["language"].strip():
            fence = ""
