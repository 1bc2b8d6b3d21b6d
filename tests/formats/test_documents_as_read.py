"""A document says the same to the judge and to a check as it does to a person."""

import datetime
import io

import pptx
import pytest
import xlsxwriter
from made_documents import docx, opendocument, pdf, run, saved
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

import judge
from judge.formats.file_readers import read

RAISED, LOWERED = (f'<w:vertAlign w:val="{x}script"/>' for x in ("super", "sub"))
TRACKED = docx(
    f"<w:p>{run('Pay within ')}<w:del>{run('90 days [sic]')}</w:del><w:ins>{run('30 days')}</w:ins>"
    f"{run(' or never', '<w:strike/>')}{run(', and don&#8217;t&#160;wait')}</w:p>"
)
WRAPPED = pdf(
    r"Con\256dential: the net present) Tj 0 -14 Td (value is posi-) Tj 0 -14 Td (tive and well-"
    r") Tj 0 -14 Td (known."
)
TWO_PAGES = pdf("The area", "is 5 m) Tj /F 8 Tf 5 Ts (2")


def cell(text, settings=""):
    return f"<w:tc><w:tcPr>{settings}</w:tcPr><w:p>{run(text)}</w:p></w:tc>"


def row(*cells):
    return docx(f"<w:tbl><w:tr>{''.join(cells)}</w:tr></w:tbl>")


def field(control):
    return docx(f"<w:p><w:r><w:fldChar><w:ffData>{control}</w:ffData></w:fldChar></w:r></w:p>")


def chart(count, **points):
    values = "".join(f'<pt idx="{n[1:]}"><v>{value}</v></pt>' for n, value in points.items())
    series = f'<ser><val><numLit><ptCount val="{count}"/>{values}</numLit></val></ser>'
    return docx('<w:p><w:chart r:id="chart"/></w:p>', chart=series)


CHOICES = '<w:listEntry w:val="Approve"/><w:listEntry w:val="Reject"/>'


