"""Load and render the prompt templates. An agent's text is only ever passed in as a value."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from judge.core.errors import InputError
from judge.core.files import Change, Contents, File
from judge.core.rubric import Criterion, Level, Rubric
from judge.core.text import digest, one_line
from judge.core.verdict import CREDIT, Decision, answer_for
from judge.grading.passages import Excerpt
from judge.llm.calls import Prefix
from judge.resources import bundled
from judge.rubrics.checklists import read_text

Stage = Literal["whole", "gather", "decide", "search"]
"""What a call shows. `whole`: everything. `gather`: one part. `decide`: the passages quoted from
all the parts. `search`: the most relevant passages, where some text may go unread."""

_ENVIRONMENT = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True)
_NAMES = ("instructions", "evidence", "changes", "parts", "unseen", "criterion")
_NAMES_FOR_PROBABILITY = ("probability-files", "probability-criterion")
# `judge init` copies the templates. A copy that was never edited is not the user's own.
_RELEASED_TEMPLATES = {"b8a7ccd4541e1c0e", "b9cf28bccbcc5441", "e3fd5875556d1d98"}
# Version 0.1's judge-evidence.md said this. It would stop the judge from quoting what a part holds.
_OUTDATED_NOTE = (
    "The files are too long to show whole, so you see only part. Quote a passage only if it "
    "settles the criterion whatever the rest holds. Otherwise leave the evidence empty, and the "
    "rest will be read."
)
_CONDITION = "Say not_applicable unless this condition holds:"
_PART_OF = "For context only, it is one part of these wider requirements, from the widest:"
_PENALTY = (
    "This criterion is a penalty: it describes a fault. Say pass if the work has this fault, "
    "and quote it. Say fail if the work is free of it."
)


class Template:
    """One prompt template: the user's `judge-NAME.md` if they edited it, or the bundled one."""

    def __init__(self, name: str, folder: Path | None) -> None:
        self.path = bundled("prompts") / f"judge-{name}.md"
        self.as_written, self.is_users = read_text(self.path), False
        self.source = self.as_written
        own = folder / self.path.name if folder else None
        if own and own.exists() and _is_edited(text := read_text(own), self.as_written):
            self.path, self.as_written, self.is_users = own, text, True
            self.source = _upgraded(text)
            try:
                _ENVIRONMENT.compile(self.source)
            except jinja2.TemplateSyntaxError as error:
                raise _broken(self.path, f"line {error.lineno}: {error.message}") from None

    def render(self, **values: Any) -> str:
        """Fill in the template. Any mistake in it becomes an InputError that names the file."""
        try:
            return self._compiled.render(values).strip()
        except Exception as error:  # a template can raise whatever Python can
            raise _broken(self.path, str(error)) from None

    @cached_property
    def _compiled(self) -> jinja2.Template:
        return _ENVIRONMENT.from_string(self.source)


def _is_edited(own: str, bundled_source: str) -> bool:
    """Return whether a user's template differs from every released version of the bundled one."""
    return own != bundled_source and digest(own)[:16] not in _RELEASED_TEMPLATES


def _upgraded(own: str) -> str:
    """Bring up to date a template that the user copied from an earlier release and edited."""
    return own.replace(_OUTDATED_NOTE, "")


class Prompts:
    """All the templates that a run's judging prompts are made from."""

    def __init__(self, folder: Path | None, *, partial: bool) -> None:
        self._templates = {name: Template(name, folder) for name in _NAMES + _NAMES_FOR_PROBABILITY}
        own = {name: template for name, template in self._templates.items() if template.is_users}
        self.overridden = [template.path for template in own.values()]
        changed = (part for name, template in own.items() for part in (name, template.as_written))
        self.digest = digest(*(one.source for one in self._templates.values()), str(partial))
        self.users_part = digest(*changed, str(partial))[:12]
        """A hash of the user's own templates and settings. Our templates don't affect it."""
        self._system = self.render("instructions", partial=partial)
        self._question = lru_cache(maxsize=512)(self._render_question)
        if own:
            self._try_out()

    @property
    def edited_for_writing(self) -> list[str]:
        """The names of the user's own templates that a probability judge does not read."""
        return [path.name for path in self.overridden if "-probability-" not in path.name]

    def prefix(
        self,
        rubric: Rubric,
        listing: Sequence[str],
        excerpts: Sequence[Excerpt],
        images: Sequence[File],
        *,
        stage: Stage,
        priority: int,
        is_change: bool,
    ) -> Prefix:
        """Render the start of a prompt, which criteria share: instructions, task and files."""
        files = [
            {
                "role": excerpt.file.role,
                "path": one_line(excerpt.file.path),
                "span": which_part(excerpt),
                "text": excerpt.text.removesuffix("\n"),
            }
            for excerpt in excerpts
        ]
        # The fence is a hash of the text that it encloses, so that text can't contain it.
        fence = "===== " + digest(*listing, *(excerpt.file.digest for excerpt in excerpts))[:12]
        text = self.render(
            "evidence",
            context=rubric.context,
            task=rubric.task,
            fence=fence,
            task_fence="===== " + digest(rubric.task)[:12],
            listing=listing,
            files=files,
            complete=stage == "whole",
        )
        if is_change:
            text += "\n\n" + self.render("changes")
        if stage != "whole":
            text += "\n\n" + self.render("parts", stage=stage)
        captioned = tuple(
            (f"{fence} IMAGE {file.role}: {one_line(file.path)}", file.image)
            for file in images
            if file.image
        )
        return Prefix(system=self._system, text=text + "\n\n", images=captioned, priority=priority)

    def question(self, criterion: Criterion, missing_quotes: Sequence[str] = ()) -> str:
        """Render the end of a prompt, for one criterion.

        When asking again, `missing_quotes` holds the first reply's quotes that were not found.
        """
        quotes = tuple(one_line(quote[:300]) for quote in missing_quotes)
        return self._question((_worded(criterion),), False, quotes)

    def group_question(self, criteria: Sequence[Criterion]) -> str:
        """Render the end of a prompt that asks about several criteria."""
        return self._question(tuple(map(_worded, criteria)), True, ())

    def _render_question(
        self, criteria: tuple[tuple[str, str], ...], grouped: bool, quotes: tuple[str, ...]
    ) -> str:
        worded = [{"name": name, "description": description} for name, description in criteria]
        return self.render(
            "criterion",
            grouped=grouped,
            criteria=worded,
            criterion=worded[0],
            missing_quotes=quotes,
        )

    def render(self, name: str, **values: Any) -> str:
        """Fill in the template `judge-NAME.md`."""
        return self._templates[name].render(**values)

    def _try_out(self) -> None:
        """Render the templates with dummy values, to find a mistake before anything is sent."""
        criterion = Criterion(name="a", description="b")
        rubric = Rubric(criteria=(criterion,), context="c", task="d")
        shown = [Excerpt.whole(File(path="e", role="output", text="f"))]
        for stage in ("gather", "decide", "search"):
            self.prefix(rubric, ["e"], shown, [], stage=stage, priority=0, is_change=True)
        self.question(criterion, ["g"])
        self.group_question([criterion])
        self.render("unseen", gap=True, looks=True, pictures=True)


