"""SVG elements as strings. Text is escaped, and measured roughly, since there is no font here."""

from html import escape

from rich.cells import cell_len

from judge.core.text import one_line

_NARROW, _WIDE = set(" .,:;'|!()[]/-fijlrtI"), set("mwMW@%")


def element(tag: str, markup: str = "", **attributes: str | float) -> str:
    """`markup` is not escaped: words go through `text` or `tooltip`."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_value(value)}"'
        for name, value in attributes.items()
        if value != ""
    )
    return f"<{tag}{written}>{markup}</{tag}>" if markup else f"<{tag}{written}/>"


def text(words: str, x: float, y: float, style: str = "", *, anchor: str = "") -> str:
    return element("text", escape(one_line(words)), x=x, y=y, class_=style, text_anchor=anchor)


def tooltip(words: str) -> str:
    return element("title", escape(one_line(words)))


def fitted(
    words: str, x: float, y: float, room: float, style: str = "", *, anchor: str = ""
) -> str:
    """Cut in the middle if need be, since names often differ only at one end."""
    shown = whole = one_line(words)
    keep = min(len(whole) // 2, int(room))
    while text_width(shown) > room and keep > 1:
        keep -= 1
        shown = f"{whole[:keep]}\u2026{whole[-keep:]}"
    label = text(shown, x, y, style, anchor=anchor)
    return label if shown == whole else element("g", tooltip(whole) + label)


def wrapped(words: str, room: float) -> list[str]:
    lines = [""]
    for word in one_line(words).split(" "):
        if lines[-1] and text_width(f"{lines[-1]} {word}") > room:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines


def text_width(words: str) -> float:
    """In pixels at the chart's size of type, for a wide font."""
    return sum(
        4.8 if letter in _NARROW else 12.5 if letter in _WIDE else 8 * cell_len(letter)
        for letter in one_line(words)
    )


def _value(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 1):g}"
