"""What `audit` prints."""

from rich.text import Text

from judge.analysis.audit import GOOD_RATE
from judge.core.submission import SubmissionId
from judge.core.text import one_line, short_name
from judge.report.figures import dollars, probe_figures
from judge.report.terminal import Cell, Screen
from judge.store.audit import Audit, Probe

MISSES_SHOWN = 6


def print_audit(screen: Screen, audit: Audit) -> None:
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
