"""How a written document looks. The look is all in styles, so that people can restyle it in Word."""

from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

TEXT_WIDTH = Mm(160)
INDENT = Pt(20)

_TEXT_FONT = "Calibri"
_CODE_FONT = "Consolas"
_CHINESE_FONT = "Microsoft YaHei"
_NAVY, _GREY, _BLUE = RGBColor(0x1F, 0x38, 0x64), RGBColor(0x55, 0x55, 0x55), RGBColor(0x05, 0x63, 0xC1)
_HEADING_POINTS = (20, 15, 12.5, 11, 11, 11)
_BORDERS = "".join(
    f'<w:{side} w:val="single" w:sz="4" w:color="C4CAD3"/>'
    for side in ("top", "left", "bottom", "right", "insideH", "insideV")
)
_TABLE_STYLE = f"""
    <w:name w:val="Report Table"/><w:basedOn w:val="TableNormal"/>
    <w:tblPr><w:tblBorders>{_BORDERS}</w:tblBorders></w:tblPr>
    <w:tblStylePr w:type="firstRow">
        <w:rPr><w:b/></w:rPr><w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="E7ECF4"/></w:tcPr>
    </w:tblStylePr>
"""


def element(name: str, inner: str = "", **attributes: object) -> Any:
    """One element of Word's XML, for what python-docx has no method for. Never give it outside text."""
    listed = "".join(f' w:{key}="{value}"' for key, value in attributes.items())
    return parse_xml(f"<w:{name} {nsdecls('w')}{listed}>{inner}</w:{name}>")


def blank_document() -> Document:
    document = docx.Document()
    _set_page(document)
    _set_text_styles(document)
    _add_styles(document)
    properties = document.core_properties
    properties.author = properties.comments = ""
    # Only the day, so that a step which is repeated after a crash writes the very same file.
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    properties.created = properties.modified = today
    # Without this, Word opens the file in compatibility mode.
    for setting in document.settings.element.iter(qn("w:compatSetting")):
        if setting.get(qn("w:name")) == "compatibilityMode":
            setting.set(qn("w:val"), "15")
    return document


def _set_page(document: Document) -> None:
    [section] = document.sections
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(25)
    [footer] = section.footer.paragraphs
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(element("fldSimple", "<w:r><w:t/></w:r>", instr="PAGE"))


def _set_text_styles(document: Document) -> None:
    styles = document.styles
    _set(styles["Normal"], 11, after=8).paragraph_format.line_spacing = 1.1
    for level, points in enumerate(_HEADING_POINTS, 1):
        heading = _set(
            styles[f"Heading {level}"], points, before=16 if level < 3 else 10, after=6, color=_NAVY
        )
        heading.font.bold, heading.font.italic = True, level > 4
    _set(styles["Footer"], 9, color=_GREY)
    caption = _set(styles["Caption"], 9.5, after=12, color=_GREY)
    caption.font.bold, caption.paragraph_format.alignment = False, WD_ALIGN_PARAGRAPH.CENTER
    items = _set(styles["List Paragraph"], 11, after=4).element.pPr
    items.remove(items.find(qn("w:contextualSpacing")))
    quote = styles["Quote"]
    quote.element.get_or_add_pPr().append(_border("left", width=18, gap=8))
    _set(quote, 11, before=4, after=8, color=_GREY).font.italic = False
    quote.paragraph_format.left_indent = Pt(12)


def _add_styles(document: Document) -> None:
    def paragraph_style(name: str, *decoration: Any) -> Any:
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = document.styles["Normal"]
        style.element.get_or_add_pPr().extend(decoration)
        return style

    shading = element("shd", val="clear", color="auto", fill="F3F4F6")
    padding = _border("top", "left", "bottom", "right", width=4, gap=5, color="F3F4F6")
    code = _set(paragraph_style("Code", padding, shading), 9, before=6, after=10, font=_CODE_FONT)
    code.paragraph_format.left_indent = code.paragraph_format.right_indent = Pt(5)
    code.paragraph_format.line_spacing = 1
    _set(paragraph_style("Table Text"), 10, before=3, after=3)
    _set(paragraph_style("Rule", _border("bottom", width=6, gap=1)), 4, after=10)
    _set(paragraph_style("Space"), 4, after=4)
    _set(
        paragraph_style("Figure"), 11, before=6, after=4
    ).paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    inline_code = document.styles.add_style("Inline Code", WD_STYLE_TYPE.CHARACTER).font
    inline_code.name, inline_code.size = _CODE_FONT, Pt(10)
    link = document.styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER, builtin=True).font
    link.color.rgb, link.underline = _BLUE, True
    document.styles.element.append(
        element("style", _TABLE_STYLE, type="table", customStyle=1, styleId="ReportTable")
    )


def _border(*sides: str, width: int, gap: int, color: str = "C4CAD3") -> Any:
    line = f'w:val="single" w:sz="{width}" w:space="{gap}" w:color="{color}"'
    return element("pBdr", "".join(f"<w:{side} {line}/>" for side in sides))


def _set(
    style: Any,
    points: float,
    *,
    before: int = 0,
    after: int = 0,
    color: RGBColor | None = None,
    font: str = _TEXT_FONT,
) -> Any:
    fonts = style.element.get_or_add_rPr().get_or_add_rFonts()
    fonts.attrib.clear()  # The template names theme fonts, which would win over ours.
    fonts.set(qn("w:eastAsia"), _CHINESE_FONT)
    style.font.name, style.font.size = font, Pt(points)
    if color:
        style.font.color.rgb = color
    style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)
    return style
