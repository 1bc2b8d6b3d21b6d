"""Install each peer, pinned, into its own environment under .bench/."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from benchmarks.process import ROOT
from benchmarks.tools import Tool

_PEERS = {
    "harbor-rewardkit==0.2.3": "-m benchmarks.rewardkit_driver {run}",
    "autorubric==1.6.1": "-m benchmarks.autorubric_driver {run} {cache}",
}
SHARED_PINS = ("litellm==1.114.2", "openai==3.76.1")
"""Most of both peers' time goes to these."""


def install_peers() -> list[Tool]:
    """Those that can be had. A line says why any other is skipped."""
    python = _find_python()
    if python is None:
        print("Skipping the peers: no python3.12 runs here. Set BENCH_PYTHON312 to one.\n")
        return []
    tools = []
    for pin, arguments in _PEERS.items():
        try:
            tools.append(Tool(pin.replace("==", " "), arguments, _install(python, pin)))
        except subprocess.CalledProcessError as error:
            print(f"Skipping {pin}, which did not install: {error.stderr.strip()[-500:]}\n")
    return tools


def _find_python() -> str | None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = [os.environ.get("BENCH_PYTHON312"), shutil.which("python3.12")]
    candidates += map(str, sorted(pyenv.glob("versions/3.12*/bin/python3.12")))
    return next((path for path in candidates if path and _runs(path)), None)


def _runs(python: str | Path) -> bool:
    """A pyenv shim can be on PATH and still fail."""
    with suppress(OSError, subprocess.CalledProcessError):
        _call(python, "-c", "import sys; assert sys.version_info[:2] == (3, 12)")
        return True
    return False


def _install(base: str, pin: str) -> str:
    venv = ROOT / ".bench" / "venvs" / pin.partition("==")[0]
    python, stamp, pins = venv / "bin" / "python", venv / "pins.txt", [pin, *SHARED_PINS]
    if not (stamp.exists() and stamp.read_text().split() == pins and _runs(python)):
        print(f"Installing {pin} into {venv.relative_to(ROOT)}", file=sys.stderr)
        if uv := shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent):
            _call(base, "-m", "venv", "--clear", "--without-pip", venv)
            _call(uv, "pip", "install", "--python", python, *pins)
        else:
            _call(base, "-m", "venv", "--clear", venv)
            _call(python, "-m", "pip", "install", *pins)
        stamp.write_text("\n".join(pins))
    return str(python)


def _call(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True, text=True)