@pytest.mark.parametrize(
    ("document", "says"),
    [
        (chart(3, n1=20, n2=30), "values: (blank), 20, 30"),
        (chart(3, n0=20, n1=30), "values: 20, 30, (blank)"),
        (chart(10**9, n0=20, n3=30), "values: 20, (2 blank), 30, (999999996 blank)"),
        (
            row(cell("Bonus", '<w:gridSpan w:val="3"/>'), cell("99")),
            "| Bonus | [merged left] | [merged left] | 99 |",
        ),
        (row(cell("", "<w:vMerge/>"), cell("99")), "| [merged up] | 99 |"),
        (row(cell("Q1", '<w:vMerge w:val="restart"/>')), "| Q1 |"),
        (row('<w:trPr><w:gridBefore w:val="2"/></w:trPr>', cell("99")), "|  |  | 99 |"),
        (row('<w:tc gridSpan="2"><w:t>A</w:t></w:tc><w:tc hMerge="1"/>'), "| A | [merged left] |"),
        (field(f'<w:ddList><w:result w:val="1"/>{CHOICES}</w:ddList>'), "[chosen: Reject]"),
        (field(f'<w:ddList><w:default w:val="1"/>{CHOICES}</w:ddList>'), "[chosen: Reject]"),
        (field(f"<w:ddList>{CHOICES}</w:ddList>"), "[chosen: Approve]"),
        (field('<w:checkBox><w:default w:val="1"/></w:checkBox>'), "[x]"),
        (field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'), "[ ]"),
        (docx(f"<w:p>{run('10')}{run('-6', RAISED)}</w:p>"), "10^-6"),
        (docx(f"<w:p>{run('10')}{run('-', RAISED)}{run('6', RAISED)}</w:p>"), "10^-6"),
        (
            docx(f"<w:p>{run('2')}{run('n', RAISED)}{run(' on the 1')}{run('st', RAISED)}</w:p>"),
            "2^n on the 1st",
        ),
        (
            docx(f"<w:p>{run('101')}{run('2', LOWERED)}{run(' H')}{run('2', LOWERED)}</w:p>"),
            "101_2 H2",
        ),
        (
            opendocument(
                '<table-row><table-cell number-columns-repeated="2"/><covered-table-cell/>'
                "<table-cell><p>99</p></table-cell></table-row>"
            ),
            "|  |  | [merged] | 99 |",
        ),
        (pdf("Tolerance 10) Tj /F 8 Tf 66 4 Td (-6) Tj /F 12 Tf 9 -4 Td ( m"), "10^-6"),
        (pdf("It holds 2) Tj /F 8 Tf 5 Ts (10) Tj /F 12 Tf 0 Ts ( bytes"), "2^10 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_text_says_what_the_document_shows(document, says):
    assert says in read("report.docx", document).text


def test_a_raised_figure_in_a_workbook_is_marked():
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        book.add_worksheet().write_rich_string(
            "A1", "10", book.add_format({"font_script": 1}), "-6"
        )
    assert "A1: 10^-6" in read("a.xlsx", data.getvalue()).text


def test_a_form_control_whose_state_is_not_read_is_a_gap():
    assert read("a.odt", opendocument("<p>Agreed <control/></p>")).gaps
    assert read("a.docx", docx(f"<w:p>{run('Agreed')}</w:p>", ctrlProp="<x/>")).gaps


def decided(work, weight=1, **check):
    rubric = [
        {"name": "x", "max_score": weight, "check": check},
        {"name": "y", "max_score": 1, "check": {"type": "exists", "files": "*"}},
    ]
    with judge.Judge(cache=False) as grader:
        return grader.score(work, rubric).verdicts[0].verdict


@pytest.mark.parametrize(
    ("document", "check", "verdict"),
    [
        (WRAPPED, {"type": "contains", "text": "Confidential"}, "pass"),
        (WRAPPED, {"type": "contains", "text": "Confidential", "negate": True}, "fail"),
        (WRAPPED, {"type": "contains", "text": "present value is positive and well-known"}, "pass"),
        (WRAPPED, {"type": "contains", "text": "present worth"}, "fail"),
        (WRAPPED, {"type": "count", "pattern": "Confidential|^value", "min": 2}, "pass"),
        (WRAPPED, {"type": "regex", "pattern": "present value"}, "cannot_assess"),
        (WRAPPED, {"type": "regex", "pattern": "well-known"}, "cannot_assess"),
        (WRAPPED, {"type": "count", "pattern": "positive", "max": 0}, "cannot_assess"),
        (WRAPPED, {"type": "order", "patterns": ["net", "present value"]}, "cannot_assess"),
        (TRACKED, {"type": "contains", "text": "within 30 days, and don't wait"}, "pass"),
        (TWO_PAGES, {"type": "contains", "text": "area is 5 m²"}, "pass"),
        (TWO_PAGES, {"type": "regex", "pattern": "area is"}, "cannot_assess"),
        (TRACKED, {"type": "contains", "text": "60 days"}, "fail"),
        (TRACKED, {"type": "contains", "text": "90 days"}, "cannot_assess"),
        (TRACKED, {"type": "contains", "text": "sic", "negate": True}, "cannot_assess"),
        (TRACKED, {"type": "regex", "pattern": "never"}, "cannot_assess"),
        (TRACKED, {"type": "count", "pattern": "days", "min": 2}, "cannot_assess"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_check_reads_a_document_as_a_person_does_or_is_open(document, check, verdict):
    assert decided({"report": document}, **check) == verdict


def test_a_text_file_is_searched_exactly():
    files = {"a.md": "net present\nvalue [deleted: 90 days]"}
    assert decided(files, type="contains", text="present value") == "fail"
    assert decided(files, type="contains", text="90 days") == "pass"


@pytest.mark.parametrize(
    "check",
    [
        {"type": "headings", "headings": ["Rollback"], "negate": True},
        {"type": "contains", "text": "rollback", "negate": True},
        {"type": "json", "negate": True},
        {"type": "count", "pattern": "step", "max": 2},
        {"type": "order", "patterns": ["a", "b"], "negate": True},
    ],
)
def test_a_missing_file_gets_the_penalty_for_what_it_lacks_and_earns_nothing(check):
    assert decided({"plan.md": "Soon."}, -5, files="plan.md", **check) == "pass"
    assert decided({"other.md": "Soon."}, -5, files="plan.md", **check) == "pass"
    assert decided({"other.md": "Soon."}, 5, files="plan.md", **check) == "fail"


def test_a_missing_file_gets_no_penalty_for_what_it_might_have_held():
    assert decided({"other.md": "x"}, -5, files="plan.md", type="contains", text="TODO") == "fail"


def test_a_charts_dates_and_groups_of_categories_are_kept():
    dates, groups = CategoryChartData(), CategoryChartData()
    dates.categories = [datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)]
    for year in ("2023", "2024"):
        category = groups.add_category(year)
        category.add_sub_category("H1")
        category.add_sub_category("H2")
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    for data, values in ((dates, (1, 2)), (groups, (1, 2, 3, 4))):
        data.add_series("Sales", values)
        slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 99, 99, data)
    text = read("a.pptx", saved(deck)).text
    assert "categories: 2024-01-01, 2024-02-01 (" in text
    assert "categories: H1, H2, H1, H2; grouped as: 2023, (blank), 2024 (" in text


def test_a_cell_that_is_struck_out_is_marked():
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "Cancelled order", book.add_format({"font_strikeout": True}))
        sheet.write("B1", "Open order", book.add_format({"bold": True}))
    assert "A1: ~~Cancelled order~~ | B1: Open order" in read("a.xlsx", data.getvalue()).text
    assert decided({"a.xlsx": data.getvalue()}, type="contains", text="Cancel") == "cannot_assess"


CAPTION = docx(
    f"<w:p>{run('Figure ')}<w:r><w:instrText>SEQ Figure</w:instrText></w:r>{run('1: Drift')}"
    f'<w:r><w:footnoteReference w:id="2"/></w:r>{run(" of 10")}{run("-6", RAISED)}'
    f"{run(' per m²')}</w:p>"
)


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ({"type": "contains", "text": "Figure 1: Drift of"}, "pass"),
        ({"type": "contains", "text": "Figure 1", "negate": True}, "fail"),
        ({"type": "contains", "text": "Figure 2"}, "fail"),
        ({"type": "contains", "text": "field: SEQ"}, "pass"),
        ({"type": "contains", "text": "of 10⁻⁶ per m²"}, "pass"),
        ({"type": "contains", "text": "10⁶"}, "fail"),
        ({"type": "count", "pattern": r"Figure \d", "min": 1}, "cannot_assess"),
        ({"type": "count", "pattern": "Drift", "min": 1}, "pass"),
    ],
)
def test_the_marks_that_a_reader_adds_hide_no_text_from_a_check(check, verdict):
    assert decided({"a.docx": CAPTION}, **check) == verdict
