"""Write the text of one Markdown paragraph into a Word paragraph."""

import io
import re
from dataclasses import dataclass, replace

from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import qn
from docx.shared import Emu, Mm
from docx.text.paragraph import Paragraph
from markdown_it.tree import SyntaxTreeNode

from graph.errors import ToolError
from graph.tools.documents.docx_styles import element
from graph.tools.documents.markdown_parser import picture_name

_TALLEST_PICTURE = Mm(190)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SAFE_LINK = re.compile(r"(?i)https?://|mailto:")
_BARE_ADDRESS = re.compile(r"(https?://[!#-;=?-~]*[A-Za-z0-9/=#_-])")
# CommonMark does not end bold between punctuation and a letter, but Chinese has no space to put there.
_CHINESE_BOLD = re.compile(
    r"\*\*(?=[^*]*[\u2018-\u201d\u3000-\u9fff\uff00-\uffef])([^*\s](?:[^*]*[^*\s])?)\*\*"
)


@dataclass(frozen=True)
class Pen:
    """Writes into a paragraph, in one manner."""

    paragraph: Paragraph
    pictures: dict[str, bytes]
    width: int
    bold: bool = False
    italic: bool = False
    struck: bool = False
    is_code: bool = False
    link: str | None = None

    def write(self, parent: SyntaxTreeNode) -> None:
        for node in parent.children:
            match node.type:
                case "strong":
                    replace(self, bold=True).write(node)
                case "em":
                    replace(self, italic=True).write(node)
                case "s":
                    replace(self, struck=True).write(node)
                case "link":
                    replace(self, link=str(node.attrs["href"])).write(node)
                case "inline":
                    self.write(node)
                case "code_inline":
                    replace(self, is_code=True).put(node.content)
                case "softbreak" | "hardbreak":  # Models break a line only where they mean to.
                    self.put("\n")
                case "image":
                    self._picture(node)
                case _:
                    self._prose(node.content)

    def put(self, text: str) -> None:
        if not text:
            return
        run = self.paragraph.add_run(_NOT_IN_XML.sub("", text))
        if self.is_code:
            run._r.style = "InlineCode"  # By id, because python-docx is slow to find a style by name.
        if self.bold or self.italic or self.struck:
            run.bold, run.italic, run.font.strike = (
                self.bold or None,
                self.italic or None,
                self.struck or None,
            )
        if self.link and _SAFE_LINK.match(self.link):
            run._r.style = "Hyperlink"
            relation = self.paragraph.part.relate_to(self.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
            anchor = element("hyperlink")
            anchor.set(qn("r:id"), relation)
            anchor.append(run._r)
            self.paragraph._p.append(anchor)

    def _prose(self, text: str) -> None:
        # Splitting by a pattern with one group leaves what it matched at the odd places.
        for place, span in enumerate(_CHINESE_BOLD.split(re.sub(r"<br\s*/?>", "\n", text))):
            pen = replace(self, bold=True) if place % 2 else self
            for index, part in enumerate(_BARE_ADDRESS.split(span)):
                (replace(pen, link=part) if index % 2 and not pen.link else pen).put(part)

    def _picture(self, node: SyntaxTreeNode) -> None:
        name = picture_name(node)
        if name is None:
            replace(self, link=str(node.attrs["src"])).put(node.content or "picture")
            return
        try:
            shape = self.paragraph.add_run().add_picture(io.BytesIO(self.pictures[name]))
            scale = min(1, self.width / shape.width, _TALLEST_PICTURE / shape.height)
        except Exception:  # python-docx has a different exception for each way that a picture is broken.
            raise ToolError(f"{name} is not a picture that Word can show. Use PNG, JPEG or GIF.") from None
        shape.width, shape.height = Emu(int(shape.width * scale)), Emu(int(shape.height * scale))
        shape._inline.attrib.update({"distL": "0", "distR": "0"})  # LibreOffice's default is a margin.
        shape._inline.docPr.set("descr", _NOT_IN_XML.sub("", node.content or name))
