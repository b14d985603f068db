"""What the bot asks of workers. The imports are inside, so DuckDB is loaded only there."""

from pathlib import Path

from graph.tools.tables.job import Made, Query


def read(source: Path, name: str, cache_dir: Path) -> None:
    from graph.tools.tables.reading.file_reader import read_file

    read_file(source, name, cache_dir).save(source.parent)


def read_saved(source: Path, columns: dict[str, str], cache_dir: Path) -> None:
    from graph.tools.tables.profile import read_saved_result

    read_saved_result(source, columns, cache_dir).save(source.parent)


def select(query: Query) -> str:
    from graph.tools.tables.query import run_query

    return run_query(query)


def draw(query: Query, kind: str, title: str, target: Path) -> Made:
    from graph.tools.tables.chart import draw_chart

    return draw_chart(query, kind, title, target)


def export(sheets: dict[str, Query], formats: dict[str, str], target: Path, max_bytes: int) -> Made:
    from graph.tools.tables.export import export_csv, export_xlsx

    if target.suffix == ".xlsx":
        return export_xlsx(sheets, formats, target, max_bytes)
    [query] = sheets.values()
    return export_csv(query, target, max_bytes)
