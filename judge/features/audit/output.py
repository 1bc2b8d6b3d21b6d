"""Show an audit in the terminal and in the HTML report."""

from rich.text import Text

from judge.core.submission import SubmissionId
from judge.core.text import one_line, short_name
from judge.features.audit.findings import GOOD_RATE, Audit, Probe
from judge.report.figures import NOTHING, dollars
from judge.report.page.blocks import Json
from judge.report.terminal import Cell, Screen
from judge.results.folder import ResultsFolder
from judge.results.run_results import Results

MISSES_SHOWN = 6


def print_audit(screen: Screen, audit: Audit) -> None:
    """Print each probe's rate, the worst cases, the advice and the cost."""
    screen.say((f"Audit of {audit.judge}", "bold"))
    screen.table(
        ["Probe", "What must happen", "Held", "Rate", "95% interval"],
        map(_row, audit.probes),
        left=2,
    )
    if audit.worst:
        screen.heading("Worst cases")
    for miss in audit.worst[:MISSES_SHOWN]:
        name = SubmissionId(miss.agent, miss.scenario, miss.trial)
        outcome = (
            f"still {miss.after}" if miss.before == miss.after else f"{miss.before} to {miss.after}"
        )
        where = one_line(f"{name}: {short_name(miss.criterion)}")
        screen.say((f"{miss.probe}, {outcome}", "yellow"), f"  {where}")
        if miss.description:
            screen.line(one_line(miss.description), indent=2)
        screen.line((one_line(miss.change), "dim"), indent=2)
        screen.line(f"Judge: {one_line(miss.explanation)}", indent=2)
    screen.heading("What to do")
    for sentence in audit.advice:
        screen.say(sentence, indent=2)
    screen.say()
    screen.say(audit.caveat)
    calls = audit.calls
    spent = f"{calls.sent:,} sent, {calls.cached + calls.replayed:,} reused"
    screen.say((f"Calls: {spent}. Cost: {dollars(audit.cost_usd)}. No score was changed.", "dim"))


def _row(probe: Probe) -> list[Cell]:
    held, rate, interval = probe_figures(probe)
    colour = "" if probe.rate is None else "green" if probe.rate >= GOOD_RATE else "red"
    return [probe.name, probe.rule, held, Text(rate, colour), interval]


def page_section(results: Results) -> Json | None:
    """Return the data for the report's audit section, or None if no audit is stored."""
    if (audit := ResultsFolder(results.folder).read_finding("audit.json", Audit)) is None:
        return None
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


def probe_figures(probe: Probe) -> tuple[str, str, str]:
    """Return three strings: the tries that held ("3 of 4"), their rate, and its interval."""
    if probe.rate is None:
        return "not tried", NOTHING, NOTHING
    interval = f"{probe.ci_low:.0%} to {probe.ci_high:.0%}"
    return f"{probe.held:,} of {probe.tried:,}", f"{probe.rate:.0%}", interval
