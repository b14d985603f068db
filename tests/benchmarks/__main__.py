"""Measure Threadtower beside Agno and a bot made of the stock libraries, and print the figures as a table."""

import argparse
import asyncio
import dataclasses
import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

from rich.console import Console

from bot.database.embedded import embedded_postgres
from tests.benchmarks.deadlines import deadlines
from tests.benchmarks.documents import long_document, pandas_script
from tests.benchmarks.knowledge import knowledge, recall
from tests.benchmarks.measures import MEASURES, SMALL, Sizes
from tests.benchmarks.neighbours import floods, idle, large_files
from tests.benchmarks.routines import routines
from tests.benchmarks.streaming import streaming
from tests.benchmarks.table import as_table

BY_NAME = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        *MEASURES,
        knowledge,
        recall,
        streaming,
        deadlines,
        long_document,
        pandas_script,
        large_files,
        floods,
        idle,
        routines,
    )
}
LARGE_CSV = "large-csv"
NAMES = [*BY_NAME, LARGE_CSV]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--small", action="store_true", help="a quick check; the targets are for full size")
    sizes = parser.add_argument_group("sizes")
    for size in dataclasses.fields(Sizes):
        sizes.add_argument(
            f"--{size.name.replace('_', '-')}", type=int, metavar="N", help=f"{size.default:,}"
        )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.measures if name not in NAMES]:
        parser.error(f"there is no measure called {unknown[0]}: choose from {', '.join(NAMES)}")
    given = {size.name: getattr(arguments, size.name) for size in dataclasses.fields(Sizes)}
    chosen = dataclasses.replace(
        SMALL if arguments.small else Sizes(), **{name: n for name, n in given.items() if n is not None}
    )
    if min(dataclasses.astuple(chosen)) < 1 or chosen.long_thread < chosen.neighbours:
        parser.error("every size must be at least 1, and --long-thread at least --neighbours")
    return arguments.measures or NAMES, chosen


async def run(names, sizes):
    figures = []
    try:
        with tempfile.TemporaryDirectory(prefix="threadtower-bench-") as folder:
            async with embedded_postgres(Path(folder), durable=True) as postgres_url:
                for name in names:
                    print(f"Measuring {name}…", file=sys.stderr)
                    figures += await BY_NAME[name](postgres_url, sizes)
    finally:
        # A failure late in a long run should not cost the earlier figures.
        print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
        Console(width=180).print(as_table(figures))


def main():
    names, sizes = parse_arguments()
    if compared := [name for name in names if name in BY_NAME]:
        asyncio.run(run(compared, sizes))
    if LARGE_CSV in names:
        importlib.import_module("tests.benchmarks.large_csv").main()


if __name__ == "__main__":
    main()
