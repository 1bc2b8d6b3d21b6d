"""How far the judge can be believed, for the page: people's labels, and the audit."""

from judge.analysis.audit import GOOD_RATE
from judge.core.text import short_name
from judge.report.blocks import Json
from judge.report.figures import page_span, probe_figures
from judge.store.audit import Audit, Probe
from judge.store.calibration import CalibratedAgent, Calibration


def calibration_data(found: Calibration) -> Json:
    has_interval = found.kappa is not None and found.kappa_low is not None
    shown = {
        "accuracy": found.accuracy is not None and f"{found.accuracy:.1%}",
        "kappa": page_span(found.kappa, found.kappa, digits=2),
        "kappa_interval": has_interval and page_span(found.kappa_low, found.kappa_high, digits=2),
    }
    agents = [_calibrated(agent) for agent in found.agents]
    return found.model_dump(mode="json") | {"agents": agents, "shown": shown}


def _calibrated(agent: CalibratedAgent) -> Json:
    shown = {
        "score": page_span(agent.score_min, agent.score_max),
        "corrected": page_span(agent.corrected, agent.corrected),
        "interval": page_span(agent.ci_low, agent.ci_high),
    }
    return agent.model_dump(mode="json") | {"shown": shown}


def audit_data(audit: Audit) -> Json:
    return audit.model_dump(mode="json", include={"judge", "advice", "caveat"}) | {
        "date": audit.created.partition("T")[0],
        "probes": [_probe(probe) for probe in audit.probes],
        "worst": [x.model_dump() | {"title": short_name(x.criterion)} for x in audit.worst],
    }


def _probe(probe: Probe) -> Json:
    held, rate, interval = probe_figures(probe)
    return probe.model_dump() | {
        "rate": probe.rate,
        "is_weak": probe.rate is not None and probe.rate < GOOD_RATE,
        "shown": {"held": held, "rate": rate, "interval": interval},
    }
