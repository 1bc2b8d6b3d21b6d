"""Show a calibration in the terminal, and as a section of the report."""

from judge.core.labels import NO_NAME
from judge.core.odds import DEFAULT_THRESHOLD
from judge.core.text import plural, short_name, some_of
from judge.features.calibrate.calibration_file import CalibratedAgent, Calibration, Reviewers
from judge.report.figures import NOTHING, page_span, span
from judge.report.page.blocks import Json
from judge.report.terminal import Screen
from judge.results.folder import ResultsFolder
from judge.results.run_results import Results

MOST_PAIRS_SHOWN = 15


def print_calibration(screen: Screen, found: Calibration) -> None:
    """Print the agreement, the fitted threshold, the corrected scores and the disputes."""
    if found.accuracy is not None:
        kappa = _kappa(found.kappa, found.kappa_low, found.kappa_high)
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
    if found.reviewers:
        _print_reviewers(screen, found.reviewers)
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
        rows = ([d.scenario, d.title, f"{d.disagreements} of {d.labels}"] for d in found.disputes)
        screen.table(["Scenario", "Criterion", "Disagreements"], rows, left=2)


def _kappa(value: float | None, low: float | None = None, high: float | None = None) -> str:
    if value is None:
        return "undefined"
    return f"{value:.2f}" + ("" if low is None else f" (95% interval {low:.2f} to {high:.2f})")


def _print_reviewers(screen: Screen, found: Reviewers) -> None:
    screen.heading("People against each other")
    kappa = _kappa(found.kappa, found.kappa_low, found.kappa_high)
    screen.say(
        f"On {plural(found.verdicts, 'verdict')}, kappa between two people is {kappa}. "
        f"Between the judge and one person, it is {_kappa(found.judge_kappa)}."
    )
    screen.table(["Reviewer", "Against", "Labels", "Kappa"], _pair_rows(found), left=2)
    for remark in _remarks(found):
        screen.say((remark, "dim"))
    if found.disputes:
        screen.heading("Criteria that people read differently, and that may need rewording")
        rows = (
            [
                some_of(d.scenarios, 2),
                short_name(d.description or d.criterion),
                f"{d.disagreements} of {d.labels}",
            ]
            for d in found.disputes
        )
        screen.table(["Scenario", "Criterion", "Disagreements"], rows, left=2)


def _pair_rows(found: Reviewers) -> list[list[str]]:
    pairs = sorted(found.pairs, key=lambda pair: -pair.labels)[:MOST_PAIRS_SHOWN]
    return [[x.a or NO_NAME, x.b or NO_NAME, f"{x.labels:,}", _kappa(x.kappa)] for x in pairs]


def _remarks(found: Reviewers) -> list[str]:
    remarks = []
    if (more := len(found.pairs) - MOST_PAIRS_SHOWN) > 0:
        remarks.append(f"`judge calibrate --json` lists {plural(more, 'more pair')}.")
    if not found.blind:
        remarks.append(
            "These labels were given with the others in view, so they may overstate how far "
            "people agree. Each person's random queue is blind."
        )
    if found.ties:
        remarks.append(
            f"People are tied on {plural(found.ties, 'verdict')}. A tie overrules nothing, and "
            "is left out of the judge's accuracy."
        )
    return remarks


def calibration_notices(found: Calibration) -> list[str]:
    """Return the lines that tell the user of caveats, and of labels that were not used."""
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
        if len(found.unmatched) > 10:
            notices.append("  --json lists the rest.")
    return notices


def current_calibration(results: Results) -> Calibration | None:
    """Return the saved calibration if it is up to date, or else compute one from the run's labels.

    Return None if there is neither.
    """
    saved = ResultsFolder(results.folder).read_finding("calibration.json", Calibration)
    if not (saved or results.scored.answers):
        return None
    from judge.features.calibrate.agreement import verdicts_hash
    from judge.features.calibrate.reviewers import measure_all

    if saved and saved.verdicts_hash == verdicts_hash(results.scored, results.labels):
        return saved
    if not results.scored.answers:
        return None
    return measure_all(results.scored, results.labels, all_random=False)


def page_section(results: Results) -> Json | None:
    """Return the data for the report's section on labels, or None if there are none."""
    if (found := current_calibration(results)) is None:
        return None
    accuracy = found.accuracy is not None and f"{found.accuracy:.1%}"
    shown = {"accuracy": accuracy, **_shown_kappa(found)}
    if people := found.reviewers:
        shown["reviewers"] = _shown_kappa(people) | {
            "judge_kappa": page_span(people.judge_kappa, people.judge_kappa, digits=2),
            "pairs": _pair_rows(people),
            "remarks": _remarks(people),
        }
    agents = [_calibrated(agent) for agent in found.agents]
    return found.model_dump(mode="json") | {"agents": agents, "shown": shown}


def _shown_kappa(found: Calibration | Reviewers) -> Json:
    has_interval = found.kappa is not None and found.kappa_low is not None
    return {
        "kappa": page_span(found.kappa, found.kappa, digits=2),
        "kappa_interval": has_interval and page_span(found.kappa_low, found.kappa_high, digits=2),
    }


def _calibrated(agent: CalibratedAgent) -> Json:
    shown = {
        "score": page_span(agent.score_min, agent.score_max),
        "corrected": page_span(agent.corrected, agent.corrected),
        "interval": page_span(agent.ci_low, agent.ci_high),
    }
    return agent.model_dump(mode="json") | {"shown": shown}
