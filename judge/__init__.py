"""Score AI agents' work against weighted checklists, with a language model as the judge."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from judge.api.batch import Jobs as Jobs
    from judge.api.batch import batch as batch
    from judge.api.batch import cancel as cancel
    from judge.api.batch import estimate as estimate
    from judge.api.batch import submit as submit
    from judge.api.graded import Graded as Graded
    from judge.api.items import Item as Item
    from judge.api.items import load_rubric as load_rubric
    from judge.api.load import load as load
    from judge.api.rewards import Reward as Reward
    from judge.api.score_one import ScoredOutput as ScoredOutput
    from judge.api.score_one import score as score
    from judge.api.scorer import Judge as Judge
    from judge.core.errors import InputError as InputError
    from judge.core.errors import JudgeError as JudgeError
    from judge.core.errors import PluginError as PluginError
    from judge.core.estimate import Estimate as Estimate
    from judge.core.notices import Listener as Listener
    from judge.core.rubric import Branch as Branch
    from judge.core.rubric import Check as Check
    from judge.core.rubric import Criterion as Criterion
    from judge.core.rubric import Level as Level
    from judge.core.rubric import Rubric as Rubric
    from judge.core.submission import SubmissionId as SubmissionId
    from judge.core.verdict import Omission as Omission
    from judge.core.verdict import Quote as Quote
    from judge.core.verdict import Verdict as Verdict
    from judge.core.verdict import Vote as Vote
    from judge.features.agents.run_agents import RunCounts as RunCounts
    from judge.features.agents.run_agents import run as run
    from judge.features.audit.findings import Audit as Audit
    from judge.features.audit.run_audit import audit as audit
    from judge.features.calibrate.calibration_file import Calibration as Calibration
    from judge.features.calibrate.run_calibration import calibrate as calibrate
    from judge.features.choose.choice_file import Choice as Choice
    from judge.features.choose.run_choice import choose as choose
    from judge.features.draft.draft_rubric import draft as draft
    from judge.features.draft.drafted import Draft as Draft
    from judge.features.trend.load_runs import trend as trend
    from judge.features.trend.series import Trend as Trend
    from judge.features.why.run_why import why as why
    from judge.features.why.themes import Themes as Themes
    from judge.formats.file_readers import register_reader as register_reader
    from judge.formats.file_text import TextBuilder as TextBuilder
    from judge.formats.file_text import UnreadableError as UnreadableError
    from judge.formats.logs.log_readers import register_log as register_log
    from judge.formats.logs.recorder import LogRecorder as LogRecorder
    from judge.formats.logs.recorder import LogRecords as LogRecords
    from judge.formats.messages import ChatMessage as ChatMessage
    from judge.formats.messages import ToolUse as ToolUse
    from judge.formats.messages import parse_chat as parse_chat
    from judge.llm.providers.function_provider import ModelImage as ModelImage
    from judge.llm.providers.function_provider import ModelReply as ModelReply
    from judge.llm.providers.function_provider import ModelRequest as ModelRequest
    from judge.llm.providers.registry import register_provider as register_provider
    from judge.results.compare.comparison import Comparison as Comparison
    from judge.results.run_results import Results as Results
    from judge.results.summary import Summary as Summary
    from judge.rubrics.check_types import CheckResult as CheckResult
    from judge.rubrics.check_types import register_check as register_check
    from judge.sources.attempt import Attempt as Attempt
    from judge.sources.registry import register_source as register_source

# The module of each public name. It is imported when the name is first used, so that
# `judge --help` and pytest start quickly.
_HOMES = {
    "Attempt": "sources.attempt",
    "Audit": "features.audit.findings",
    "Branch": "core.rubric",
    "Calibration": "features.calibrate.calibration_file",
    "ChatMessage": "formats.messages",
    "Check": "core.rubric",
    "CheckResult": "rubrics.check_types",
    "Choice": "features.choose.choice_file",
    "Comparison": "results.compare.comparison",
    "Criterion": "core.rubric",
    "Draft": "features.draft.drafted",
    "Estimate": "core.estimate",
    "Graded": "api.graded",
    "InputError": "core.errors",
    "Item": "api.items",
    "Jobs": "api.batch",
    "Judge": "api.scorer",
    "JudgeError": "core.errors",
    "Level": "core.rubric",
    "Listener": "core.notices",
    "LogRecorder": "formats.logs.recorder",
    "LogRecords": "formats.logs.recorder",
    "ModelImage": "llm.providers.function_provider",
    "ModelReply": "llm.providers.function_provider",
    "ModelRequest": "llm.providers.function_provider",
    "Omission": "core.verdict",
    "PluginError": "core.errors",
    "Quote": "core.verdict",
    "Results": "results.run_results",
    "Reward": "api.rewards",
    "Rubric": "core.rubric",
    "RunCounts": "features.agents.run_agents",
    "ScoredOutput": "api.score_one",
    "SubmissionId": "core.submission",
    "Summary": "results.summary",
    "TextBuilder": "formats.file_text",
    "Themes": "features.why.themes",
    "ToolUse": "formats.messages",
    "Trend": "features.trend.series",
    "UnreadableError": "formats.file_text",
    "Verdict": "core.verdict",
    "Vote": "core.verdict",
    "audit": "features.audit.run_audit",
    "batch": "api.batch",
    "calibrate": "features.calibrate.run_calibration",
    "cancel": "api.batch",
    "choose": "features.choose.run_choice",
    "draft": "features.draft.draft_rubric",
    "estimate": "api.batch",
    "load": "api.load",
    "load_rubric": "api.items",
    "parse_chat": "formats.messages",
    "register_check": "rubrics.check_types",
    "register_log": "formats.logs.log_readers",
    "register_provider": "llm.providers.registry",
    "register_reader": "formats.file_readers",
    "register_source": "sources.registry",
    "run": "features.agents.run_agents",
    "score": "api.score_one",
    "submit": "api.batch",
    "trend": "features.trend.load_runs",
    "why": "features.why.run_why",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judge' has no attribute {name!r}")
    return getattr(import_module(f"judge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
