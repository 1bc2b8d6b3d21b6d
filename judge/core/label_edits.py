"""Apply an edit from a page that may be out of date, so that nobody's label or note is lost."""

from dataclasses import replace
from typing import NamedTuple

from judge.core.labels import RANDOM_QUEUE, Entry

BOTH_NOTES = "A note on this verdict was written elsewhere too. Both are kept."


class Merged(NamedTuple):
    entry: Entry
    warnings: list[str]


def merge(stored: Entry, seen: Entry, wanted: Entry) -> Merged:
    """A person saw `seen` and asks for `wanted`, while the file holds `stored`."""
    note, warnings = _merged_note(stored.note, seen.note, wanted.note), []
    if stored.note != seen.note and note not in (stored.note, wanted.note):
        warnings.append(BOTH_NOTES)
    if wanted.answer == seen.answer and not wanted.verdict:
        return Merged(replace(stored, note=note), warnings)
    if stored.verdict and stored.answer not in (seen.answer, wanted.answer):
        elsewhere = f"It was labelled {stored.verdict.replace('_', ' ')} elsewhere"
        if not wanted.verdict:
            return Merged(replace(stored, note=note), [f"{elsewhere}, so that label stays."])
        note = f"{note}\n{elsewhere}.".strip()
        warnings.append(f"{elsewhere}. Yours counts, and the note keeps the other.")
    if wanted.verdict and stored.verdict and stored.queue == RANDOM_QUEUE:
        # Were an edit to take a label out of the sample, the sample would lose its hardest cases.
        wanted = replace(wanted, queue=RANDOM_QUEUE)
    return Merged(replace(wanted, note=note), warnings)


def _merged_note(stored: str, seen: str, wanted: str) -> str:
    """By whole lines. Sending the same edit twice changes nothing."""
    if stored == seen:
        return wanted
    padded = f"\n{stored}\n"
    if wanted == seen or (wanted and f"\n{wanted}\n" in padded and wanted not in seen):
        return stored
    if seen and f"\n{seen}\n" in padded:
        return padded.replace(f"\n{seen}\n", f"\n{wanted}\n", 1).strip()
    return stored if wanted == stored else f"{stored}\n{wanted}".strip()
