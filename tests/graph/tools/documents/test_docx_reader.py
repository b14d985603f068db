import pytest

from graph.tools.documents.docx_reader import read_docx
from tests.support.documents import word


@pytest.fixture
def read():
    return lambda body, **parts: read_docx(word(body, **parts), "file.docx")


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{run(text)}</w:p>"


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"


def test_tracked_changes_read_as_if_accepted(read):
    document = read(
        f"<w:p>{run('Pay in ')}<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>{run('45')}</w:ins>"
        f"<w:moveFrom>{run(' at once')}</w:moveFrom><w:moveTo>{run(' days.')}</w:moveTo></w:p>"
    )
    assert document.pages == ["Pay in 45 days."]
    assert "tracked changes" in document.remark
    assert "tracked changes" not in read(paragraph("Plain")).remark


def test_formatting_that_changes_the_meaning_is_kept(read):
    struck, raised = "<w:strike/>", '<w:vertAlign w:val="superscript"/>'
    runs = run("3", struck) + run("0", struck) + run(" 10", '<w:strike w:val="0"/>') + run("2", raised)
    assert read(f"<w:p>{runs}{run('unseen', '<w:vanish/>')}</w:p>").pages == ["~~30~~ 10^2"]


def test_tables_keep_their_place_and_their_columns(read):
    rows = [
        cell("Region", '<w:gridSpan w:val="2"/>') + cell("Sales"),
        cell("North", '<w:vMerge w:val="restart"/>') + cell("a|b") + cell("1"),
        "<w:trPr><w:del/></w:trPr>" + cell("Gone") + cell("") + cell(""),
        cell("", "<w:vMerge/>") + f"<w:tc>{paragraph('c')}{paragraph('d')}</w:tc>" + cell("2"),
    ]
    table = f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"
    assert read(paragraph("Before") + table + paragraph("After")).pages == [
        "Before\n\n| Region |  | Sales |\n| --- | --- | --- |\n"
        "| North | a\\|b | 1 |\n| North | c<br>d | 2 |\n\nAfter"
    ]


def test_clauses_have_the_numbers_that_word_shows(read):
    levels = [
        ("chineseCounting", "第%1条", ""),
        ("decimal", "%1.%2", "<w:isLgl/>"),
        ("lowerRoman", "(%3)", ""),
    ]
    numbering = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{style}"/><w:lvlText w:val="{text}"/>{extra}</w:lvl>'
        for depth, (style, text, extra) in enumerate(levels)
    )
    place = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr>'
    article, clause, point = '<w:pStyle w:val="1"/>', place.format(1), place.format(2)
    heading = f'<w:name w:val="heading 1"/><w:pPr>{place.format(0)}</w:pPr>'
    document = read(
        "".join(paragraph("x", kind) for kind in (article, clause, clause, point, point, article, clause)),
        numbering=f'<w:abstractNum w:abstractNumId="0">{numbering}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>',
        styles=f'<w:style w:styleId="1">{heading}</w:style>',
    )
    expected = ["# 第一条 x", "  1.1 x", "  1.2 x", "    (i) x", "    (ii) x", "# 第二条 x", "  2.1 x"]
    assert document.pages[0].split("\n\n") == expected


def test_text_outside_ordinary_paragraphs_is_read_once(read):
    box = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
    document = read(
        f"<w:sdt><w:sdtContent>{paragraph('Controlled')}</w:sdtContent></w:sdt>"
        f"<w:p><w:r><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></w:r></w:p>"
        f'<w:p><w:hyperlink r:id="web">{run("Site")}</w:hyperlink>'
        '<w:r><w:footnoteReference w:id="2"/></w:r></w:p>',
        footnotes='<w:footnote w:id="0"><w:p/></w:footnote>'
        f'<w:footnote w:id="2">{paragraph("Net")}</w:footnote>',
        comments=f'<w:comment w:id="1" w:author="Sample Member">{paragraph("Sure?")}</w:comment>',
        header=paragraph("Draft"),
    )
    assert document.pages[0].split("\n\n") == [
        "Controlled",
        "Boxed",
        "[Site](https://example.com/)[footnote 2]",
        "[footnote 2]: Net",
        "[comment 1] (Sample Member): Sure?",
        "[Page header: Draft]",
    ]


def test_equations_keep_their_structure(read):
    def math(kind, **parts):
        children = "".join(f"<w:{name}>{inner}</w:{name}>" for name, inner in parts.items())
        return f"<w:{kind}>{children}</w:{kind}>"

    mixed = run("2") + math("f", num=run("3"), den=run("4"))
    power = math("f", num=math("sSup", e=run("x"), sup=run("2")), den=run("a+b"))
    document = read("".join(f"<w:p><w:oMath>{formula}</w:oMath></w:p>" for formula in (mixed, power)))
    assert document.pages == ["2(3/4)\n\n(x^2)/(a+b)"]


def test_a_form_keeps_each_tick_and_choice_by_its_label(read):
    def field(label, settings):
        return f"<w:p>{run(label)}<w:r><w:fldChar><w:ffData>{settings}</w:ffData></w:fldChar></w:r></w:p>"

    entries = '<w:result w:val="1"/><w:listEntry w:val="Bus"/><w:listEntry w:val="Train"/>'
    unfilled = f"<w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Click here')}</w:sdtContent>"
    document = read(
        field("Hotel ", '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>')
        + field("Car ", '<w:checkBox><w:default w:val="0"/></w:checkBox>')
        + field("By ", f"<w:ddList>{entries}</w:ddList>")
        + f"<w:p>{run('Name ')}<w:sdt>{unfilled}</w:sdt></w:p>"
        + f'<w:p>{run("Visa ")}<w:r><w:sym w:font="Wingdings" w:char="F0FE"/><w:pic/></w:r></w:p>'
    )
    assert document.pages == ["Hotel ☒\n\nCar ☐\n\nBy Train\n\nName [not filled in]\n\nVisa ☒[picture]"]
    assert document.gap == "In file.docx, I can't read 1 picture."
