"""Split text into words, including in scripts that put no spaces between them."""

import re
from itertools import pairwise

from judge.core.rubric import Criterion

STOP_WORDS = {
    *("the", "and", "that", "with", "for", "are", "not", "does", "has", "have", "this", "from"),
    *("of", "to", "in", "is", "it", "or", "an", "as", "at", "be", "by", "on", "its", "any"),
    "least",
}

# Thai, Lao, Tibetan, Burmese and Khmer.
_UNSPACED_ALPHABETS = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"
# Kana, Han, and Hangul, which has spaces but joins particles to its words.
_SYLLABLES = (
    "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003134f"
)
# Ranges this wide are slow to compile, so they are compiled only for text that is not ASCII.
_UNSPACED = f"[{_UNSPACED_ALPHABETS}{_SYLLABLES}]+"
_SYLLABLE = f"[{_SYLLABLES}]"
_WORD = re.compile(r"[^\W_]+")


def wording_of(criterion: Criterion) -> str:
    """Return the criterion's name and description as one text."""
    return f"{criterion.name}\n{criterion.description}"


def spaced(text: str) -> str:
    """Split scripts that have no spaces into overlapping letter pairs, which serve as words."""
    return text if text.isascii() else re.sub(_UNSPACED, _in_pairs, text)


def words(text: str) -> list[str]:
    """Return the text's words in lower case."""
    return _WORD.findall(spaced(text).lower())


def letters(text: str) -> int:
    """Count the letters and digits in the text. A syllable character counts as two."""
    syllables = 0 if text.isascii() else len(re.findall(_SYLLABLE, text))
    return sum(map(str.isalnum, text)) + syllables


def is_between_words(text: str, position: int) -> bool:
    """Return whether the position is at a word boundary. In unspaced text, any position is."""
    around = text[max(0, position - 1) : position + 1]
    return len(around) < 2 or not around.isalnum() or bool(re.search(_UNSPACED, around))


def _in_pairs(run: re.Match[str]) -> str:
    pairs = map("".join, pairwise(filter(str.isalnum, run[0])))
    return f" {' '.join(pairs) or run[0]} "
