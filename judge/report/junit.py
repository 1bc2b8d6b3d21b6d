"""Write JUnit XML for test dashboards: a suite for each submission, a case for each criterion."""

from collections import Counter
from xml.etree import ElementTree

from judge.core.scoring import is_unmet, points_lost
from judge.core.text import printable
from judge.core.verdict import Verdict
from judge.results.run_results import Results
from judge.results.samples import about_sample

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(results: Results) -> str:
    """Return a run's verdicts as a JUnit XML document."""
    root = ElementTree.Element("testsuites", name=printable(results.title))
    totals: Counter[str | None] = Counter()
    for name, verdicts in results.scored.log.items():
        suite = ElementTree.SubElement(root, "testsuite", name=printable(str(name)))
        properties = ElementTree.SubElement(suite, "properties")
        judge = ". ".join(filter(None, [results.summary.judge, results.summary.weakness]))
        ElementTree.SubElement(properties, "property", name="judge", value=printable(judge))
        if sample := about_sample(results.summary):
            kind = "sample" if results.summary.is_sample else "rounds"
            ElementTree.SubElement(properties, "property", name=kind, value=sample)
        dodged = results.scored.standings.tallies[name].dodged
        outcomes = Counter(_add_case(suite, verdict, dodged) for verdict in verdicts)
        _set_counts(suite, outcomes)
        totals += outcomes
    _set_counts(root, totals)
    del root.attrib["skipped"]  # the schema has it on a suite only
    ElementTree.indent(root)
    # ASCII with no declared encoding stays valid in whatever encoding a shell saves it.
    body = ElementTree.tostring(root, encoding="us-ascii").decode()
    return f'<?xml version="1.0"?>\n{body}\n'


def _add_case(suite: ElementTree.Element, verdict: Verdict, dodged: bool) -> str | None:
    """Add a verdict to a suite. Return `error`, `skipped` or `failure`, or None if it passed.

    `dodged` means that nothing applied to this agent where others have a score. The score is then
    unresolved, and a suite of skipped cases would look green.
    """
    names = {"classname": printable(str(verdict.submission)), "name": printable(verdict.criterion)}
    case = ElementTree.SubElement(suite, "testcase", names)
    if verdict.unresolved or dodged:
        outcome = "error"
    elif verdict.status == "not_applicable":
        outcome = "skipped"
    else:
        outcome = (
            "failure" if points_lost(verdict) or (verdict.required and is_unmet(verdict)) else ""
        )
    reason = verdict.error or verdict.note or verdict.explanation
    detail = ElementTree.SubElement(case, outcome or "system-out")
    if outcome:
        detail.set("message", printable(f"{verdict.verdict or 'error'}: {reason}"))
    quotes = (
        f"{quote.place}{'' if quote.verified else ':not found'}: {quote.quote}"
        + (" (found by search)" if quote.by_search else "")
        for quote in verdict.evidence
    )
    detail.text = printable("\n".join(filter(None, [verdict.description, reason, *quotes])))
    return outcome or None


def _set_counts(element: ElementTree.Element, outcomes: Counter[str | None]) -> None:
    element.set("tests", str(outcomes.total()))
    for attribute, outcome in _COUNTED.items():
        element.set(attribute, str(outcomes[outcome]))
