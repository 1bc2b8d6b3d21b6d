"""Find a judge's quotes again in the files."""

import re
from collections.abc import Sequence

from judge.core.verdict import Quote
from judge.grading.select import Excerpt

# What models change when they copy, beside case: spacing, quote marks, code and bold marks.
_MARKS = "\"'`\u00ab\u00bb\u2018-\u201f\u2032\u2033"
_IGNORED = re.compile(rf"[\s{_MARKS}]+|\*\*")
_KEPT_OR_BOLD = re.compile(rf"\*\*|(?P<kept>[^\s{_MARKS}*]+|\*)")


class QuoteFinder:
    def __init__(self, excerpts: Sequence[Excerpt]) -> None:
        self._excerpts = excerpts
        self._bare: dict[int, str] = {}

    def locate(self, file: str, quote: str) -> Quote:
        """In the file that it names, then in the work, then in what was given."""

        def order(number: int) -> tuple[bool, bool]:
            shown = self._excerpts[number].file
            return (shown.path != file.removeprefix("./"), not shown.is_work)

        for number in sorted(range(len(self._excerpts)), key=order):
            if span := self._find(number, quote):
                excerpt, (start, end) = self._excerpts[number], span
                found = excerpt.text[start:end]
                return Quote(
                    file=excerpt.file.path,
                    quote=quote,
                    line=excerpt.line + excerpt.text.count("\n", 0, start),
                    verified=True,
                    found=None if found == quote else found,
                )
        return Quote(file=file, quote=quote)

    def is_in_work(self, quote: str) -> bool:
        return any(
            excerpt.file.is_work and self._find(number, quote)
            for number, excerpt in enumerate(self._excerpts)
        )

    def _find(self, number: int, quote: str) -> tuple[int, int] | None:
        text, exact = self._excerpts[number].text, quote.strip()
        if exact and (start := text.find(exact)) >= 0:
            return start, start + len(exact)
        # Models also add an ellipsis, or end a quote with a full stop of their own.
        wanted = _bare(quote).strip(".\u2026")
        if number not in self._bare:
            self._bare[number] = _bare(text)
        if not wanted or (start := self._bare[number].find(wanted)) < 0:
            return None
        return _in_original(text, start), _in_original(text, start + len(wanted) - 1) + 1


def _bare(text: str) -> str:
    """In lower case, which keeps offsets once the one letter that would grow is replaced."""
    return _IGNORED.sub("", text).replace("\u0130", "I").lower()


def _in_original(text: str, bare_offset: int) -> int:
    for piece in _KEPT_OR_BOLD.finditer(text):
        length = len(piece["kept"] or "")
        if bare_offset < length:
            return piece.start() + bare_offset
        bare_offset -= length
    return len(text)
