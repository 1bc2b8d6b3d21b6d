"""Text in a CSV cell, which a spreadsheet must not run as a formula."""

import re

from judge.core.text import printable

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*\t")


def to_cell(text: str) -> str:
    text = printable(text)
    return "'" + text if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
