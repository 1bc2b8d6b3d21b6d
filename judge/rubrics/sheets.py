"""Read a rubric that was saved from a spreadsheet.

This works out which key each column stands for, and which rows are sums and not criteria.
"""

import re
from dataclasses import dataclass
from math import isclose
from typing import Any

from judge.core.notices import Notify, guessed
from judge.core.rubric import MAX_CRITERIA
from judge.formats.csv_reader import read_sheet
from judge.formats.json_syntax import plain_key
from judge.rubrics.keys import DESCRIPTION, DETAILS, EITHER, NAME, WEIGHT, Leaf, without_prefix
from judge.rubrics.signs import is_mark, refuse_signs
from judge.rubrics.weights import weight_or_none

MAX_COLUMNS = 200

_TEXTS = (*NAME, *EITHER, *DESCRIPTION, *DETAILS, "check")
_KNOWN = {*_TEXTS, *WEIGHT, "category"}
_WEIGHT_WORDS = {"weight", "weighting", "points", "pts", "marks"}
_MOST_WORDS = {"max", "maximum", "possible", "available"}
_NOT_A_WEIGHT = re.compile(r"award|earn|given|actual|achiev|scored|receiv|obtain|penal|deduct|lost")
_SUM = (
    r"(sub)?total[es]?|totaal|sum|summe|suma|somme|somma|summa|soma|gesamt(punkte|punktzahl|summe)?"
    r"|insgesamt|zwischensumme|razem|celkem|toplam|итого|всего|合计|总计|总分|小计|合計|小計|합계"
)
_AROUND_SUM = r"grand|sub|sous|max|maximum|possible|available|overall|of|points?|pts|score|marks"
_MARKDOWN_RULE = re.compile(r"(?m)^(?=.*\|)[ :|]*+-[ :|-]*+$")
_SUBTOTAL = re.compile(r"sub[- ]?total|sous-total|zwischensumme|total( for |:)")
_MOST = re.compile(r"max(imum)?( possible)?( points| score| marks)?|points (possible|available)")
_SUM_WORD = re.compile(_SUM)
_SUM_PHRASE_WORD = re.compile(rf"{_SUM}|{_AROUND_SUM}|weights?|\d+")


@dataclass(frozen=True)
class _Row:
    line: int
    cells: dict[str, str]
    label: str
    described: bool
    """Whether the row has a second cell of text besides its label."""
    weight: float | None

    def __str__(self) -> str:
        return f"line {self.line} ({self.label!r:.40})"


def from_sheet(text: str, notify: Notify) -> dict[str, Any]:
    """Return the sheet as the data that a JSON rubric would hold."""
    sheet = read_sheet(_MARKDOWN_RULE.sub("", text), _header_strength, notify)
    if sheet is None:
        raise ValueError("no header row found. Name the columns name, description and max_score")
    if len(sheet.rows) > 2 * MAX_CRITERIA:
        raise ValueError(f"{len(sheet.rows):,} rows, past the limit of {MAX_CRITERIA:,}. Split it")
    used = sorted({n for _, cells in sheet.rows for n, cell in enumerate(cells) if cell})
    if len(used) > MAX_COLUMNS:
        raise ValueError(f"more columns than the limit of {MAX_COLUMNS}. Remove some")
    titles = text.split("\n")[: sheet.header_line - 1]
    refuse_signs(Leaf(("title",), title) for title in titles)
    keys = _column_keys(sheet.header)
    rows = [_row(line, {keys[n]: cells[n] for n in used}) for line, cells in sheet.rows]
    criteria, total = _without_sums(rows, notify)
    items = [row.cells for row in criteria]
    _handle_number_columns(items)
    for key in set(keys).intersection(WEIGHT):  # an empty weight column must not default to 1
        items = [{key: ""} | item for item in items]
    return {"checklist": items} if total is None else {"checklist": items, "total": total}


def is_header(line: str) -> bool:
    """Tell whether a string's first line is a header row.

    This is stricter than for a file, since the line may well be a sentence with commas.
    """
    cells = re.split(r"[,;|\t]", line[:1000])
    are_headings = all(len(cell.split()) < 3 for cell in cells)
    return are_headings and _header_strength([plain_key(cell) for cell in cells]) > 1


def _header_strength(cells: list[str]) -> int:
    """Score a row as a header by counting its known keys. Return 0 if none is a text column."""
    keys = set(_column_keys(cells[:MAX_COLUMNS]))
    return len(keys & _KNOWN) if keys.intersection(_TEXTS) else 0


def _column_keys(header: list[str]) -> list[str]:
    """Return the rubric key for each column, or its heading if another column has that key."""
    keys, taken = [], set(header)
    for number, heading in enumerate(header, 1):
        meant = _meaning(heading)
        keys.append((heading if meant in taken else meant) or f"column_{number}")
        taken.add(meant)
    return keys


def _meaning(heading: str) -> str:
    """Return the key that a heading such as `Weight (%)` or `Max. Points` stands for."""
    (heading,) = without_prefix({heading: None})
    words = set(re.findall(r"[a-z]+", heading))
    if heading in _KNOWN or len(words) > 5 or _NOT_A_WEIGHT.search(heading):
        return heading
    if is_mark(Leaf((heading,), True)):  # "Negative points" are not points
        return heading
    if words & {"weight", "weighting"}:
        return "weight"
    says_most = words & _MOST_WORDS and words & {*_WEIGHT_WORDS, "score"}
    if says_most or heading in ("max", "max.", "maximum", "possible", "out_of"):
        return "max_points"
    if words & _WEIGHT_WORDS:
        return "points"
    return next((key for key in ("description", "category", "name") if key in words), heading)


