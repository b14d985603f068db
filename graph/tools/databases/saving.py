"""Keep a query's rows as a CSV file of the thread, which SQL and Python can both read."""

import asyncio
import hashlib
from io import BufferedRandom
from pathlib import PurePosixPath

from graph.errors import InvalidArguments
from graph.thread.files import ThreadFiles
from graph.tools.databases.result_rows import Rows
from graph.tools.tables.names import snake_case


async def free_table_name(wanted: str, files: ThreadFiles) -> str:
    """An earlier result may be replaced, but never a file that somebody shared or made."""
    if not (table := snake_case(wanted.removesuffix(".csv"))):
        raise InvalidArguments({"save_as": "Give a name such as monthly_sales."})
    saved = await files.queries.saved()
    for file in await files.all():
        path = PurePosixPath(file.name)
        if snake_case(path.stem) == table and file.name not in saved and path.suffix != ".png":
            raise InvalidArguments({"save_as": f"The thread already has {file.name}. Choose another name."})
    return table


async def save_rows(table: str, rows: Rows, content: BufferedRandom, files: ThreadFiles) -> str:
    content.seek(0)
    digest = await asyncio.to_thread(hashlib.file_digest, content, "sha256")
    await files.queries.declare_saved(f"{table}.csv", digest.hexdigest(), rows.types())
    file = await files.add_stream(f"{table}.csv", content)
    return (
        f'Saved all {rows.count:,} rows as the table "{table}", for run_sql, make_chart and export_table.'
        f" Python can open {file.name}. People see it only if it is exported."
    )
