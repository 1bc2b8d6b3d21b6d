"""Find the verdicts that people have labelled, and the work that they are about.

Nothing here needs results, so a judge can be chosen before any run has been paid for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from judge.api.load import read_results
from judge.core.errors import InputError, PluginError
from judge.core.files import Contents
from judge.core.labels import DOUBT_QUEUE, labelled
from judge.core.submission import Submission
from judge.core.text import plural, some_of
from judge.core.verdict import Verdict, VerdictKey, missing
from judge.evidence.contents import read_submission
from judge.evidence.walk import FileRules, RefusedError
from judge.grading.decisions import decide_without_work, question_hashes, subject_of, work_hash
from judge.results.folder import ResultsFolder
from judge.results.label_book import LabelBook
from judge.results.label_files import labels_to_measure_by
from judge.results.labels_csv import LabelFile, Matched
from judge.results.spool import VerdictLog
from judge.sources.source import Selection


@dataclass(frozen=True, kw_only=True)
class LabelledWork:
    """People's verdicts on the criteria that a model decides, and the submissions they are on."""

    people: dict[VerdictKey, Verdict]
    submissions: list[Submission]
    notes: list[str]
    """Messages about labels that were not used, or that may mislead."""


def find_labelled(
    work: Selection, rules: FileRules, files: Sequence[Path], home: Path, folder: ResultsFolder
) -> LabelledWork:
    """Read the labels in `files`, or else the run's own, and keep those that can test a judge."""
    book = LabelBook(home, folder)
    sheets = [LabelFile(path, must_exist=True) for path in files] or [LabelFile(book.file)]
    named = {key.submission for sheet in sheets for key in sheet.answered(keys_of(work))}
    submissions = [submission for submission in work if submission.id in named]
    log = VerdictLog()
    for submission in submissions:
        log[submission.id] = list(_unjudged(submission, rules))

    if folder.has_results() and any(x.path.resolve() == book.file.resolve() for x in sheets):
        # Reading the results ties any new labels to the work as it was judged, and not to the files
        # as they are now.
        read_results(folder)
    matched, source = labels_to_measure_by(files, book, log)
    people, notes = _usable(matched, log)
    if matched.unmatched and not work.narrowed:
        rows = some_of([str(row) for row in matched.unmatched], 3)
        notes.append(f"{plural(len(matched.unmatched), 'unmatched row')} left out: {rows}.")
    if not people:
        raise InputError(" ".join([f"No label in {source or book.file} can test a judge.", *notes]))
    used = {key.submission for key in people}
    return LabelledWork(
        people=people, submissions=[one for one in submissions if one.id in used], notes=notes
    )


def keys_of(work: Selection) -> Iterator[VerdictKey]:
    """Yield the key of every verdict that the run would have."""
    for name, criteria in work.criteria():
        yield from (VerdictKey(*name, criterion) for criterion in criteria)


def read_work(submission: Submission, rules: FileRules) -> Contents | None:
    """Read a submission's files, or return None if it has none that can be judged."""
    try:
        return None if submission.files is None else read_submission(submission, rules)
    except (RefusedError, PluginError):
        return None


def _unjudged(submission: Submission, rules: FileRules) -> Iterator[Verdict]:
    """Yield an unanswered verdict for each criterion, with its hashes and who would decide it."""
    contents, criteria = read_work(submission, rules), submission.rubric.criteria
    questions = question_hashes(submission.rubric, contents or Contents())
    has_work = contents is not None and not decide_without_work(criteria, contents)
    for criterion in criteria:
        subject = subject_of(submission, criterion)
        yield replace(
            missing(submission.id, subject),
            flags=(),
            decided_by="model" if has_work and not criterion.check else "check",
            hash=work_hash(subject, (contents or Contents()).work_digest),
            question=questions[criterion.name],
        )


def _usable(matched: Matched, log: VerdictLog) -> tuple[dict[VerdictKey, Verdict], list[str]]:
    """Return (the labels that can test a judge, as verdicts by key; notes on the other labels)."""
    unjudged = {verdict.key: verdict for verdicts in log.values() for verdict in verdicts}
    fresh = [label for label in matched.labels if not label.is_stale(unjudged[label.key])]
    answered = [label for label in fresh if label.verdict != "cannot_assess"]
    used = [label for label in answered if unjudged[label.key].decided_by == "model"]
    left_out = {
        "the work, the task or the criterion has changed since": len(matched.labels) - len(fresh),
        "people disagree, with no majority": len(matched.split),
        "people could not tell": len(fresh) - len(answered),
        "a check decides the criterion, or there is no work to judge": len(answered) - len(used),
    }
    notes = [f"{notice}." for notice in matched.notices]
    notes += [f"{plural(n, 'label')} left out: {why}." for why, n in left_out.items() if n]
    if doubtful := sum(label.queue == DOUBT_QUEUE for label in used):
        notes.append(
            f"{plural(doubtful, 'label')} came from the doubtful queue, which picks the verdicts "
            "that the run's judge is likeliest to have got wrong. That counts against that judge."
        )
    by_key = sorted(used, key=lambda label: label.key)
    return {label.key: labelled(unjudged[label.key], label) for label in by_key}, notes
