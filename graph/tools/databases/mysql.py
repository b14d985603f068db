"""A MySQL or MariaDB server, read-only. This module needs the `mysql` extra."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql
from pymysql.constants import CR, ER, FIELD_TYPE
from pymysql.converters import conversions
from pymysql.cursors import SSCursor

from graph.errors import InvalidArguments, ToolError
from graph.text import shorten
from graph.text.secrets import redact
from graph.tools.databases.database import CONNECT_SECONDS, STATEMENT_SECONDS, Database
from graph.tools.databases.result_rows import Rows

_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key", "unix_socket")
# The server runs what is in these comments, and a hint can lift the time limit.
_ACTIVE_COMMENT = re.compile(r"/\*(M?!|\+)", re.IGNORECASE)
_POWERFUL = re.compile(r"GRANT .*\b(ALL PRIVILEGES|SUPER|FILE|SYSTEM_VARIABLES_ADMIN)\b.* ON \*\.\* ")
_TIMED_OUT = (3024, 1969)  # In MySQL, and in MariaDB.
_COLUMNS = """
    SELECT table_name, column_name, column_type, column_comment,
           data_type IN ('char', 'varchar', 'text', 'enum', 'tinyint', 'smallint', 'int')
    FROM information_schema.columns WHERE table_schema = database() ORDER BY table_name, ordinal_position
"""
_KEYS_AND_COMMENTS = """
    SELECT table_name, NULL, NULL, table_comment, 0 FROM information_schema.tables
    WHERE table_schema = database() AND table_type <> 'VIEW'
    UNION ALL
    SELECT table_name, NULL, concat(
        CASE WHEN constraint_name = 'PRIMARY' THEN 'PRIMARY KEY'
             WHEN referenced_table_name IS NULL THEN 'UNIQUE' ELSE 'FOREIGN KEY' END,
        ' (', group_concat(column_name ORDER BY ordinal_position), ')',
        coalesce(concat(' REFERENCES ', referenced_table_name,
                        '(', group_concat(referenced_column_name ORDER BY ordinal_position), ')'), '')
    ), NULL, 0
    FROM information_schema.key_column_usage WHERE table_schema = database()
    GROUP BY table_name, constraint_name, referenced_table_name
"""


class Mysql(Database):
    product, dialect, text_type = "MySQL", "mysql", "CHAR"

    async def select(self, sql: str, rows: Rows, seconds: float = STATEMENT_SECONDS) -> None:
        if _ACTIVE_COMMENT.search(sql):
            raise InvalidArguments({"sql": "Leave out optimizer hints and /*! comments."})
        async with self._slots.slot():
            await asyncio.to_thread(self._select, sql, rows, seconds)

    async def catalog(self) -> Sequence[Sequence[Any]]:
        async with self._slots.slot():
            return await asyncio.to_thread(self._catalog)

    def _select(self, sql: str, rows: Rows, seconds: float) -> None:
        with self._cursor(seconds) as cursor:
            cursor.execute(f"SET sql_select_limit = {rows.most_rows}")
            cursor.execute(sql)
            rows.start([column[0] for column in cursor.description])
            all(map(rows.add, cursor))

    def _catalog(self) -> list[Sequence[Any]]:
        found: list[Sequence[Any]] = []
        with self._cursor(STATEMENT_SECONDS) as cursor:
            for sql in (_COLUMNS, _KEYS_AND_COMMENTS):
                cursor.execute(sql)
                found += [
                    (_quoted(table), column and _quoted(column), *rest) for table, column, *rest in cursor
                ]
        return found

    @contextmanager
    def _cursor(self, seconds: float) -> Iterator[SSCursor]:
        """Rows arrive one at a time, so no result can fill the bot's memory."""
        conn = self._connect(seconds)
        try:
            with conn, conn.cursor(SSCursor) as cursor:
                cursor.execute("SHOW GRANTS")
                if any(_POWERFUL.match(grant) for (grant,) in cursor.fetchall()):
                    raise self.too_powerful()
                if "MariaDB" in conn.get_server_info():
                    cursor.execute(f"SET max_statement_time = {seconds}")
                else:
                    cursor.execute(f"SET max_execution_time = {seconds * 1000:.0f}")
                cursor.execute("START TRANSACTION READ ONLY")
                yield cursor
        except pymysql.Error as error:
            code, reason = error.args[0], shorten(redact(str(error.args[-1])), 1_000)
            if code in _TIMED_OUT:
                raise self.too_slow(seconds) from None
            if code in (CR.CR_SERVER_LOST, CR.CR_SERVER_GONE_ERROR):
                raise ToolError(f"The database {self.name} failed: {reason}") from None
            raise InvalidArguments({"sql": reason}) from None

    def _connect(self, seconds: float) -> "pymysql.Connection[Any]":
        url = urlsplit(self.url)
        options: dict[str, Any] = dict(parse_qsl(url.query))
        if not set(options) <= set(_OPTIONS):
            raise ToolError(f"The URL of the database {self.name} may have only {', '.join(_OPTIONS)}.")
        if "ssl_ca" in options:
            options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
        try:
            return pymysql.connect(
                host=url.hostname,
                port=url.port or 3306,
                user=unquote(url.username or ""),
                password=unquote(url.password or "").encode(),
                database=unquote(url.path[1:]),
                connect_timeout=CONNECT_SECONDS,
                read_timeout=round(seconds) + 10,
                # Python would write -01:00 as "-1 day, 23:00".
                conv=conversions | {FIELD_TYPE.TIME: str},
                **options,
            )
        except (pymysql.Error, OSError, ValueError) as error:
            # The driver's own words name the server's address, which is not for the thread.
            is_refused = error.args[0] in (ER.ACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR, ER.BAD_DB_ERROR)
            reason = "the user, password or name was refused" if is_refused else "no connection could be made"
            raise ToolError(f"The database {self.name} cannot be reached: {reason}.") from None


def _quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"