def full_description(criterion: Criterion) -> str:
    """Return the criterion's description, followed by any context, condition and levels."""
    lines = [criterion.description, *context_lines(criterion)]
    if criterion.applies_if:
        lines.append(f"{_CONDITION} {criterion.applies_if}")
    if criterion.levels:
        lines.append(levels_in_words(criterion.levels))
    return "\n".join(lines).lstrip()


def context_lines(criterion: Criterion) -> list[str]:
    """Return the lines that show the judge the branches above a criterion in a tree."""
    lines = [f"- {' '.join(branch.words.split())}" for branch in criterion.branches]
    return lines and [_PART_OF, *lines]


def _worded(criterion: Criterion) -> tuple[str, str]:
    """Return the (name, description) that the templates are given for a criterion.

    The description reveals only the sign of the weight, so a weight can change without a new call.
    """
    description = full_description(criterion)
    if criterion.description == criterion.name:
        description = description.removeprefix(criterion.name).lstrip()
    if criterion.is_fault:
        description = f"{description}\n{_PENALTY}".lstrip()
    return criterion.name, description


def which_part(excerpt: Excerpt) -> str:
    """Return the note after a file's path that marks it as a diff or a part, or "" if neither."""
    file = excerpt.file
    if not file.is_diff:
        return "" if excerpt.is_whole else f" (a part, from line {excerpt.line})"
    if excerpt.is_whole:
        return f" ({one_line(str(file.change))}; a diff)"
    line_start = file.text.rfind("\n", 0, excerpt.start) + 1
    inside = ""
    if line_start < excerpt.start:
        inside = f", from inside a line that starts with {file.text[line_start]!r}"
    return f" ({one_line(str(file.change))}; a part of a diff{inside})"


def list_files(contents: Contents, budget: int) -> list[str]:
    """Return a line for each file, whether it is shown or not.

    Past `budget` bytes, the most deeply nested files are only counted.
    """
    lines = [_Line(f.path, _remark(f.role, f.change, f.note), f.change) for f in contents.files]
    for item in contents.left_out:
        if item.is_listed:
            remark = _remark(item.change, f"not shown: {item.reason}")
            lines.append(_Line(item.file, remark, item.change))
    kept: set[_Line] = set()
    for line in sorted(lines, key=lambda line: line.rank):
        budget -= len(line.path) + len(line.remark) + 2
        if budget < 0 and kept:
            break
        kept.add(line)
    listing = [one_line(f"{line.path} {line.remark}") for line in lines if line in kept]
    if rest := [line for line in lines if line not in kept]:
        hows = Counter(line.change.how for line in rest if line.change)
        counts = _remark(*(f"{count:,} {how}" for how, count in hows.items())) if hows else ""
        listing.append(f"and {len(rest):,} more files {counts}".rstrip())
    return listing


class _Line(NamedTuple):
    path: str
    remark: str
    change: Change | None

    @property
    def rank(self) -> tuple[int, int]:
        """The sort key. Deletions and then moves go first, as only the list may show them."""
        how = self.change.how if self.change else ""
        return {"deleted": 0, "renamed": 1}.get(how, 2), self.path.count("/")


def _remark(*facts: object) -> str:
    return f"({'; '.join(str(fact) for fact in facts if fact)})"


def _broken(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}. Mend the template, or delete it to use the bundled one.")


def levels_in_words(levels: Sequence[Level]) -> str:
    """Describe the levels for the judge, lowest first. As with weights, credits are not shown."""
    lines = ["Pick the level that fits the work best. From the lowest to the highest:"]
    for number, level in enumerate(lowest_first(levels), 1):
        lines.append(f"Level {number}: {level.description}")
    lines.append(
        'Add its number to your reply as "level", or 0 if none can be picked. The verdict is '
        "fail for the lowest, pass for the highest, and partial for any other."
    )
    return "\n".join(lines)


def at_level(decision: Decision, levels: Sequence[Level], number: int | None) -> Decision:
    """Give the decision the level that the judge picked, and that level's credit.

    Without a number, the verdict picks the level if only one fits it.
    """
    if decision.verdict not in CREDIT:
        return decision
    ordered = lowest_first(levels)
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


def lowest_first(levels: Sequence[Level]) -> list[Level]:
    """Sort levels by their credit."""
    return sorted(levels, key=lambda level: level.credit)
