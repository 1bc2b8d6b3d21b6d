"""The hardware and versions that a set of figures belongs to."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

from benchmarks.peers import SHARED_PINS
from benchmarks.tools import Tool
from judge import __version__


def describe(peers: list[Tool]) -> list[str]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    packages = ", ".join(f"{name} {version(name)}" for name in ("openai", "aiohttp", "pandas"))
    lines = [
        f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}; "
        f"load average {os.getloadavg()[0]:.1f} at the start",
        f"judge {__version__} and the bare loop: Python {platform.python_version()}, {packages}",
    ]
    for peer in peers:
        python = subprocess.check_output([peer.python, "--version"], text=True).strip()
        lines.append(f"{peer.name}: {python}, {', '.join(SHARED_PINS).replace('==', ' ')}")
    return lines


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
