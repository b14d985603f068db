"""Small PDF and DOCX files, spelled out so that they can hold exactly one oddity."""

import io
import zipfile

SCAN = "<scan>"
"""At the start of a page's text, puts a picture over the whole page."""

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q "
_FONTS = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"


def text_at(x, y, text, size=12):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET"


def pdf(pages, *, annotations=(), locked=False):
    """A page is a line of text or a list of drawing commands. Every page gets the `annotations`."""
    first = 3 + 2 * len(pages)
    listed = " ".join(f"{first + index} 0 R" for index in range(len(annotations)))
    form = f"/AcroForm << /Fields [{listed}] /DR {_FONTS} >>" * any("/Widget" in each for each in annotations)
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
    ]
    for page in pages:
        if isinstance(page, str):
            page = [_PICTURE * page.startswith(SCAN), text_at(50, 700, page.removeprefix(SCAN))]
        stream = " ".join(page)
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Resources {_FONTS} /Annots [{listed}]"
            f" /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    objects += [f"<< /F 4 {annotation} >>" for annotation in annotations]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>" * locked
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {lock} >>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + trailer).encode()


def relations(targets):
    listed = (
        f'<Relationship Id="{key}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for key, kind, to in targets
    )
    return f"<Relationships>{''.join(listed)}</Relationships>"


def word(body, **parts):
    """`parts` are the inner XML of further parts, such as `footnotes`. The link `web` is predefined."""

    def part(root, inner):
        return f'<w:{root} xmlns:w="{_WORD}" xmlns:r="{RELATIONS}" xmlns:mc="urn:mc">{inner}</w:{root}>'

    targets = [("web", "hyperlink", "https://example.com/"), *((kind, kind, f"{kind}.xml") for kind in parts)]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("_rels/.rels", relations([("main", "officeDocument", "word/document.xml")]))
        archive.writestr("word/document.xml", part("document", f"<w:body>{body}</w:body>"))
        archive.writestr("word/_rels/document.xml.rels", relations(targets))
        for kind, inner in parts.items():
            archive.writestr(f"word/{kind}.xml", part(kind, inner))
    return packed.getvalue()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()
