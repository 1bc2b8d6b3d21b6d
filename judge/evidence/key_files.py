"""Mask the values in a file that holds secrets, such as `.env`, so that the rest can be shown.

Nothing is copied from the file but the names of settings and a few fixed words. A file whose shape
is not understood is not shown at all.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from judge.core.secrets import is_key, is_words, looks_like_a_key, mask

_SECRET = re.compile(
    r"(?i)(?!(.*\.)?(example|sample|template|dist)(\.env)?$)(\.env\..*|.*\.env)"
    r"|.+\.(pem|key|p12|pfx)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|credentials(\.json)?"
    r"|\.(netrc|pypirc|git-credentials)"
)
# Most of these hold only settings, so they are shown with only their secret keys masked.
_MAY_HOLD_KEYS = (".envrc", ".npmrc")
_SETTING = re.compile(r"((?:export +)?([A-Za-z_][\w.-]{0,79}) *(?:= *|: +))(.*)")
_SECTION = re.compile(r"\[([\w .-]{1,40})\]")
_ARMOUR = re.compile(r"-----(BEGIN|END) [A-Z ]{1,40}-----")
_QUOTED = re.compile(r"""(?s)\"\"\".*?\"\"\"|'''.*?'''|"(\\.|[^"\\])*"|'[^']*'|`[^`]*`""")
_NETRC = re.compile(r"(\s*(machine|login|password|account) +\S+)+")
_NAMED_VALUE = re.compile(
    r"""(?:\b([A-Za-z_][\w.-]{0,79})(?: ?=(?!=) *|: +|(?<=password) +))?"""
    r"""("[^"\n]*"|'[^'\n]*'|[^\s"'{}]+)"""
)
_PASSWORD_IN_URL = re.compile(r"://[^/:@]*:([^/@]+)@")
_DIFF_OF_A_FILE = re.compile(
    r'(?m)^--- "?(?:a/)?([^\s"]+).*\n\+\+\+ "?(?:b/)?([^\s"]+).*((?:\n(?!--- )(?:[-+ @\\].*|$))+)'
)
_PLACEHOLDER = re.compile(r"(?i)your|here$|change.?me|example|placeholder|xxx|^[<$]")
_SHORTEST_RANDOM = 16

_VALUE = mask("a value")
_NEW_VALUE = mask("a new value")


class _UnknownShapeError(Exception):
    """The file has content that can't be parsed well enough to be sure of masking every secret."""


def is_secret(name: str) -> bool:
    """Return whether a file with this name is likely to hold a secret, as `.env` does."""
    return bool(_SECRET.fullmatch(name))


def may_hold_keys(name: str) -> bool:
    """Return whether a file with this name should be searched for secret keys to mask."""
    return name in _MAY_HOLD_KEYS or is_secret(name)


def with_values_masked(text: str, earlier: str | None = None) -> str | None:
    """Return the text with every value and comment masked, or None if that can't be done safely.

    A value that is not in the `earlier` text gets a mask of its own, so that a diff shows it.
    """
    try:
        known = set(_entries(earlier)) if earlier else None
        return "".join(
            (
                shown
                if known is None or (shown, real) in known
                else shown.replace(_VALUE, _NEW_VALUE)
            )
            + "\n"
            for shown, real in _entries(text)
        )
    except (_UnknownShapeError, RecursionError):
        return None


def keys_in(text: str, file_name: str) -> dict[str, str]:
    """Map each secret key in `text` to the name shown in its mask, whatever the file's format.

    Settings such as a port or a host are not keys, and nor are placeholders.
    """
    found = {}
    # Unquote JSON names and drop npm's registry prefixes, so both parse as ordinary settings.
    text = re.sub(r'"([\w.-]+)" *:', r"\1: ", re.sub(r"(?m)^//\S*?:(?=_)", "", text))
    for name, quoted in _NAMED_VALUE.findall(text):
        label = f"{name if name and _is_name(name) else 'a value'} in {file_name}"
        for value in quoted.strip("\"'").split("\\n"):
            is_random = len(value) >= _SHORTEST_RANDOM and not is_words(value)
            keys = [value] if is_random or is_key(name, value) else []
            keys += filter(looks_like_a_key, _PASSWORD_IN_URL.findall(value))
            for key in keys:
                if not (key.startswith("-----") or (is_words(key) and _PLACEHOLDER.search(key))):
                    found[key] = label
    return found


def keys_in_diffs(text: str, is_searched: Callable[[str], bool]) -> dict[str, str]:
    """Map each secret key to its mask's name, for the diffs of secret files that `text` quotes."""
    found: dict[str, str] = {}
    for *paths, hunks in _DIFF_OF_A_FILE.findall(text) if "\n+++ " in text else ():
        if path := next(filter(is_searched, paths), None):
            found |= keys_in(re.sub(r"(?m)^.", "", hunks), path.rpartition("/")[2])
    return found


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """Yield (masked line, the original text that it replaces) for each line to show."""
    if not text.lstrip().startswith("{"):
        return _settings(text)
    try:
        shown = json.dumps(_masked_json(json.loads(text)), indent=2)
    except ValueError:
        raise _UnknownShapeError from None
    return ((line, text) for line in shown.split("\n"))


def _masked_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key if _is_name(key) else mask(f"name {number}"): _masked_json(item)
            for number, (key, item) in enumerate(value.items(), 1)
        }
    if isinstance(value, list):
        return list(map(_masked_json, value))
    return value if value in ("", None) else _VALUE


