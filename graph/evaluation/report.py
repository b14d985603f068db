"""An evaluation's outcomes, as plain text."""

from collections import Counter

from graph.evaluation.trial import Outcome
from graph.text import shorten, storable
from graph.text.text_table import in_columns

_MISSES_SHOWN = 20


def accuracy(outcomes: list[Outcome]) -> float:
    return sum(outcome.is_correct for outcome in outcomes) / len(outcomes)


def report(outcomes: list[Outcome]) -> str:
    read, written = sum(o.input_tokens for o in outcomes), sum(o.output_tokens for o in outcomes)
    totals = [f"Tokens: {read:,} in, {written:,} out, {(read + written) // len(outcomes):,} a case"]
    if judged := [outcome for outcome in outcomes if outcome.case.expected]:
        totals.append(f"Answers: {_share(sum(not outcome.lacks for outcome in judged), len(judged))}")
    totals.append(f"Accuracy: {_share(sum(outcome.is_correct for outcome in outcomes), len(outcomes))}")
    sections = [
        *_routes([outcome for outcome in outcomes if outcome.case.route is not None]),
        _misses([outcome for outcome in outcomes if not outcome.is_correct]),
        "\n".join(totals),
    ]
    return "\n\n".join(filter(None, sections))


def _routes(outcomes: list[Outcome]) -> list[str]:
    counts = Counter((_label(outcome.case.route), _taken(outcome)) for outcome in outcomes)
    totals = Counter(_label(outcome.case.route) for outcome in outcomes)
    expected = sorted(totals)
    taken = [*expected, *sorted({route for _, route in counts} - set(expected))]
    by_route = [[route, _share(counts[route, route], totals[route])] for route in expected]
    confusion = [[route, *(str(counts[route, other]) for other in taken)] for route in expected]
    tables = [[["Route", "Correct"], *by_route], [["Expected \\ taken", *taken], *confusion]]
    return [in_columns(table) for table in tables if outcomes]


def _misses(missed: list[Outcome]) -> str:
    lines = [f"  {_gist(outcome.case.request, 60)} [{_why(outcome)}]" for outcome in missed[:_MISSES_SHOWN]]
    if len(missed) > _MISSES_SHOWN:
        lines.append(f"  and {len(missed) - _MISSES_SHOWN} more")
    return "\n".join(["Missed:", *lines]) if lines else ""


def _why(outcome: Outcome) -> str:
    if outcome.case.route is not None and not outcome.has_right_route:
        return f"{_label(outcome.case.route)}, but {outcome.failure or _taken(outcome)}"
    return (
        f"{_gist(' and '.join(outcome.lacks), 80)}, but {outcome.failure or repr(_gist(outcome.answer, 200))}"
    )


def _gist(text: str, length: int) -> str:
    return shorten(" ".join(storable(text).split()), length)


def _label(route: tuple[str, ...] | None) -> str:
    return " > ".join(route or ()) or "(direct)"


def _taken(outcome: Outcome) -> str:
    return "(failed)" if outcome.failure else _label(outcome.route)


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})"
