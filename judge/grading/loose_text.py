"""Search a text while ignoring what models change when they copy from it."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

# Normalising is quadratic in a run of accents, so it is done a chunk at a time.
CHUNK_CHARACTERS = 128

_IGNORED = re.compile(
    r"[^\S ]|[\"'`\u00ab\u00bb\u2018-\u201f\u2032\u2033\u2039\u203a\u300c-\u300f\uff02\uff07]"
    r"|[\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]"  # invisible
    # Bold and italic. Looking behind only once a mark is found is much the faster.
    r"|\*\*|[*_](?:(?<![\w*].)(?=\w)|(?<=\w.)(?![\w*]))"
)
_TAG = re.compile(r"</?[a-z][a-z0-9]{0,9}(?: [^<>\n]{0,300}+)?/?>")
_MARKUP = (
    r"\]\((?:[^()\n]|\([^()\n]*+\)){0,2000}+\)"  # a link's address
    rf"|{_TAG.pattern}"
    r"|(?<=\n)[ \t]*+(?:>++|#++ |//++|[-*] )"  # what a wrapped passage has on each line
    r"|\\(?=[_*\[\]#|$.()-])"
)
_ANY_MARKUP = re.compile(_MARKUP)
_MARKUP_AND_BRACKETS = re.compile(rf"{_MARKUP}|!?\[|\]|_")
_SPACE_BETWEEN_DIGITS = re.compile(r" (?<=\d )(?= *+\d)")
_DASH = re.compile("[\u2010-\u2015\u2212]")
_CLOSING_MARKS = ".,;:!?\u3001\u3002\u0964\u06d4"


class LooseText:
    """Case, Unicode form, spacing, quote marks, dashes and emphasis make no difference."""

    def __init__(self, text: str, *, without_markup: bool = False) -> None:
        self._without_markup = without_markup
        self._masked = _masked(text, without_markup)
        chunks = _folded_chunks(self._masked)
        self._bare = "".join(chunks)
        self._chunk_starts = [0, *accumulate(map(len, chunks))]

    def __contains__(self, quote: str) -> bool:
        wanted = bare(quote, without_markup=self._without_markup)
        return bool(wanted) and wanted in self._bare

    def find(self, wanted: str) -> Iterator[tuple[int, int]]:
        """Each start and end in the text as it was given. `wanted` comes from `bare`."""
        start = self._bare.find(wanted) if wanted else -1
        while start >= 0:
            end = start + len(wanted)
            yield self._in_original(start), self._in_original(end - 1) + 1
            start = self._bare.find(wanted, end)

    def _in_original(self, bare_offset: int) -> int:
        chunk = bisect_right(self._chunk_starts, bare_offset) - 1
        start, rest = chunk * CHUNK_CHARACTERS, bare_offset - self._chunk_starts[chunk]
        ends = range(start + 1, start + CHUNK_CHARACTERS + 1)
        return start + bisect_right(ends, rest, key=lambda e: len(_folded(self._masked[start:e])))


def bare(quote: str, *, without_markup: bool = False) -> str:
    """What is compared. Models also end a quote with punctuation of their own."""
    folded = "".join(_folded_chunks(_masked(quote, without_markup)))
    return folded.rstrip(_CLOSING_MARKS).lstrip(".")


def may_differ_in_markup(quote: str, text: str) -> bool:
    """A model may leave out marks that no reader sees. But a tag that it quotes must be there."""
    return not _TAG.search(quote) and bool(_ANY_MARKUP.search(quote) or _ANY_MARKUP.search(text))


def _masked(text: str, without_markup: bool) -> str:
    """As long as `text`, with spaces for all that is ignored. `1 2 5` stays apart from `125`."""
    if without_markup:
        text = _MARKUP_AND_BRACKETS.sub(_blank, text)
    return _SPACE_BETWEEN_DIGITS.sub("\0", _IGNORED.sub(_blank, text))


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _folded_chunks(masked: str) -> list[str]:
    starts = range(0, len(masked), CHUNK_CHARACTERS)
    return [_folded(masked[start : start + CHUNK_CHARACTERS]) for start in starts]


def _folded(masked: str) -> str:
    text = masked.replace(" ", "")
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKD", text.replace("\u0130", "I")).casefold()
    return _DASH.sub("-", text)
