"""Criteria that are graded on a scale: the judge picks one of their levels."""

from collections.abc import Sequence
from dataclasses import replace

from judge.core.rubric import Level
from judge.core.verdict import CREDIT, Decision, answer_for


def levels_in_words(levels: Sequence[Level]) -> str:
    """From the lowest, whatever the rubric's order. Their credits stay out, as weights do."""
    lines = ["Pick the level that fits the work best. From the lowest to the highest:"]
    for number, level in enumerate(_ascending(levels), 1):
        lines.append(f"Level {number}: {level.description}")
    lines.append(
        'Add its number to your reply as "level", or 0 if none can be picked. The verdict is '
        "fail for the lowest, pass for the highest, and partial for any other."
    )
    return "\n".join(lines)


def at_level(decision: Decision, levels: Sequence[Level], number: int | None) -> Decision:
    """The decision with its level's credit. A reply with no number may still name one level."""
    if decision.verdict not in CREDIT:
        return decision
    ordered = _ascending(levels)
    if number:
        fitting = [ordered[number - 1]]
    elif decision.verdict == "partial":
        fitting = ordered[1:-1]
    else:
        fitting = [ordered[-1 if decision.verdict == "pass" else 0]]
    opposite = ordered[0 if decision.verdict == "pass" else -1]
    if len(fitting) != 1 or (decision.verdict != "partial" and fitting[0] is opposite):
        explanation = f"The judge said {decision.verdict}, and picked no level that fits. "
        return replace(
            decision, verdict="cannot_assess", explanation=explanation + decision.explanation
        )
    (level,) = fitting
    return replace(
        decision, verdict=answer_for(level.credit), credit=level.credit, level=level.description
    )


def _ascending(levels: Sequence[Level]) -> list[Level]:
    return sorted(levels, key=lambda level: level.credit)
