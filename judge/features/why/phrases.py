"""Reduce a criterion's wording to the words, and pairs of words, that say what it is about."""

import re
from functools import cache

import snowballstemmer

from judge.grading.words import spaced

Phrase = tuple[str, ...]
"""The stems of one word, or of two adjacent words."""

MOST_CHARACTERS = 600

_EMPTY_WORDS = """
    a about above across after again against al all already also always an and another any are as at
    back be because been before being below between both but by can cannot could did do does doesn
    don down during each eg either else et etc even ever every few first for from further had has
    have how ie if in instead into is isn it its just least less like many may might more most much
    must never new no nor not of off often on once one only onto or other out over own per rather
    same shall should since so some still such than that the their them then there these they this
    those three through to too two under unless until up upon us very via vs was we well were what
    when where whether which while who why will with within without would yet you your
    acknowledge actual address advise agent answer appropriate clear clearly contain correct
    correctly criterion describe ensure explain explicit explicitly get give identify include
    indicate make mention need note offer output point proper provide recommend relevant response
    say show specific specify state suggest use warn
"""
"""Stop words: English function words, and the stock words that checklists are written in."""

# A file's name says where to look, and not what the criterion is about.
_FILE_NAME = re.compile(r"[\w-]{2,}\.(?:md|txt|json|csv|log)\b")
_TOKEN = re.compile(r"[^\W_]+|[^\w\s-]")
_NUMBERED = re.compile(r"\d.*|.\d*")  # as in "30", "72h", "c4" or "N"
_ABBREVIATIONS = re.compile(r"[A-Z]{2,}s")  # the stemmer does not take "PDBs" for a plural


class Phrases:
    """Finds the phrases in texts."""

    def __init__(self) -> None:
        self._stemmer = snowballstemmer.stemmer("english")
        self._empty = set(self._stemmer.stemWords(_EMPTY_WORDS.split()))
        self._stem = cache(self._find_stem)

    def of(self, text: str) -> dict[Phrase, str]:
        """Map each normalised phrase in `text` to its original spelling."""
        text, found = spaced(_FILE_NAME.sub(",", text[:MOST_CHARACTERS])), dict[Phrase, str]()
        last, start = None, 0
        for token in _TOKEN.finditer(text):
            if stem := self._stem(token[0]):
                found[stem,] = token[0]
                if last:
                    found[last, stem] = " ".join(text[start : token.end()].split())
            last, start = stem, token.start()
        return found

    def _find_stem(self, word: str) -> str | None:
        singular = word[:-1] if _ABBREVIATIONS.fullmatch(word) else word
        stem: str = self._stemmer.stemWord(singular.lower())
        return None if stem in self._empty or _NUMBERED.fullmatch(word) else stem
