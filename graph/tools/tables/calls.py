"""What the bot asks of workers. The imports are inside, so DuckDB is loaded only there."""

from pathlib import Path

from graph.tools.tables.job import Made, Query


def read(source: Path, name: str, cache_dir: Path) -> None:
    from graph.tools.tables.reading.files import read_file

    read_file(source, name, cache_dir).save(source.parent)


def select(query: Query) -> str:
    from graph.tools.tables.query import run_query

    return run_query(query)


def draw(query: Query, kind: str, title: str) -> Made:
    from graph.tools.tables.chart import draw_chart

    return draw_chart(query, kind, title)


def export(query: Query, suffix: str, max_bytes: int) -> Made:
    from graph.tools.tables.export import export_csv, export_xlsx

    return (export_xlsx if suffix == ".xlsx" else export_csv)(query, max_bytes)
