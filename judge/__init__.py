"""Score AI agents' work against weighted checklists, with a language model as the judge."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from judge.analysis.results import Results as Results
    from judge.api.reading import calibrate as calibrate
    from judge.api.reading import load as load
    from judge.api.running import batch as batch
    from judge.api.running import cancel as cancel
    from judge.api.running import estimate as estimate
    from judge.api.running import submit as submit
    from judge.core.errors import InputError as InputError
    from judge.core.errors import JudgeError as JudgeError
    from judge.core.listener import Listener as Listener

# Imported at first use, so that `judge --help` does not wait for pandas.
_HOMES = {
    "InputError": "core.errors",
    "JudgeError": "core.errors",
    "Listener": "core.listener",
    "Results": "analysis.results",
    "batch": "api.running",
    "calibrate": "api.reading",
    "cancel": "api.running",
    "estimate": "api.running",
    "load": "api.reading",
    "submit": "api.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judge' has no attribute {name!r}")
    return getattr(import_module(f"judge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
