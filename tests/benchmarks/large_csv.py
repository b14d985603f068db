"""Time large CSV files through the real tools and a real Postgres, beside DuckDB's own load."""

import asyncio
import itertools
import os
import random
import statistics
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb
import psutil
from rich.console import Console

from bot.database.embedded import embedded_postgres
from bot.database.migrate import migrate
from bot.database.pool import open_pool
from graph.environment import Environment
from graph.thread.files import ThreadFiles
from graph.tools.tables import table_tools
from graph.tools.workers.isolation import stop_idle_workers
from tests.benchmarks.table import Figure, as_table
from tests.support.desk import recording_desk

SIZES_MB = (5, 15, 50)
REPEATS = 5
QUERY = "SELECT region, count(*), sum(quantity) FROM orders GROUP BY region ORDER BY region"
REGIONS = ("East", "North", "South", "West")


@dataclass(frozen=True)
class Orders:
    content: bytes
    answer: str
    """The last row of the result of `QUERY`, worked out while writing the file."""


@dataclass(frozen=True)
class Trial:
    first: float
    later: float
    memory: int


def orders(megabytes, has_total=False):
    chance, lines, size, quantities = random.Random(1), ["id,day,region,product,quantity,price,note\n"], 0, []
    total = 0
    while size < megabytes * 1e6:
        region, quantity = chance.choice(REGIONS), chance.randint(1, 99)
        lines.append(
            f"{len(lines)},2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02},{region},"
            f"item {chance.randint(1, 5_000)},{quantity},{chance.random() * 1_000:.2f},"
            f'"sample, note {chance.randint(1, 10**6)}"\n'
        )
        size, total = size + len(lines[-1]), total + quantity
        quantities += [quantity] * (region == "West")
    footer = f"Grand total,,,,{total},,\n" * has_total
    return Orders(("".join(lines) + footer).encode(), f"| West | {len(quantities)} | {sum(quantities)} |")


def own_load(path):
    with duckdb.connect() as connection:
        start = time.perf_counter()
        connection.execute("CREATE TABLE orders AS FROM read_csv(?)", [str(path)])
        return time.perf_counter() - start


def workers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] * ("isolated_worker" in " ".join(child.cmdline()))
    return found


class Bench:
    def __init__(self, pool, cache_dir):
        self._pool, self._numbers = pool, itertools.count()
        [self._run_sql, *_] = table_tools(Environment(cache_dir))

    async def thread_with(self, file):
        """A function that asks `QUERY` in a new thread, checks the answer, and gives the time taken."""
        files = ThreadFiles(self._pool, f"T1:C1:{next(self._numbers)}")
        async with self._pool.connection() as conn:
            await conn.execute("INSERT INTO threads (id) VALUES (%s)", [files.thread_id])
        await files.add("orders.csv", file.content)

        async def ask():
            start = time.perf_counter()
            result = await self._run_sql.run({"sql": QUERY}, recording_desk(files))
            assert file.answer in result, result
            return time.perf_counter() - start

        return ask

    async def trial(self, file, *, warm=True):
        """With a new worker, so that its peak memory is this file's."""
        stop_idle_workers()
        if warm:
            await (await self.thread_with(orders(0.001)))()
        ask, watched, memory = await self.thread_with(file), workers(), 0
        first = asyncio.create_task(ask())
        while not (await asyncio.wait([first], timeout=0.02))[0]:
            with suppress(psutil.Error):
                memory = max([memory, *(worker.memory_info().rss for worker in watched)])
        return Trial(first.result(), max([await ask() for _ in range(5)]), memory)

    async def neighbour(self, large):
        """Another thread's query times: alone, and while the large file is read."""
        small = orders(0.001)
        ask, other = await self.thread_with(small), await self.thread_with(small)
        await asyncio.gather(ask(), other())
        alone, meanwhile = [await ask() for _ in range(50)], []
        for _ in range(REPEATS):
            reading = asyncio.create_task((await self.thread_with(large))())
            while not (await asyncio.wait([reading], timeout=0.05))[0]:
                meanwhile.append(await ask())
            reading.result()
        return alone, meanwhile


async def measure(bench, folder):
    figures, by_size = [], {}
    for size in SIZES_MB:
        file = orders(size)
        (folder / "orders.csv").write_bytes(file.content)
        pairs = [(await bench.trial(file), own_load(folder / "orders.csv")) for _ in range(REPEATS)]
        first = statistics.median(trial.first for trial, _ in pairs)
        memory = statistics.median(trial.memory for trial, _ in pairs)
        baseline = statistics.median(seconds for _, seconds in pairs)
        by_size[size] = first, memory
        figures += [
            Figure(
                f"{size} MB: first query", "s", first, baseline, max_ratio=3 if size == SIZES_MB[-1] else None
            ),
            Figure(f"{size} MB: slowest later query", "ms", max(t.later for t, _ in pairs), at_most=0.5),
            Figure(f"{size} MB: worker's peak memory", "MB", memory),
        ]
    least, most = SIZES_MB[0], SIZES_MB[-1]
    for name, small, large in zip(("Time", "Memory"), by_size[least], by_size[most], strict=True):
        figures.append(Figure(f"{name}, {most} MB over {least} MB", "x", large / small, at_most=most / least))
    cold = statistics.median([(await bench.trial(file, warm=False)).first for _ in range(3)])
    with_total = orders(most, has_total=True)
    untidy = [await bench.trial(with_total) for _ in range(REPEATS)]
    with_total_seconds = statistics.median(trial.first for trial in untidy)
    alone, meanwhile = await bench.neighbour(file)
    return [
        *figures,
        Figure(f"{most} MB: first query, starting a worker too", "s", cold, baseline),
        Figure(
            f"{most} MB with a totals row: first query, over the tidy file's",
            "s",
            with_total_seconds,
            first,
            max_ratio=3,
        ),
        Figure(f"{most} MB with a totals row: peak memory", "MB", max(trial.memory for trial in untidy)),
        Figure("Another thread's query, alone: median", "ms", statistics.median(alone)),
        Figure("Another thread's query, meanwhile: median", "ms", statistics.median(meanwhile)),
        Figure("Another thread's query, meanwhile: slowest", "ms", max(meanwhile), at_most=0.5),
    ]


async def run():
    with tempfile.TemporaryDirectory(prefix="threadtower-bench-") as folder:
        async with embedded_postgres(Path(folder), durable=True) as url:
            await migrate(url)
            async with open_pool(url, size=8) as pool:
                return await measure(Bench(pool, Path(folder) / "cache"), Path(folder))


def main():
    figures = asyncio.run(run())
    print(f"Large CSV files on {os.cpu_count()} cores. The baseline is DuckDB's own load.")
    Console(width=140).print(as_table(figures))


if __name__ == "__main__":
    main()
