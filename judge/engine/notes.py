"""The settings and files that a probability judge takes up unasked, or has no use for."""

from collections.abc import Iterator

from judge.engine.setup import Setup
from judge.store.threshold import FILE_NAME, SavedThreshold


def about_probability(setup: Setup, saved: SavedThreshold | None) -> Iterator[str]:
    settings, judges = setup.settings, setup.judges
    for model in judges.panel:
        if model.traits.by_probability and not model.probability and settings.probability is None:
            kept = ", ".join(setup.prompts.edited_for_writing) or "replay"
            yield (
                f"Your {kept} is for written verdicts, so the embedded judge goes on writing "
                "them. It judges better with --probability."
            )
    if not any(model.probability for model in judges.models):
        if settings.threshold is not None:
            yield "`threshold` is not used, since no judge here goes by probability."
        return
    if saved and saved.judge != judges.name:
        yield f"{FILE_NAME} is not used, since it was fitted for {saved.judge}."
    elif saved and saved.threshold != settings.threshold:
        yield f"{FILE_NAME} is not used, since `threshold` is set."
    elif saved:
        yield f"Threshold: {saved.threshold}, from {FILE_NAME}."
    if judges.votes < settings.votes:
        yield "`votes` is not used: a probability is the same each time. --no-probability votes."
    if all(model.probability for model in judges.models):
        if settings.group > 1:
            yield "`group` is not used: a probability is for one criterion."
        if unused := setup.prompts.edited_for_writing:
            yield (
                f"Your {', '.join(unused)} is not used by a probability judge. Edit "
                "judge-probability-files.md, or use --no-probability."
            )
