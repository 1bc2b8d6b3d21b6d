"""Draw a trend as one SVG file, which needs no script and follows the viewer's theme."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby
from math import ceil, floor

from rich.cells import cell_len

from judge.core.text import one_line, plural
from judge.features.trend.output import RANGE_NOTE, day, has_ranges, scope
from judge.features.trend.series import Trend
from judge.report.figures import measure_of, span
from judge.results.summary import AgentScore

WIDTH, MARGIN, AXIS_WIDTH, GAP, LINE = 960, 28, 34, 18, 18
MOST_AGENTS_IN_ONE_PANEL = 4
MOST_NOTES = 20
LONGEST_RUN_LABEL = 130

_STYLE = """
svg { --page: #fff; --line: #e6e6e3; --ink: #1a1c20; --muted: #62666e;
  --mark: #875800; --c0: #2d56d2; --c1: #c8501a; --c2: #0b7a5b; --c3: #a23fa8;
  font: 12px Inter, system-ui, -apple-system, "Segoe UI", sans-serif; }
@media (prefers-color-scheme: dark) {
  svg { --page: #191a1d; --line: #2b2d32; --ink: #ececee; --muted: #9da1aa;
    --mark: #e9bb5c; --c0: #8ba7ff; --c1: #ff9e6b; --c2: #5fd0a8; --c3: #e394e8; }
}
text { fill: var(--muted, #62666e); }
.page { fill: var(--page, #fff); }
.title { font-size: 19px; }
.title, .name { fill: var(--ink, #1a1c20); font-weight: 600; }
.grid { stroke: var(--line, #e6e6e3); }
line.mark { stroke: var(--mark, #875800); stroke-dasharray: 3 4; }
text.mark { fill: var(--mark, #875800); font-weight: 600; }
.c0 { color: var(--c0, #2d56d2); } .c1 { color: var(--c1, #c8501a); }
.c2 { color: var(--c2, #0b7a5b); } .c3 { color: var(--c3, #a23fa8); }
.course { stroke: currentColor; stroke-width: 2; stroke-linejoin: round; fill: currentColor;
  fill-opacity: .14; }
.interval { stroke: currentColor; stroke-width: 1.25; opacity: .6; fill: none; }
.score { fill: currentColor; }
.range { fill: var(--page, #fff); stroke: currentColor; stroke-width: 1.5; }
"""

_NARROW, _WIDE = set(" .,:;'|!()[]/-fijlrtI"), set("mwMW@%")


@dataclass(frozen=True, kw_only=True)
class Panel:
    """The area of one plot, which maps runs and scores to pixels."""

    left: float
    top: float
    width: float
    height: float
    runs: int
    ticks: range

    @property
    def step(self) -> float:
        """Return the distance between two runs."""
        return self.width / self.runs

    @property
    def bottom(self) -> float:
        """Return the y coordinate of the lower edge."""
        return self.top + self.height

    def x(self, run: float) -> float:
        """Return the x coordinate for a zero-based run index."""
        return self.left + self.step * (run + 0.5)

    def y(self, score: float | None) -> float:
        """Return the y coordinate of a score."""
        lowest = self.ticks[0]
        return self.bottom - self.height * ((score or 0) - lowest) / (self.ticks[-1] - lowest)


def chart_svg(trend: Trend) -> str:
    """Return the SVG text of a trend's chart, with its title and notes."""
    title = f"{measure_of(trend.metric)}s over {plural(len(trend.runs), 'run')}"
    parts = [text(title, MARGIN, 42, "title"), text(scope(trend), MARGIN, 64)]
    draw = _one_panel if len(trend.agents) <= MOST_AGENTS_IN_ONE_PANEL else _panel_for_each
    panels, y = draw(trend, 84)
    parts += panels
    for number, note in _notes(trend):
        parts.append(text(number, MARGIN, y + LINE, "mark") if number else "")
        indent = 20 if number else 0
        for line in wrapped(note, WIDTH - 2 * MARGIN - indent):
            y += LINE
            parts.append(text(line, MARGIN + indent, y))
    height = ceil(y + MARGIN)
    page = element("rect", class_="page", width=WIDTH, height=height)
    return element(
        "svg",
        "\n".join([element("title", title), element("style", _STYLE), page, *filter(None, parts)]),
        xmlns="http://www.w3.org/2000/svg",
        width=WIDTH,
        height=height,
        viewBox=f"0 0 {WIDTH} {height}",
    )


def _one_panel(trend: Trend, top: float) -> tuple[list[str], float]:
    """Draw all agents in one panel. Return (SVG elements, y coordinate of their bottom)."""
    parts, left, room = [], float(MARGIN), WIDTH - 2 * MARGIN
    for number, agent in enumerate(trend.agents):
        width = min(text_width(agent) + 16 + GAP, room)
        if left + width > MARGIN + room:
            left, top = MARGIN, top + LINE + 2
        parts.append(element("circle", class_=f"score c{number}", cx=left + 5, cy=top + 8, r=5))
        parts.append(fitted(agent, left + 16, top + 12, room - 16, "name"))
        left += width
    panel = Panel(
        left=MARGIN + AXIS_WIDTH,
        top=top + 46,
        width=room - AXIS_WIDTH,
        height=340,
        runs=len(trend.runs),
        ticks=_ticks(trend),
    )
    parts += _frame(trend, panel, has_axis=True)
    apart = min(12, panel.step / (len(trend.agents) + 1))
    for number, agent in reversed(list(enumerate(trend.agents))):
        shift = apart * (number - (len(trend.agents) - 1) / 2)
        parts.append(_series(trend, agent, panel, f"c{number}", shift))
    labels, height = _run_labels(trend, panel)
    return parts + labels, panel.bottom + height


def _panel_for_each(trend: Trend, top: float) -> tuple[list[str], float]:
    """Draw a panel for each agent, since many intervals in one would hide each other."""
    columns = 3 if len(trend.runs) <= 12 else 2
    width = (WIDTH - 2 * MARGIN - AXIS_WIDTH - GAP * (columns - 1)) / columns
    parts, end, ticks = [], top, _ticks(trend)
    for number, agent in enumerate(trend.agents):
        row, column = divmod(number, columns)
        panel = Panel(
            left=MARGIN + AXIS_WIDTH + column * (width + GAP),
            top=top + 42 + row * 184,
            width=width,
            height=130,
            runs=len(trend.runs),
            ticks=ticks,
        )
        parts.append(fitted(agent, panel.left, panel.top - 22, width, "name"))
        parts += _frame(trend, panel, has_axis=column == 0)
        parts.append(_series(trend, agent, panel, "c0", 0))
        if number + columns >= len(trend.agents):
            labels, height = _run_labels(trend, panel)
            parts += labels
            end = max(end, panel.bottom + height)
    return parts, end


def _ticks(trend: Trend) -> range:
    """Return the score axis's ticks, from 0 to 100. They start lower if a value is negative."""
    rows = [row for run in trend.runs for row in run.agents]
    lowest = min(0, *(min(row.score_min or 0, row.ci_low or 0) for row in rows))
    step = 25 * ceil((100 - lowest) / 150)
    return range(step * floor(lowest / step), 100 + step, step)


def _frame(trend: Trend, panel: Panel, *, has_axis: bool) -> Iterator[str]:
    for tick in panel.ticks:
        y = panel.y(tick)
        yield element("line", class_="grid", x1=panel.left, x2=panel.left + panel.width, y1=y, y2=y)
        if has_axis:
            yield text(str(tick), panel.left - 8, y + 4, anchor="end")
    marked = [number for number, run in enumerate(trend.runs) if run.marks]
    for note, number in enumerate(marked, 1):
        x = panel.x(number - 0.5)
        yield element("line", class_="mark", x1=x, x2=x, y1=panel.top, y2=panel.bottom)
        yield text(str(note), x, panel.top - 5, "mark", anchor="middle")


def _series(trend: Trend, agent: str, panel: Panel, colour: str, shift: float) -> str:
    points = [(panel.x(n) + shift, run.score_of(agent), run) for n, run in enumerate(trend.runs)]
    parts = []
    for _, stretch in groupby(points, lambda point: point[1] is None):
        known = [(x, row) for x, row, _ in stretch if row]
        parts += [_course(known, panel)] if len(known) > 1 else []
    for x, row, run in points:
        if row:
            about = f"{agent} in {run.name}: {span(row.score_min, row.score_max)}"
            if row.ci_low is not None:
                about += f" (95% interval {span(row.ci_low, row.ci_high)})"
            parts.append(element("g", tooltip(about) + _point(x, row, panel)))
    return element("g", "\n".join(parts), class_=colour)


def _course(points: Sequence[tuple[float, AgentScore]], panel: Panel) -> str:
    """Join an agent's scores with a line, which widens to a band where a score is a range."""
    corners = [(x, row.score_max) for x, row in points]
    corners += [(x, row.score_min) for x, row in reversed(points)]
    outline = " ".join(f"{x:.1f},{panel.y(score):.1f}" for x, score in corners)
    return element("polygon", class_="course", points=outline)


def _point(x: float, row: AgentScore, panel: Panel) -> str:
    whisker = ""
    if row.ci_low is not None:
        low, high = panel.y(row.ci_low), panel.y(row.ci_high)
        path = f"M{x - 3:.1f} {low:.1f}h6m-3 0V{high:.1f}m-3 0h6"
        whisker = element("path", class_="interval", d=path)
    if row.score is not None:
        return whisker + element("circle", class_="score", cx=x, cy=panel.y(row.score), r=3.5)
    top, bottom = panel.y(row.score_max), panel.y(row.score_min)
    box = element("rect", class_="range", x=x - 3.5, y=top - 1, width=7, height=bottom - top + 2)
    return whisker + box


def _run_labels(trend: Trend, panel: Panel) -> tuple[list[str], float]:
    """Return (the runs' label elements, their height). Labels that don't fit are rotated."""
    widest = max(text_width(run.name) for run in trend.runs)
    labels = []
    if widest < panel.step - 6:
        has_dates = all(text_width(day(run)) < panel.step - 4 for run in trend.runs)
        for number, run in enumerate(trend.runs):
            x = panel.x(number)
            labels.append(text(run.name, x, panel.bottom + 20, "name", anchor="middle"))
            if has_dates:
                labels.append(text(day(run), x, panel.bottom + 20 + LINE, anchor="middle"))
        return labels, 32 + (LINE if has_dates else 0)
    every = ceil(14 / panel.step)
    for number in range(len(trend.runs) - 1, -1, -every):
        label = fitted(trend.runs[number].name, 0, 4, LONGEST_RUN_LABEL, anchor="end")
        turn = f"translate({panel.x(number):.1f} {panel.bottom + 8:.1f}) rotate(-90)"
        labels.append(element("g", label, transform=turn))
    return labels, min(widest, LONGEST_RUN_LABEL) + 16


def _notes(trend: Trend) -> list[tuple[str, str]]:
    """Return the notes under the chart as (mark number, text). The number may be empty.

    The warnings are repeated here, because a chart is shared without the terminal's output.
    """
    marked = [run for run in trend.runs if run.marks]
    notes = [
        (str(number), f"{run.name}: {' '.join(mark.text for mark in run.marks)}")
        for number, run in enumerate(marked, 1)
    ]
    others = [f"A hollow bar is a range. {RANGE_NOTE}"] if has_ranges(trend) else []
    others += [trend.caveat] if trend.caveat else []
    others += trend.warnings[:MOST_NOTES]
    if len(trend.warnings) > MOST_NOTES:
        others.append(f"`judge trend` prints {len(trend.warnings) - MOST_NOTES:,} more warnings.")
    return notes + [("", note) for note in others]


def element(tag: str, markup: str = "", **attributes: str | float) -> str:
    """Return an SVG element. `markup` is not escaped, so pass words through `text` or `tooltip`."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_value(value)}"'
        for name, value in attributes.items()
        if value != ""
    )
    return f"<{tag}{written}>{markup}</{tag}>" if markup else f"<{tag}{written}/>"


def text(words: str, x: float, y: float, style: str = "", *, anchor: str = "") -> str:
    """Return a text element, with its words escaped."""
    return element("text", escape(one_line(words)), x=x, y=y, class_=style, text_anchor=anchor)


def tooltip(words: str) -> str:
    """Return a tooltip element, with its words escaped."""
    return element("title", escape(one_line(words)))


def fitted(
    words: str, x: float, y: float, room: float, style: str = "", *, anchor: str = ""
) -> str:
    """Return a text element that fits in `room` pixels.

    Long text is truncated in the middle, since names often differ only at one end.
    """
    shown = whole = one_line(words)
    keep = min(len(whole) // 2, int(room))
    while text_width(shown) > room and keep > 1:
        keep -= 1
        shown = f"{whole[:keep]}\u2026{whole[-keep:]}"
    label = text(shown, x, y, style, anchor=anchor)
    return label if shown == whole else element("g", tooltip(whole) + label)


def wrapped(words: str, room: float) -> list[str]:
    """Break words into lines of at most `room` pixels."""
    lines = [""]
    for word in one_line(words).split(" "):
        if lines[-1] and text_width(f"{lines[-1]} {word}") > room:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines


def text_width(words: str) -> float:
    """Estimate the width of words in pixels, at the chart's font size and for a wide font."""
    return sum(
        4.8 if letter in _NARROW else 12.5 if letter in _WIDE else 8 * cell_len(letter)
        for letter in one_line(words)
    )


def _value(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 1):g}"