def _row(line: int, cells: dict[str, str]) -> _Row:
    texts = [cells[key] for key in _TEXTS if key != "id" and cells.get(key)]
    others = [cell for cell in cells.values() if cell and weight_or_none(cell) is None]
    if len(texts) < 2 and weight_or_none(cells.get("id") or 0) is None:
        texts.insert(0, cells["id"])
    weight = weight_or_none(next((cells[key] for key in WEIGHT if cells.get(key)), None))
    return _Row(line, cells, next(iter(texts + others), ""), len(texts) > 1, weight)


def _without_sums(rows: list[_Row], notify: Notify) -> tuple[list[_Row], float | None]:
    """Drop the rows that are totals or subtotals, and return (criterion rows, declared total).

    Such a row is recognised by its label or by its weight.
    """
    criteria: list[_Row] = []
    section, total = 0, None  # `section` is where the criteria since the last sum start
    for number, row in enumerate(rows):
        words = re.findall(r"\w+", row.label.lower())
        says_sum = any(map(_SUM_WORD.fullmatch, words)) or bool(_MOST.fullmatch(" ".join(words)))
        says_only_sum = says_sum and all(map(_SUM_PHRASE_WORD.fullmatch, words))
        sums_all = _adds_up(row, criteria)
        adds_up = sums_all or _adds_up(row, criteria[section:])
        says_subtotal = bool(_SUBTOTAL.match(row.label.lower())) and not row.described
        is_bare = not row.described and all(other.described for other in criteria)
        sum_by_label = says_only_sum and (adds_up or not row.described)
        sum_by_value = adds_up and (not row.label or says_subtotal or (says_sum and is_bare))
        if sum_by_label or sum_by_value:
            is_last, section = row is rows[-1], len(criteria)
            if is_last and (sums_all or "sub" not in row.label.lower()):
                total = row.weight
            if row.described or not (is_last and sums_all):
                notify(guessed(f"{row} is taken for a sum, and not for a criterion"))
            continue
        if is_bare and (
            _sums_several(row, criteria[section:]) or _sums_rows_below(row, rows[number + 1 :])
        ):
            raise ValueError(
                f"{row} has no description, and its weight is the sum of the rows next to it. "
                "If it is a total or a heading, remove it; if a criterion, describe it"
            )
        ends_all = row is rows[-1] and _sums_several(row, criteria)
        if says_only_sum or (says_sum and adds_up and not row.described):
            notify(guessed(f"{row} is scored as a criterion; if it is a sum, remove it"))
        elif ends_all and (row.weight == 100 or not row.described):
            notify(
                guessed(
                    f"{row} is scored as a criterion; if it is the sum that it equals, remove it"
                )
            )
        criteria.append(row)
    if len(heads := _heads_of_sections(criteria)) > 1:
        notify(
            guessed(
                f"{heads[0]} and {heads[1]} are scored as criteria; "
                "if they are headings with the sum of the rows below them, remove them"
            )
        )
    return criteria, total


def _heads_of_sections(rows: list[_Row]) -> list[_Row]:
    """Return the section headings, or [] unless the whole sheet is divided into sections.

    A heading row has no description, and its weight is the sum of the rows below it.
    """
    heads, start = [], 0
    while start < len(rows):
        head, end, left = rows[start], start + 1, rows[start].weight or 0
        while end < len(rows) and left > 1e-9:
            left, end = left - (rows[end].weight or 0), end + 1
        if head.described or not _sums_several(head, rows[start + 1 : end]):
            return []
        heads.append(head)
        start = end
    return heads


def _adds_up(row: _Row, others: list[_Row]) -> bool:
    """Tell whether the row's weight is the sum of the others', with or without penalties."""
    weights = [other.weight or 0 for other in others]
    sums = (sum(weights), sum(weight for weight in weights if weight > 0))
    return any(isclose(row.weight, one, rel_tol=1e-3) for one in sums) if row.weight else False


def _sums_several(row: _Row, others: list[_Row]) -> bool:
    return len(others) > 1 and _adds_up(row, others)


def _sums_rows_below(row: _Row, below: list[_Row]) -> bool:
    """Tell whether the row's weight is the sum of the described rows right below it."""
    end = next((n for n, other in enumerate(below) if not other.described), len(below))
    return _sums_several(row, below[:end])


def _handle_number_columns(items: list[dict[str, str]]) -> None:
    """Drop an unnamed column of row numbers, and refuse one that may be unlabelled weights."""
    keys = list(items[0]) if items else []
    has_weights = any(key in WEIGHT for key in keys)
    for key in keys:
        cells = [item[key] for item in items]
        if (
            key in _KNOWN
            or key in ("tags", "required", "negate")
            or None in map(weight_or_none, cells)
        ):
            continue
        starts = (0, 1) if key.startswith(("column_", "unnamed")) else (1,)
        if any(cells == [str(start + n) for n in range(len(cells))] for start in starts):
            if len(starts) > 1:
                for item in items:
                    del item[key]
        elif not has_weights:
            raise ValueError(f"is the column {key!r} the weight? Call it max_score, or remove it")
