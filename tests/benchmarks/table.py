"""The figures, and how they are shown."""

from dataclasses import dataclass

from rich import box
from rich.table import Table

_PER_UNIT = {"ms": 1e-3, "s": 1, "KB": 1e3, "MB": 1e6, "x": 1, "": 1}


@dataclass(frozen=True)
class Figure:
    """Values are in seconds, bytes or counts; `unit` only says how to show them."""

    name: str
    unit: str
    ours: float
    baseline: float | None = None
    max_ratio: float | None = None
    at_most: float | None = None

    def cells(self):
        ratio = self.ours / self.baseline if self.baseline else None
        target = ""
        if self.max_ratio is not None:
            target = f"{self.max_ratio:g}x: {_verdict(self.ours <= self.max_ratio * self.baseline)}"
        elif self.at_most is not None:
            target = f"{self._shown(self.at_most)}: {_verdict(self.ours <= self.at_most)}"
        shown_ratio = "" if ratio is None else f"{ratio:.3g}x"
        return self.name, self._shown(self.ours), self._shown(self.baseline), shown_ratio, target

    def _shown(self, value):
        if value is None:
            return ""
        value /= _PER_UNIT[self.unit]
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{number}x" if self.unit == "x" else f"{number} {self.unit}".strip()


def _verdict(met):
    return "met" if met else "MISSED"


def as_table(figures):
    table = Table("Measure", "Ours", "Baseline", "Ratio", "Target", box=box.MARKDOWN)
    for figure in figures:
        table.add_row(*figure.cells())
    return table
