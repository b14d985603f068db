"""What Word and PowerPoint embed in the same way: equations, charts, diagrams and pictures."""

from datetime import date, timedelta

from graph.tools.documents.document import EMBEDDED, PICTURE, markdown_table
from graph.tools.documents.office_xml import Element, Package, attribute, tag, value

OBJECTS = ("oMath", "chart", "relIds", "pic", "imagedata", "OLEObject", "oleObj", "altChunk")
"""The elements that `read_object` takes."""
_FORMULAS = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "sPre": "_{sub}^{sup} {e}",
    "limLow": "{e}_{lim} ",
    "limUpp": "{e}^{lim} ",
    "func": "{fName} {e}",
}


def read_object(element: Element, package: Package, part: str) -> str:
    match tag(element):
        case "oMath":
            return _formula(element)
        case "chart":
            return _chart(package.load_target(part, attribute(element, "id")))
        case "relIds":
            points = package.load_target(part, attribute(element, "dm")).iterfind(".//{*}p")
            return f"[Diagram: {'; '.join(filter(None, map(plain_text, points)))}]"
        case "pic" | "imagedata":
            return PICTURE
        case _:
            return EMBEDDED


def plain_text(element: Element) -> str:
    return "".join(found.text or "" for found in element.iter() if tag(found) in ("t", "v", "text"))


def _formula(element: Element) -> str:
    """On one line, as people type mathematics."""
    kind = tag(element)
    if kind == "t":
        return element.text or ""
    children = [child for child in element if not tag(child).endswith("Pr") and tag(child) != "del"]
    parts = [_formula(child) for child in children]
    named = dict.fromkeys(("e", "num", "den", "sub", "sup", "lim", "deg", "fName"), "") | {
        tag(child): f"({part})" if len(part) > 1 and not part.isdigit() and tag(child) != "fName" else part
        for child, part in zip(children, parts, strict=True)
    }
    match kind:
        case _ if kind in _FORMULAS:
            return _FORMULAS[kind].format(**named)
        case "rad":
            return f"{named['e']}^(1/{named['deg']})" if named["deg"] else f"√{named['e']}"
        case "nary":
            limits = "".join(mark + named[key] for mark, key in (("_", "sub"), ("^", "sup")) if named[key])
            return f"{value(element, 'naryPr', 'chr') or '∫'}{limits} {named['e']}"
        case "d":
            opening, closing = value(element, "dPr", "begChr"), value(element, "dPr", "endChr")
            return f"{opening or '('}{(value(element, 'dPr', 'sepChr') or '|').join(parts)}{closing or ')'}"
        case "acc" | "bar":
            return named["e"] + (value(element, "accPr", "chr") or ("\u0302" if kind == "acc" else "\u0305"))
        case "m" | "eqArr":
            return f"[{'; '.join(parts)}]"
        case "mr":
            return ", ".join(parts)
    text = ""
    for child, part in zip(children, parts, strict=True):
        # One and a half is not 11/2, and nothing may run on from a denominator or an exponent.
        is_compound = tag(child) in _FORMULAS and len(children) > 1
        text += f"({part})" if is_compound and tag(child) == "f" else f"{part} " if is_compound else part
    return text.strip() if kind != "r" else text


def _chart(chart: Element) -> str:
    """The values that the chart was last drawn with."""

    def points(series: Element, *holders: str) -> dict[str, str]:
        found = (point for holder in holders for point in series.iterfind(f"{{*}}{holder}//{{*}}pt"))
        texts: dict[str, str] = {}
        for point in found:  # Categories may have several levels.
            place = attribute(point, "idx")
            texts[place] = f"{texts.get(place, '')} {plain_text(point)}".strip()
        return texts

    rows = [["Series", "Category", "Value"]]
    for series in chart.iterfind(".//{*}ser"):
        title, categories = "".join(map(plain_text, series.iterfind("{*}tx"))), points(series, "cat", "xVal")
        if "yy" in series.findtext("{*}cat//{*}formatCode", ""):
            categories = {place: _day(serial) for place, serial in categories.items()}
        values = points(series, "val", "yVal")
        rows += [[title, categories.get(place, ""), number] for place, number in values.items()]
    if len(rows) == 1:
        return PICTURE
    titles = "; ".join(filter(None, map(plain_text, chart.iterfind(".//{*}title"))))
    return f"\n[Chart{f': {titles}' if titles else ''}]\n{markdown_table(rows)}\n"


def _day(serial: str) -> str:
    try:
        return str(date(1899, 12, 30) + timedelta(float(serial)))
    except (ValueError, OverflowError):
        return serial
