"""Text in a CSV cell, which a spreadsheet must not run as a formula or rewrite."""

import re

from judge.core.text import printable

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*\t")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_VALUE = re.compile(rf"(?i)'*(?:true|false|(?=.*\d)(?:[\d\s.,:/()%$€£¥+\-et]|[ap]m|{_MONTH})++)")
_WHOLE_NUMBER = re.compile(r"'*(?:0|[1-9]\d{0,10})")


def to_cell(text: str) -> str:
    text = printable(text)
    return "'" + text if _FORMULA.match(text) else text


def to_exact_cell(text: str) -> str:
    """For a file that we read back: a spreadsheet would save `007` as 7, and `3/4` as a date."""
    text = printable(text)
    return "'" + text if _needs_mark(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_mark(cell) else cell


def _needs_mark(text: str) -> bool:
    is_value = _VALUE.fullmatch(text) and not _WHOLE_NUMBER.fullmatch(text)
    return bool(is_value or _FORMULA.match(text))
