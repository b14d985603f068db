import itertools
from dataclasses import dataclass

import duckdb
import pytest

from graph.environment import Environment
from graph.thread.files import ThreadFiles
from graph.tools.files.cache import erase_cached
from graph.tools.tables import table_tools
from graph.tools.tables.reading.file_reader import read_file
from graph.tools.tool import Tool
from tests.support.desk import recording_desk


@dataclass
class Thread:
    """The table tools at work in one thread."""

    files: ThreadFiles
    tools: dict[str, Tool]

    def __post_init__(self):
        self.desk = recording_desk(self.files)
        self.told, self.uploads = self.desk.told, self.desk.uploaded

    async def call(self, tool, **arguments):
        return await self.tools[tool].run(arguments, self.desk)

    async def sql(self, sql):
        return await self.call("run_sql", sql=sql)

    async def rows(self, sql):
        table = (await self.sql(sql)).split("\n\n")[0]
        return [line[2:-2].split(" | ") for line in table.splitlines()[2:]]

    async def brief(self):
        return await self.tools["run_sql"].brief(self.desk)

    async def neighbour(self):
        async with self.files.pool.connection() as conn:
            await conn.execute("INSERT INTO threads (id) VALUES ('T0001:C0002:1.2')")
        return Thread(ThreadFiles(self.files.pool, "T0001:C0002:1.2"), self.tools)


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    """Shared, so that the worker keeps its DuckDB from one test to the next."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def thread(files, cache_dir):
    yield Thread(files, {tool.name: tool for tool in table_tools(Environment(cache_dir))})
    erase_cached(cache_dir, files.thread_id)


@dataclass
class Read:
    columns: dict[str, str]
    rows: list[tuple]
    told: str
    hints: str
    part: str

    def column(self, index):
        return [row[index] for row in self.rows]


@pytest.fixture(scope="session")
def read_all(tmp_path_factory):
    """Read a file in this process. Gives its tables, or the sentence that says why there are none."""
    root, numbers = tmp_path_factory.mktemp("reading"), itertools.count()

    def read_all(content, name):
        folder = root / str(next(numbers))
        folder.mkdir()
        (folder / "content").write_bytes(content.encode() if isinstance(content, str) else content)
        manifest = read_file(folder / "content", name, root)
        return manifest.problem or [
            Read(
                table.columns,
                connection.execute("FROM read_parquet(?)", [str(folder / table.parquet)]).fetchall(),
                " ".join(manifest.warnings + table.remarks.warnings),
                " ".join(table.remarks.hints),
                table.part,
            )
            for table in manifest.tables
        ]

    with duckdb.connect() as connection:
        yield read_all


@pytest.fixture(scope="session")
def read(read_all):
    def read(content, name="table.csv"):
        tables = read_all(content, name)
        assert isinstance(tables, list), tables
        [table] = tables
        return table

    return read
