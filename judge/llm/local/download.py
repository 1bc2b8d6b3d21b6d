"""Find the embedded judge's weights, and download them if they are not on this machine yet."""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from judge.core.errors import InputError
from judge.llm.cache import default_folder
from judge.llm.traits import GRANITE, LARGE_MODEL, SMALL_MODEL

CANNOT_WRITE = (
    "local:fast only answers Yes or No, so it can't write verdicts, reasons or rubrics. "
    "Use --model local."
)

_DOWNLOAD_BYTES = {SMALL_MODEL: 3_135_000_000, LARGE_MODEL: 6_170_000_000}
_PINNED = {source.partition("@")[0]: source for source in (LARGE_MODEL, GRANITE)}
_ON_HUB = re.compile(
    r"(?:hf://)?(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w.-]+))?(?:[/:](?P<file>.+\.gguf))?"
)
_CHECKPOINT_FILES = ["config.json", "tokenizer.json", "model*.safetensors"]
_PACKAGES = {
    "local": ("huggingface_hub", "llguidance", "onnx", "onnxruntime", "safetensors", "tokenizers"),
    "gguf": ("huggingface_hub", "xllamacpp"),
}
_SAMPLES, _SAMPLE_BYTES = 64, 65_536


class Embedded(NamedTuple):
    """The model, or pair of models, that `local:NAME` refers to."""

    name: str
    """A name that is the same on every machine, and changes with the weights."""
    source: str
    small_source: str = ""


def _revisions(*sources: str) -> str:
    return "+".join(source.partition("@")[2][:7] for source in sources)


def identify(name: str, *, by_probability: bool) -> Embedded:
    """Return the models that `local:NAME` uses. For written verdicts, the cascade's large one."""
    cascade = Embedded(f"cascade@{_revisions(SMALL_MODEL, LARGE_MODEL)}", LARGE_MODEL, SMALL_MODEL)
    fast = Embedded(f"fast@{_revisions(SMALL_MODEL)}", "", SMALL_MODEL)
    if name in ("fast", fast.name):
        return fast
    if name in ("", "cascade", cascade.name):
        return cascade if by_probability else Embedded(_name_of(LARGE_MODEL), LARGE_MODEL)
    path = Path(name).expanduser()
    if path.is_file():
        return Embedded(_name_of(str(path)), str(path.resolve()))
    source = _PINNED.get(name, name)
    hub = _ON_HUB.fullmatch(source)
    if hub is None or hub["repository"].endswith(".gguf"):
        raise InputError(
            f"local:{name} is no file here and no model on the hub. Use local:PATH.gguf, "
            "local:OWNER/REPOSITORY/FILE.gguf, local:fast or plain local."
        )
    return Embedded(_name_of(source), source)


def released_name(source: str) -> str:
    """Return the name under which version 0.2 recorded this model, which it ran as a GGUF."""
    return _name_of(source, "Q5_K" if source == GRANITE else "Q4_0")


def is_gguf(source: str) -> bool:
    """Return whether the source is one file for llama.cpp, and not a checkpoint to convert."""
    return source.endswith(".gguf") or Path(source).is_file()


def require_extra(source: str) -> None:
    """Raise `InputError` unless the packages that run this model are installed."""
    extra = "gguf" if is_gguf(source) else "local"
    if not all(map(importlib.util.find_spec, _PACKAGES[extra])):
        raise InputError(
            f"The embedded judge needs the {extra} extra (checklist-judge[{extra}]). In judge's "
            f'folder, run: pip install ".[{extra}]"\n'
            "Or name a hosted judge: --model openai, --model anthropic"
        )


def is_ready(source: str) -> bool:
    """Return whether the model can be run without a download."""
    return _place_of(source).exists()


def describe(source: str) -> str:
    """Return a model's name with the size of its download, if the hub gives one."""
    size = _DOWNLOAD_BYTES.get(source) or sum(_hub_files(source).values())
    amount = f"{size / 1e9:.1f} GB" if size else "size unknown"
    return f"{_parts(source)['repository']} ({amount})"


def prepare(source: str) -> Path:
    """Return the path of a model's folder or GGUF, downloading and converting it if need be."""
    target = _place_of(source)
    if target.exists():
        return target
    import huggingface_hub

    hub, files = _parts(source), _hub_files(source)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        folder = huggingface_hub.snapshot_download(
            hub["repository"], revision=hub["revision"], allow_patterns=list(files)
        )
        with TemporaryDirectory(".tmp", dir=target.parent) as scratch:
            made = Path(scratch, "model")
            if hub["file"]:
                _link_or_copy(Path(folder, hub["file"]).resolve(), made)
            else:
                _convert(folder, made)
            if not target.exists():  # another process may have been quicker
                made.replace(target)
    except Exception as error:  # the hub's client passes on whatever its HTTP library raises
        raise _not_fetched(source, error) from None
    return target


def _convert(checkpoint: str, target: Path) -> None:
    script = Path(__file__).with_name("convert.py")
    done = subprocess.run(
        [sys.executable, "-P", script, checkpoint, target],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise OSError((done.stderr.strip().splitlines() or ["the conversion was killed"])[-1])


def _parts(source: str) -> re.Match[str]:
    hub = _ON_HUB.fullmatch(source)
    assert hub is not None
    return hub


def _name_of(source: str, rounding: str = "int8") -> str:
    if (path := Path(source)).is_file():
        return f"{path.name}@{_fingerprint(path)}"
    hub = _parts(source)
    return f"{hub['repository']}@{(hub['revision'] or 'main')[:12]}/{hub['file'] or rounding}"


def _place_of(source: str) -> Path:
    if Path(source).is_file():
        return Path(source)
    return default_folder() / "models" / re.sub(r"[^\w.-]+", "--", _name_of(source))


def _hub_files(source: str) -> dict[str, int]:
    """Map each file to download to its size in bytes: one GGUF, or a checkpoint's files."""
    import huggingface_hub

    hub = _parts(source)
    try:
        info = huggingface_hub.model_info(
            hub["repository"], revision=hub["revision"], files_metadata=True
        )
    except Exception as error:
        raise _not_fetched(source, error) from None
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
    ggufs = sorted(name for name in sizes if name.endswith(".gguf"))
    if hub["file"] in sizes:
        return {hub["file"]: sizes[hub["file"]]}
    if hub["file"] or "tokenizer.json" not in sizes:
        raise InputError(
            f"Name a GGUF, as in local:{hub['repository']}/FILE.gguf. "
            f"That repository has: {', '.join(ggufs) or 'none'}."
        )
    wanted = [n for n in sizes if "/" not in n and any(map(Path(n).match, _CHECKPOINT_FILES))]
    return {name: sizes[name] for name in wanted}


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _not_fetched(source: str, error: Exception) -> InputError:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0]
    return InputError(
        f"The model {source} could not be fetched and prepared: {cause}\nCheck the name, the "
        "network and the free disk space, or use a file of your own: --model local:PATH.gguf"
    )


def _fingerprint(path: Path) -> str:
    """Hash samples of a file, since hashing gigabytes would slow every cached run."""
    size = path.stat().st_size
    hashed = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for sample in range(_SAMPLES):
            file.seek(size * sample // _SAMPLES)
            hashed.update(file.read(_SAMPLE_BYTES))
    return hashed.hexdigest()[:12]
