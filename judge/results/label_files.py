"""Load the labels that a judge is measured against: the run's own, or those in given files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from judge.core.errors import InputError
from judge.core.labels import LabelEntry, person_of
from judge.core.verdict import VerdictKey
from judge.results.label_book import LabelBook
from judge.results.labels_csv import LabelFile, Matched
from judge.results.run_results import run_names
from judge.results.spool import VerdictLog

_PathLike = str | os.PathLike[str]


def labels_to_measure_by(
    files: _PathLike | Sequence[_PathLike] | None,
    book: LabelBook,
    log: VerdictLog,
    own: Matched | None = None,
) -> tuple[Matched, str | None]:
    """Return (labels, file names). The names are None if only the run's own file is read.

    `own` is the run's own labels, if they have been read. Among several files, a label with no
    reviewer takes its file's name. Raise `InputError` if a file has no label on these verdicts.
    """
    named = [files] if isinstance(files, str | os.PathLike) else files or [book.file]
    paths = {Path(file).resolve(): Path(file) for file in named}
    names, read = run_names(list(paths)), [_read(path, book, log, own) for path in paths.values()]
    source = None if list(paths) == [book.file.resolve()] else ", ".join(names)
    return read[0] if len(read) == 1 else _joined(dict(zip(names, read, strict=True)), log), source


def _read(path: Path, book: LabelBook, log: VerdictLog, own: Matched | None) -> Matched:
    if path.resolve() == book.file.resolve():
        matched = own or book.read(log)
    else:
        matched = book.with_ties(LabelFile(path, must_exist=True).match_log(log), log)
    if matched.labels or matched.split:
        return matched
    if matched.unsampled:
        raise InputError(f"{path}: no label is on this sample. Judge more of the run.")
    if matched.unmatched:
        raise InputError(f"{path}: no label matches the run. {matched.unmatched[0]}.")
    raise InputError(f"{path} has no labels. Make some with `judge review`, or use --labels.")


def _joined(files: dict[str, Matched], log: VerdictLog) -> Matched:
    """Put several files' labels together. Raise `InputError` if one person's labels disagree."""
    found: dict[VerdictKey, dict[str, tuple[str, LabelEntry]]] = {}
    for name, matched in files.items():
        for label in matched.given:
            reviewer = label.reviewer or name.removesuffix(".csv")
            entry = replace(LabelEntry.of(label), reviewer=reviewer)
            people = found.setdefault(label.key, {})
            first, known = people.setdefault(person_of(reviewer), (name, entry))
            if known.answer != entry.answer:
                raise InputError(
                    f"{first} and {name} have different verdicts by {reviewer} on "
                    f"{label.key.submission}: {label.criterion}. Keep one."
                )
    joined = Matched(
        labels=[],
        unmatched=[
            replace(row, place=f"{name}, {row.place}")
            for name, x in files.items()
            for row in x.unmatched
        ],
        notices=tuple(notice for matched in files.values() for notice in matched.notices),
    )
    entries = {key: [entry for _, entry in people.values()] for key, people in found.items()}
    return joined.with_entries(entries, log)
