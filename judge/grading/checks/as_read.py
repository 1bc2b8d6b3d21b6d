"""Normalise a document's text, so that a check reads it as a person sees it on the page."""

import re
import unicodedata
from dataclasses import replace

from judge.grading.checks.chosen_files import Passage

_TYPESET = str.maketrans(
    {
        **{chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)},
        "\N{SOFT HYPHEN}": "",
        "\N{ZERO WIDTH SPACE}": "",
        "\N{HYPHEN}": "-",
        "\N{NON-BREAKING HYPHEN}": "-",
    }
)
_BRACKET = re.compile(r"\[(?:(?P<gone>deleted|hidden): |(?P<kept>inserted): )?|\]")
_STRUCK_OUT = re.compile(r"~~[^~\n]+~~")
_LOOK_ALIKE = {
    "'": "['\u2018\u2019]",
    '"': '["\u201c\u201d]',
    "\N{MINUS SIGN}": "[-\u2212]",
}
# A PDF's text marks a power after a digit, but not after a letter, as in "m2".
_LOOK_ALIKE_IN_PDF = _LOOK_ALIKE | {"^": r"(?:\^|(?<=[^\W\d]))"}
_RAISED = re.compile("[\u00b2\u00b3\u00b9\u2070\u2074-\u207b]+")
_NEW_PAGE = r"\[page \d+\]\n"
# What the readers add inside a sentence: a field's code, a note's number and a link's address.
_ADDED_MARK = r"\[(?:field:|footnote|endnote|comment) [^]\n]{1,300}\]| <(?:https?|mailto):[^>\s]+>"


def with_plain_letters(passage: Passage) -> Passage:
    """Expand a document's ligatures, and drop its invisible characters."""
    return replace(passage, text=passage.text.translate(_TYPESET)) if passage.document else passage


def with_changes_accepted(passage: Passage) -> Passage:
    """Remove what a document has deleted, struck out or hidden, and keep what it has inserted."""
    if not passage.document:
        return passage
    text, pieces, position = passage.text, list[str](), 0
    open_brackets: list[re.Match[str]] = []
    removing = 0
    for bracket in _BRACKET.finditer(text):
        is_closing = bracket[0] == "]"
        opening = (open_brackets.pop() if open_brackets else None) if is_closing else bracket
        is_mark = bool(opening and (opening["gone"] or opening["kept"]))
        piece = text[position : bracket.start() if is_mark else bracket.end()]
        pieces.append("\n" * piece.count("\n") if removing else piece)  # lines keep their numbers
        position = bracket.end()
        if not is_closing:
            open_brackets.append(bracket)
        if opening and opening["gone"]:
            removing += -1 if is_closing else 1
    return replace(passage, text=_STRUCK_OUT.sub("", "".join(pieces) + text[position:]))


def typeset_pattern(text: str, *, wrapped: bool) -> str:
    """Return a regex that matches `text` with any spacing and style of quotation marks.

    With `wrapped`, as in a PDF, a line may end between any two words, or inside one at a hyphen.
    """
    words = []
    for word in re.split(r"\s+", unicodedata.normalize("NFC", text).translate(_TYPESET)):
        with_caret = _RAISED.sub(lambda power: "^" + unicodedata.normalize("NFKC", power[0]), word)
        spellings = (_word_pattern(one, wrapped) for one in dict.fromkeys([word, with_caret]))
        words.append(f"(?:{'|'.join(spellings)})")
    return (rf"\s+(?:{_NEW_PAGE})?" if wrapped else r"[^\S\n]+").join(words)


def _word_pattern(word: str, wrapped: bool) -> str:
    look_alike = _LOOK_ALIKE_IN_PDF if wrapped else _LOOK_ALIKE
    letters = [look_alike.get(letter, re.escape(letter)) for letter in word]
    return (r"(?:-\n|(?<=-)\n)?" if wrapped else "").join(letters)


def as_running_text(passage: Passage) -> list[Passage]:
    """Return versions of a passage without the interruptions inside its sentences.

    For a PDF, line and page breaks are removed. A hyphen at the end of a line may or may not belong
    to its word, so there is a version for each case. For other documents, the markers that the
    file's reader added for fields, notes and links are removed.
    """
    if passage.document != "pdf":
        return [replace(passage, text=re.sub(_ADDED_MARK, "", passage.text))]
    text = re.sub(_NEW_PAGE, "", passage.text)
    readings = dict.fromkeys(text.replace("-\n", hyphen) for hyphen in ("", "-"))
    return [replace(passage, text=re.sub(r" ?\n", " ", reading)) for reading in readings]
