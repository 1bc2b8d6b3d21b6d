"""A chart in an Office file, as its kind, its titles and the figures that it plots."""

from xml.etree.ElementTree import Element

from judge.loading.readers.package import below, name_of

_SERIES_PARTS = {
    "tx": "name",
    "cat": "categories",
    "val": "values",
    "xVal": "x",
    "yVal": "y",
    "bubbleSize": "sizes",
}


def chart_text(root: Element) -> str:
    kinds = [name_of(e).removesuffix("Chart") for e in root.iter() if e.tag.endswith("Chart")]
    kinds += [series.get("layoutId", "") for series in below(root, "series")]
    lines = [f"[chart: {', '.join(dict.fromkeys(kinds))}]"]
    for text in below(root, "rich"):  # titles and labels
        lines.append("".join(piece.text or "" for piece in below(text, "t")))
    for title in below(root, "title"):
        lines += [value.text or "" for value in below(title, "v")]
    for series in below(root, "ser"):
        parts = [(_SERIES_PARTS.get(name_of(part)), _figures(part)) for part in series]
        lines.append("; ".join(f"{name}: {text}" for name, text in parts if name and text))
    lines += map(_figures, below(root, "strDim") + below(root, "numDim"))
    return "\n".join(filter(None, lines))


def _figures(part: Element) -> str:
    values = ", ".join(e.text or "" for e in below(part, "v") or below(part, "pt"))
    cells = ", ".join(e.text or "" for e in below(part, "f"))
    return f"{values} ({cells})" if values and cells else values or cells
