"""Tell kinds of file apart by their names, and match paths against patterns as .gitignore does."""

import re
from collections.abc import Callable
from functools import lru_cache


def _endings(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


DOCUMENTS = _endings("pdf docx docm dotx xlsx xlsm xltx pptx pptm ppsx potx odt ods odp")
"""The extensions of documents whose text a built-in reader extracts."""
TABLES = _endings("jsonl ndjson json csv tsv xlsx parquet")
"""The extensions of table files. A single table can hold a whole run."""
PICTURES = _endings("png jpg jpeg gif webp bmp tif tiff heic heif avif psd emf wmf")
MEDIA = _endings("mp3 wav flac ogg opus m4a aac aiff mid midi mp4 m4v mov avi mkv webm wmv mpg")
BUILT = _endings(
    "pyc pyo pyd o obj a so dylib dll exe lib pdb class jar war whl egg wasm rlib rmeta node beam "
    "elc gch pch gcda gcno mo lockb swp swo ttf otf woff woff2 eot ico icns cur"
)
"""The extensions of fonts, icons and build products, whose sources can be read instead."""
DATABASES = _endings("db sqlite sqlite3 db-wal db-shm db-journal sqlite-wal sqlite-shm duckdb")
MODELS = _endings("pkl pickle joblib pt pth ckpt safetensors onnx gguf h5 keras pb tflite")
STORES = DATABASES | MODELS | _endings("bin dat npy npz idx pack cache tmp lock dump core prof")
"""The extensions of data files that a program stores for its own use."""


def ending_of(path: str) -> str:
    """Return a file's extension in lower case, without the dot. A name such as `.env` has none."""
    stem, _, ending = path.rpartition("/")[2].rpartition(".")
    return ending.lower() if stem else ""


@lru_cache(maxsize=1024)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Return a function that tells whether a path matches these .gitignore-style patterns.

    Raises ValueError for a pattern that is not valid.
    """
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(line.removeprefix("./") for line in patterns).match_file
    except re.error as error:
        raise ValueError(f"a pattern has a {error.msg}. Correct what is in its brackets") from None


def matches_any(patterns: tuple[str, ...], *paths: str) -> bool:
    """Tell whether the patterns match at least one of the paths."""
    return bool(patterns) and any(map(matcher(patterns), dict.fromkeys(paths)))


def is_plain_path(pattern: str) -> bool:
    """Tell whether a pattern names one file, with no wildcard."""
    return not re.search(r"[*?\[]|^!|/$", pattern)
