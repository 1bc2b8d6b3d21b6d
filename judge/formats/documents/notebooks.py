"""Read a Jupyter notebook, and extract embedded pictures from notebooks, HTML and Markdown."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from judge.formats.file_text import FileText, TextBuilder

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_PROGRESS_BAR = re.compile(r"\d%\||\[00:00|(?:Int|Float)Progress\(")
_STYLE = re.compile(r"<style[^<>]*>[^<]*</style>")
_TAG = re.compile(r"<[^<>]*>")
_WORD = re.compile(r"\w+")
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")

_DATA_URL = re.compile(r"data:image/[\w.+-]{1,20};base64,([A-Za-z0-9+/=]{200,})")
_PHOTO_URL = re.compile(r"(data:image/(?:png|jpe?g|gif|webp);base64,)([A-Za-z0-9+/=]{2000,})")
_CHARACTERS_KEPT = 120


def read_notebook(notebook: dict[str, Any]) -> FileText:
    """Read a parsed notebook's cells, with their outputs and attachments."""
    builder = TextBuilder()
    for number, cell in enumerate(notebook["cells"], 1):
        builder.add(f"[cell {number}: {cell['cell_type']}]", _text(cell["source"], builder))
        for name, forms in (cell.get("attachments") or {}).items():
            builder.add(f"[attachment {name}]", *_forms(forms, builder))
        for output in cell.get("outputs", ()):
            builder.add("[output]", *_output(output, builder))
    return builder.finished(from_json=True)


def _output(output: dict[str, Any], builder: TextBuilder) -> Iterator[str]:
    if "ename" in output:
        yield f"{output['ename']}: {output.get('evalue', '')}"
        yield from (_COLOUR_CODE.sub("", line) for line in output.get("traceback", ()))
    if "text" in output:
        yield _text(output["text"], builder).rstrip("\n")
    yield from _forms(output.get("data", {}), builder)


def _forms(forms: dict[str, Any], builder: TextBuilder) -> Iterator[str]:
    """Yield the text of each MIME type of one output, skipping types that add no new words."""
    said: set[str] = set()
    is_shown = _is_shown_in_full(forms)
    first = [kind for kind in ("text/markdown", "text/plain") if kind in forms]
    for kind in dict.fromkeys([*first, *forms]):
        value = forms[kind]
        if kind in _PICTURES:
            yield picture_from("".join(value), builder)
        elif kind.startswith("application/vnd.google.colaboratory"):
            continue  # Colab's buttons
        elif kind.startswith("text/") or kind == "application/json":
            is_json = kind == "application/json"
            text = json.dumps(value, ensure_ascii=False) if is_json else _text(value, builder)
            if kind == "text/html" and "<script" in text and "<table" not in text:
                yield builder.missing("an interactive output", textless=True)
                text = _without_scripts(text)
            words = set(_WORD.findall(_visible(text) if kind == "text/html" else text))
            is_stand_in = kind == "text/plain" and said and text.startswith("<IPython.")
            if (not said or words - said) and not is_stand_in:
                yield _STYLE.sub("", text).rstrip("\n")
            said |= words
        elif not is_shown:
            yield builder.missing(f"{kind:.60} output", textless=kind != "application/pdf")


def _text(value: Any, builder: TextBuilder) -> str:
    return without_data_urls("".join(value), builder)


def _is_shown_in_full(forms: dict[str, Any]) -> bool:
    """Tell whether an output has a picture, a table or a progress bar.

    If so, an editor-specific MIME type of the same output adds nothing.
    """
    return (
        any(kind in forms for kind in _PICTURES)
        or "<table" in "".join(forms.get("text/html", ""))
        or bool(_PROGRESS_BAR.search("".join(forms.get("text/plain", ""))))
    )


def _without_scripts(html: str) -> str:
    before, *scripts = html.split("<script")
    return before + "".join(script.partition("</script>")[2] for script in scripts)


def _visible(html: str) -> str:
    return _TAG.sub(" ", _STYLE.sub("", _without_scripts(html)))


def without_data_urls(text: str, builder: TextBuilder) -> str:
    """Replace each image data URL with a placeholder, and store the picture in `builder`."""
    return _DATA_URL.sub(lambda found: picture_from(found[1], builder), text)


def with_long_data_urls_cut(page: str, builder: TextBuilder) -> str:
    """Truncate each long image data URL in `page`, and store the picture in `builder`.

    The start of the URL stays, so a judge or a check can see that the picture is embedded.
    """
    return _PHOTO_URL.sub(
        lambda found: (
            f"{found[1]}{found[2][:_CHARACTERS_KEPT]}...{picture_from(found[2], builder)}"
        ),
        page,
    )


def picture_from(encoded: str, builder: TextBuilder) -> str:
    """Store a base64-encoded picture in `builder`, and return its placeholder."""
    try:
        return builder.picture(base64.b64decode(encoded))
    except ValueError:
        return builder.missing("a damaged picture", textless=True)
