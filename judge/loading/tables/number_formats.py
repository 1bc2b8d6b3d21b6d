"""A workbook's numbers and dates as their cells show them: 12%, and not 0.12."""

import re
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal

_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[A-Za-z]+\d*\]|[_*].')
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')
_DIGITS = re.compile(r"(?P<whole>[#0?]+(?:,[#0?]+)*)?(?:\.(?P<part>[#0?]+))?(?:E\+(?P<power>0+))?")
_LAYOUT = re.compile(r"([^#0?.@\[/,]*)([#0?.,E+]*)([^#0?.@\[/,]*)")
_PRIVATE = 0xF0000  # literal text hides there while the digits are looked for
_EVERY_FLOAT = Context(prec=700, rounding=ROUND_HALF_UP)


def shown_number(value: float, number_format: str) -> str | None:
    """None for a format that we can't follow, such as a fraction or a condition."""
    number = Decimal(f"{value:.15g}")  # a spreadsheet keeps 15 digits
    if number_format.lower() in ("general", "@", "") or not number.is_finite():
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    sections = [found for found in _SECTION.findall(number_format[:255]) if found] or [""]
    which = 1 if number < 0 else 2 if number == 0 else 0
    sign = "-" if number < 0 and len(sections) == 1 else ""
    section = _LITERAL.sub(_hidden, sections[which if which < len(sections) else 0])
    layout = _LAYOUT.fullmatch(section)
    digits = layout and _DIGITS.fullmatch(layout[2])
    if not layout or not digits or re.search("[A-Za-z]", layout[1] + layout[3]):
        return None
    text = _digits(abs(number) * 100 ** section.count("%"), digits) if layout[2] else ""
    return "".join(map(_revealed, sign + layout[1] + text + layout[3])).strip()


def shown_date(value: date | time, number_format: str) -> str:
    """In ISO form, since a cell's own depends on the reader's country, but with no added time."""
    if isinstance(value, datetime) and "h" not in number_format.lower():
        return str(value.date())
    if isinstance(value, datetime | time) and "s" not in number_format.lower():
        return value.isoformat(timespec="minutes").replace("T", " ")
    return str(value)


def _digits(number: Decimal, pattern: re.Match[str]) -> str:
    whole, part, power = (pattern[name] or "" for name in ("whole", "part", "power"))
    exponent = number.adjusted() if power and number else 0
    rounded = number.scaleb(-exponent).quantize(Decimal(1).scaleb(-len(part)), context=_EVERY_FLOAT)
    before, _, after = f"{rounded:{',' if ',' in whole else ''}f}".partition(".")
    before = before.lstrip("0").zfill(whole.count("0"))
    after = after.rstrip("0").ljust(part.count("0"), "0")
    text = f"{before}.{after}" if after else before
    return f"{text}E{exponent:+0{len(power) + 1}}" if power else text


def _hidden(literal: re.Match[str]) -> str:
    text = "".join(literal.groups(""))
    return "".join(chr(_PRIVATE + ord(c)) if c.isascii() else c for c in text)


def _revealed(character: str) -> str:
    return chr(ord(character) - _PRIVATE) if ord(character) >= _PRIVATE else character