def _settings(text: str) -> Iterator[tuple[str, str]]:
    start, follows_a_token = 0, False
    while start < len(text):
        end = _line_end(text, start)
        real = text[start:end]
        line = real.strip()
        setting = _SETTING.fullmatch(line)
        is_tail = follows_a_token and line.endswith("=")  # the padding of base64
        follows_a_token = False
        if not line:
            shown = ""
        elif line[0] in "#;":
            shown = f"{line[0]} {mask('a comment')}"
        elif armour := _ARMOUR.fullmatch(line):
            end = _value_end(text, start + real.index(line))
            shown = f"{armour[0]}\n{_VALUE}\n{armour[0].replace('BEGIN', 'END', 1)}"
        elif (section := _SECTION.fullmatch(line)) and _is_name(section[1]):
            shown = line
        elif setting and _is_name(setting[2]) and not is_tail and not real[0].isspace():
            end = _value_end(text, start + len(setting[1])) if setting[3] else end
            is_empty = text[start + len(setting[1]) : end].strip() in ("", '""', "''")
            shown = line if is_empty else setting[1] + _VALUE
        elif _NETRC.fullmatch(line):
            shown = " ".join(f"{word} {_VALUE}" for word in line.split()[::2])
        elif not re.search(r"""[\s"'`{(\[]""", line):  # a bare token, or a URL that holds one
            shown, follows_a_token = _VALUE, True
        else:
            raise _UnknownShapeError
        yield shown, text[start:end]
        start = end + 1


def _value_end(text: str, start: int) -> int:
    """Return the offset of the end of the last line of the value that begins at offset `start`."""
    end = _line_end(text, start)
    if text[start] in "\"'`":
        quoted = _QUOTED.match(text, start)
        if quoted is None:
            raise _UnknownShapeError
        end = _line_end(text, quoted.end())
        start = quoted.end()
    elif "-----BEGIN" in text[start:end]:
        if (start := text.find("-----END", start)) < 0:
            raise _UnknownShapeError
        end = _line_end(text, start)
    while text[start:end].endswith("\\") and end < len(text):
        end = _line_end(text, end + 1)
    rest = _QUOTED.sub("", text[start:end].partition(" #")[0])
    is_open = sum(map(rest.count, "{([")) > sum(map(rest.count, "})]"))
    if is_open or "<<" in rest or re.search(r"[\"'`]", rest):  # it may go on in the next line
        raise _UnknownShapeError
    return end


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _is_name(name: str) -> bool:
    """Return whether this is a setting's name, and not a piece of a key that ends in `=`."""
    return bool(re.fullmatch(r"(?a)[\w .-]{0,80}", name)) and is_words(name)
