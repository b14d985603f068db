"""The figures, and how they are shown."""

from dataclasses import KW_ONLY, dataclass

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
    """The stock libraries, or whatever else the measure names."""
    peer: float | None = None
    lean_peer: float | None = None
    _: KW_ONLY
    max_peer_ratio: float | None = None
    max_ratio: float | None = None
    at_most: float | None = None

    def cells(self):
        targets = [
            f"{ratio:g}x {name}: {_verdict(self.ours <= ratio * other)}"
            for name, other, ratio in [
                ("Agno", self.peer, self.max_peer_ratio),
                ("baseline", self.baseline, self.max_ratio),
            ]
            if ratio is not None
        ]
        if self.at_most is not None:
            targets.append(f"{self._shown(self.at_most)}: {_verdict(self.ours <= self.at_most)}")
        others = [
            f"{self._shown(other)} ({self.ours / other:.2f}x)" if other else self._shown(other)
            for other in (self.peer, self.lean_peer, self.baseline)
        ]
        return self.name, self._shown(self.ours), *others, "; ".join(targets)

    def _shown(self, value):
        if value is None:
            return ""
        value /= _PER_UNIT[self.unit]
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{number}x" if self.unit == "x" else f"{number} {self.unit}".strip()


def _verdict(met):
    return "met" if met else "MISSED"


def as_table(figures):
    table = Table("Measure", "Ours", "Agno", "Lean Agno", "Baseline", "Target", box=box.MARKDOWN)
    table.caption = "In brackets: ours divided by theirs."
    for figure in figures:
        table.add_row(*figure.cells())
    return table
