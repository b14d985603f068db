"""What an agent is told of a database's tables."""

from graph.text import shorten
from graph.tools.databases.database import Database

_MAX_TABLES = 500
_DETAIL_CHARACTERS = 8_000
_NAMES_CHARACTERS = 3_000
_TABLES = """
    SELECT class.oid::regclass::text,
           string_agg(
               quote_ident(attname) || ' ' || format_type(atttypid, atttypmod) || coalesce((
                   SELECT ' references ' || min(confrelid::regclass::text) FROM pg_catalog.pg_constraint
                   WHERE conrelid = class.oid AND contype = 'f' AND conkey = ARRAY[attnum]
               ), ''),
               ', ' ORDER BY attnum
           ),
           obj_description(class.oid, 'pg_class')
    FROM pg_catalog.pg_class AS class
    JOIN pg_catalog.pg_namespace AS namespace ON namespace.oid = relnamespace
    JOIN pg_catalog.pg_attribute ON attrelid = class.oid AND attnum > 0 AND NOT attisdropped
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
      AND nspname !~ '^(pg_|information_schema$)'
      AND has_schema_privilege(namespace.oid, 'USAGE') AND has_column_privilege(class.oid, attnum, 'SELECT')
    GROUP BY class.oid ORDER BY 1 LIMIT %s
"""


async def describe_tables(database: Database) -> str:
    """Those that the role may read: with their columns while there is room, then by name."""
    async with database.transaction() as conn:
        tables = await (await conn.execute(_TABLES, [_MAX_TABLES])).fetchall()
    lines, undescribed, room = [], [], _DETAIL_CHARACTERS
    for name, columns, comment in tables:
        line = f"{name}({columns})" + (f" -- {shorten(' '.join(comment.split()), 200)}" if comment else "")
        if len(line) <= room:
            lines.append(line)
            room -= len(line)
        else:
            undescribed.append(name)
    if undescribed:
        names = shorten(", ".join(undescribed), _NAMES_CHARACTERS)
        lines.append(f"More tables, described in information_schema.columns: {names}")
    return "\n".join(lines) or "Its role may read no tables."
