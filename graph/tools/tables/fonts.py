"""Find an installed font that can draw Chinese, Japanese and Korean labels."""

import re
from pathlib import Path

NEEDS_CJK_FONT = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]")
# The start of a font's file name, and its family. The best come first.
_FAMILIES = {
    "notosanscjk": "Noto Sans CJK SC",
    "notosanssc": "Noto Sans SC",
    "sourcehansans": "Source Han Sans SC",
    "wqy-microhei": "WenQuanYi Micro Hei",
    "wqy-zenhei": "WenQuanYi Zen Hei",
    "hiragino sans gb": "Hiragino Sans GB",
    "pingfang": "PingFang SC",
    "stheiti": "Heiti SC",
    "arial unicode": "Arial Unicode MS",
    "droidsansfallback": "Droid Sans Fallback",
}
FONT_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "~/.local/share/fonts",
    "~/.fonts",
    "~/Library/Fonts",
)


def find_cjk_font(folders: tuple[str, ...]) -> tuple[str, Path] | None:
    """The family and its file."""
    files = [file for folder in folders for file in Path(folder).expanduser().rglob("*.[ot]t[cf]")]
    for start, family in _FAMILIES.items():
        for file in files:
            if file.name.lower().startswith(start):
                return family, file
    return None
