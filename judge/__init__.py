"""Score AI agents' work against weighted checklists, with a language model as the judge."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from judge.analysis.comparison import Comparison as Comparison
    from judge.analysis.results import Results as Results
    from judge.analysis.trend import Trend as Trend
    from judge.api.auditing import audit as audit
    from judge.api.drafting import draft as draft
    from judge.api.executing import RunCounts as RunCounts
    from judge.api.executing import run as run
    from judge.api.items import Item as Item
    from judge.api.items import load_rubric as load_rubric
    from judge.api.reading import calibrate as calibrate
    from judge.api.reading import load as load
    from judge.api.rewards import Reward as Reward
    from judge.api.running import Jobs as Jobs
    from judge.api.running import batch as batch
    from judge.api.running import cancel as cancel
    from judge.api.running import estimate as estimate
    from judge.api.running import submit as submit
    from judge.api.scoring import Judge as Judge
    from judge.api.trends import trend as trend
    from judge.core.draft import Draft as Draft
    from judge.core.errors import InputError as InputError
    from judge.core.errors import JudgeError as JudgeError
    from judge.core.estimate import Estimate as Estimate
    from judge.core.graded import Graded as Graded
    from judge.core.listener import Listener as Listener
    from judge.core.rubric import Check as Check
    from judge.core.rubric import Criterion as Criterion
    from judge.core.rubric import Level as Level
    from judge.core.rubric import Rubric as Rubric
    from judge.core.submission import SubmissionId as SubmissionId
    from judge.core.verdict import Omission as Omission
    from judge.core.verdict import Quote as Quote
    from judge.core.verdict import Verdict as Verdict
    from judge.core.verdict import Vote as Vote
    from judge.store.audit import Audit as Audit
    from judge.store.calibration import Calibration as Calibration
    from judge.store.summary import Summary as Summary

# Imported at first use, so that `judge --help` and pytest's start wait for nothing.
_HOMES = {
    "Audit": "store.audit",
    "Calibration": "store.calibration",
    "Check": "core.rubric",
    "Comparison": "analysis.comparison",
    "Criterion": "core.rubric",
    "Draft": "core.draft",
    "Estimate": "core.estimate",
    "Graded": "core.graded",
    "InputError": "core.errors",
    "Item": "api.items",
    "Jobs": "api.running",
    "Judge": "api.scoring",
    "JudgeError": "core.errors",
    "Level": "core.rubric",
    "Listener": "core.listener",
    "Omission": "core.verdict",
    "Quote": "core.verdict",
    "Results": "analysis.results",
    "Reward": "api.rewards",
    "Rubric": "core.rubric",
    "RunCounts": "api.executing",
    "SubmissionId": "core.submission",
    "Summary": "store.summary",
    "Trend": "analysis.trend",
    "Verdict": "core.verdict",
    "Vote": "core.verdict",
    "audit": "api.auditing",
    "batch": "api.running",
    "calibrate": "api.reading",
    "cancel": "api.running",
    "draft": "api.drafting",
    "estimate": "api.running",
    "load": "api.reading",
    "load_rubric": "api.items",
    "run": "api.executing",
    "submit": "api.running",
    "trend": "api.trends",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judge' has no attribute {name!r}")
    return getattr(import_module(f"judge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
