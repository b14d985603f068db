"""An evaluation's outcomes, as plain text."""

from collections import Counter

from graph.evaluation.trial import Outcome
from graph.text import shorten, storable

_MISSES_SHOWN = 20


def accuracy(outcomes: list[Outcome]) -> float:
    return sum(outcome.is_correct for outcome in outcomes) / len(outcomes)


def report(outcomes: list[Outcome]) -> str:
    counts = Counter((_label(outcome.case.route), _taken(outcome)) for outcome in outcomes)
    totals = Counter(_label(outcome.case.route) for outcome in outcomes)
    expected = sorted(totals)
    taken = [*expected, *sorted({route for _, route in counts} - set(expected))]
    by_route = [[route, _share(counts[route, route], totals[route])] for route in expected]
    confusion = [[route, *(str(counts[route, other]) for other in taken)] for route in expected]
    read, written = sum(o.input_tokens for o in outcomes), sum(o.output_tokens for o in outcomes)
    sections = [
        _table([["Route", "Correct"], *by_route]),
        _table([["Expected \\ taken", *taken], *confusion]),
        _misses([outcome for outcome in outcomes if not outcome.is_correct]),
        f"Tokens: {read:,} in, {written:,} out, {(read + written) // len(outcomes):,} a case\n"
        f"Accuracy: {_share(sum(outcome.is_correct for outcome in outcomes), len(outcomes))}",
    ]
    return "\n\n".join(filter(None, sections))


def _misses(missed: list[Outcome]) -> str:
    lines = [
        f"  {shorten(' '.join(storable(outcome.case.request).split()), 60)}"
        f" [{_label(outcome.case.route)}, but {outcome.failure or _taken(outcome)}]"
        for outcome in missed[:_MISSES_SHOWN]
    ]
    if len(missed) > _MISSES_SHOWN:
        lines.append(f"  and {len(missed) - _MISSES_SHOWN} more")
    return "\n".join(["Missed:", *lines]) if lines else ""


def _label(route: tuple[str, ...]) -> str:
    return " > ".join(route) or "(direct)"


def _taken(outcome: Outcome) -> str:
    return "(failed)" if outcome.failure else _label(outcome.route)


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})"


def _table(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
