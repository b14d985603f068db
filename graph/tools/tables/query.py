"""Run one query over a thread's tables. This runs in a worker."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import pairwise

import duckdb

from graph.errors import ToolError
from graph.text.result_table import MAX_CELL_CHARACTERS, MAX_ROWS, result_table
from graph.tools.tables.engine import QuerySession, open_session
from graph.tools.tables.job import Query
from graph.tools.tables.names import identifier, literal

NUMBER_TYPES = frozenset(
    {"double", "float", "decimal"}
    | {sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")}
)
TIME_TYPES = frozenset({"date", "timestamp", "timestamp with time zone", "timestamp_ms", "timestamp_ns"})

_QUERY_OPENINGS = {"select", "with", "from", "values", "table", "(", "pivot", "unpivot"}
_QUERY_OPENINGS |= {"describe", "show", "summarize"}
# Other table functions read files, run SQL given as text, or change the shared instance.
_HARMLESS_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "repeat", "repeat_row", "summary"}
_HARMLESS_TABLE_FUNCTIONS |= {"json_each", "json_tree", "histogram", "histogram_values", "pg_timezone_names"}
_HARMLESS_TABLE_FUNCTIONS |= {"pragma_table_info", "duckdb_columns", "duckdb_functions", "duckdb_views"}
_TOKEN = re.compile(rb'"(?:[^"]|"")*"|[\w\x80-\xff]+|.', re.DOTALL)
_refused_functions: set[str] = set()


def run_query(query: Query) -> str:
    with open_query(query) as relation:
        return result_table(relation.columns, first_rows(relation, MAX_ROWS + 1))


@contextmanager
def open_query(query: Query) -> Iterator[duckdb.DuckDBPyRelation]:
    with open_session(query.cache_dir) as session:
        try:
            sql = _checked(query.sql, session)
            for number, name in enumerate(query.mentioned or query.tables):
                path = session.scratch.admit(query.tables[name], f"{number}.parquet")
                session.connection.execute(f"CREATE TEMP VIEW {identifier(name)} AS FROM {parquet(path)}")
            # A WITH clause may hold a COPY or a DELETE, but not inside a subquery.
            yield session.connection.sql(f"FROM ({sql}\n)")
        except duckdb.PermissionException:
            raise ToolError("Queries cannot reach files or the network. Use the thread's tables.") from None
        except duckdb.OutOfMemoryException:
            raise ToolError("The query ran out of memory. Filter or aggregate sooner.") from None
        except duckdb.Error as error:
            raise ToolError(session.explain(error)) from None


def parquet(path: object) -> str:
    return f"read_parquet({literal(path)}, hive_partitioning = false)"


def csv_file(path: object, columns: dict[str, str], delimiter: str, more: str) -> str:
    """The rows under the first, as columns of these names and types. DuckDB guesses nothing."""
    types = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    return (
        f"read_csv({literal(path)}, auto_detect = false, header = true, columns = {{{types}}},"
        f" delim = {literal(delimiter)}, quote = '\"', escape = '\"', hive_partitioning = false, {more})"
    )


def first_rows(relation: duckdb.DuckDBPyRelation, count: int) -> list[tuple[object, ...]]:
    """Rows to show. DuckDB writes the text, because Python has no such value as one month."""
    columns = [
        f"#{position}" if kind.id == "double" else f"left(#{position}::VARCHAR, {MAX_CELL_CHARACTERS + 1})"
        for position, kind in enumerate(relation.types, 1)
    ]
    return relation.limit(count).project(", ".join(columns)).fetchall()


def as_text_except(relation: duckdb.DuckDBPyRelation, kept: Collection[str]) -> duckdb.DuckDBPyRelation:
    columns = [
        f"#{position}{'' if kind.id in kept else '::VARCHAR'} AS {identifier(name)}"
        for position, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
    ]
    return relation.project(", ".join(columns))


def _checked(sql: str, session: QuerySession) -> str:
    """The one query in `sql`, without its semicolon."""
    if len(session.connection.extract_statements(sql)) != 1:
        raise ToolError("Send exactly one query at a time.")
    encoded = sql.encode()
    tokens = [
        (start, match[0].decode().strip('"').lower() if kind != duckdb.token_type.string_const else "'")
        for start, kind in duckdb.tokenize(sql)
        if kind != duckdb.token_type.comment and (match := _TOKEN.match(encoded, start))
    ]
    words = [word for _, word in tokens]
    if words[0] not in _QUERY_OPENINGS:
        raise ToolError("Only queries are allowed, such as SELECT. The thread's tables cannot be changed.")
    if not _refused_functions:
        listed = "SELECT function_name FROM duckdb_functions() WHERE function_type LIKE 'table%'"
        names = {name for (name,) in session.connection.execute(listed).fetchall()}
        _refused_functions.update(names - _HARMLESS_TABLE_FUNCTIONS, {"current_setting"})
    for word, following in pairwise(words):
        if following == "(" and word in _refused_functions:
            raise ToolError(f"{word}() is not allowed. Queries can read only the thread's tables, by name.")
    while tokens[-1][1] == ";" and encoded[tokens[-1][0]] == ord(";"):
        encoded = encoded[: tokens.pop()[0]]
    return encoded.decode()
