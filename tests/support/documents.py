"""Small PDF and DOCX files, spelled out so that they can hold exactly one oddity."""

import io
import zipfile

SCAN = "<scan>"
"""At the start of a page's text, puts a picture over the whole page."""

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q "
_FONTS = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"


def pdf(pages, *, typed=None, locked=False):
    field = f"<< /Subtype /Widget /FT /Tx /T (a) /V ({typed}) /F 4 /Rect [50 600 300 630] /DA (/F 12 Tf) >>"
    form, annotations = (
        (f"/AcroForm << /Fields [3 0 R] /DR {_FONTS} >>", "/Annots [3 0 R]") if typed else ("", "")
    )
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        field,
    ]
    for text in pages:
        stream = _PICTURE * text.startswith(SCAN) + f"BT /F 12 Tf 50 700 Td ({text.removeprefix(SCAN)}) Tj ET"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Resources {_FONTS} {annotations}"
            f" /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>" * locked
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {lock} >>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + trailer).encode()


def word(body, **parts):
    """`parts` are the inner XML of further parts, such as `footnotes`. The link `web` is predefined."""

    def part(root, inner):
        return f'<w:{root} xmlns:w="{_WORD}" xmlns:r="{_RELATIONS}" xmlns:mc="urn:mc">{inner}</w:{root}>'

    def relations(targets):
        listed = (
            f'<Relationship Id="{key}" Type="{_RELATIONS}/{kind}" Target="{to}"/>'
            for key, kind, to in targets
        )
        return f"<Relationships>{''.join(listed)}</Relationships>"

    targets = [("web", "hyperlink", "https://example.com/"), *((kind, kind, f"{kind}.xml") for kind in parts)]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("_rels/.rels", relations([("main", "officeDocument", "word/document.xml")]))
        archive.writestr("word/document.xml", part("document", f"<w:body>{body}</w:body>"))
        archive.writestr("word/_rels/document.xml.rels", relations(targets))
        for kind, inner in parts.items():
            archive.writestr(f"word/{kind}.xml", part(kind, inner))
    return packed.getvalue()
