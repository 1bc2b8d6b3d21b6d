"""What `calibrate` prints."""

from judge.core.odds import DEFAULT_THRESHOLD
from judge.core.text import plural
from judge.report.figures import NOTHING, span
from judge.report.terminal import Screen
from judge.store.calibration import Calibration


def print_calibration(screen: Screen, found: Calibration) -> None:
    if found.accuracy is not None:
        kappa = "undefined" if found.kappa is None else f"{found.kappa:.2f}"
        if found.kappa is not None and found.kappa_low is not None:
            kappa += f" (95% interval {found.kappa_low:.2f} to {found.kappa_high:.2f})"
        agrees = f"The judge agrees with {found.accuracy:.1%} of {plural(found.labels, 'label')}."
        screen.say((f"{agrees} Cohen's kappa: {kappa}.", "bold"))
        screen.heading("Judge against people")
        screen.table(
            ["", *(f"people: {answer}" for answer in found.confusion)],
            (
                [f"judge: {answer}", *(f"{count:,}" for count in row.values())]
                for answer, row in found.confusion.items()
            ),
        )
    if fitted := found.threshold:
        screen.heading("Threshold")
        screen.say(
            f"A threshold of {fitted.value} fits {plural(fitted.labels, 'label')} best. Kappa is "
            f"{fitted.kappa_default:.2f} at the default of {DEFAULT_THRESHOLD}, and "
            f"{fitted.kappa_cross_validated:.2f} when fitted, by cross-validation: a gain of "
            f"{fitted.gain:+.2f}."
        )
        default = f"The default does {'better' if fitted.gain < 0 else 'as well'}."
        advice = "--save keeps it for this run." if fitted.gain > 0 else default
        screen.say((advice, "dim"))
    screen.heading("Scores")
    screen.table(
        ["Agent", "Judge", "Corrected", "95% interval", "Labels", "False passes", "False fails"],
        (
            [
                agent.agent,
                span(agent.score_min, agent.score_max),
                span(agent.corrected, agent.corrected),
                NOTHING if agent.corrected is None else span(agent.ci_low, agent.ci_high),
                *(f"{n:,}" for n in (agent.labels, agent.false_passes, agent.false_fails)),
            ]
            for agent in sorted(found.agents, key=lambda agent: -(agent.corrected or 0))
        ),
    )
    if any(agent.corrected is not None for agent in found.agents):
        screen.say(("The interval is for the score that people would have given this run.", "dim"))
    if found.disputes:
        screen.heading("Most in dispute")
        rows = (
            [d.scenario, d.criterion, f"{d.disagreements} of {d.labels}"] for d in found.disputes
        )
        screen.table(["Scenario", "Criterion", "Disagreements"], rows, left=2)


def calibration_notices(found: Calibration) -> list[str]:
    notices = list(found.notes)
    if found.unresolved:
        notices.append(f"{plural(found.unresolved, 'label')} had no verdict to be compared with.")
    if found.stale:
        notices.append(
            f"{plural(found.stale, 'stale label')} left out: what they judged has changed."
        )
    if found.unmatched:
        notices.append(f"{plural(len(found.unmatched), 'unmatched row')} left out:")
        notices += [f"  {row}" for row in found.unmatched[:10]]
        notices += ["  --json lists the rest."] * (len(found.unmatched) > 10)
    return notices
