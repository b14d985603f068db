"""How the commands that read or change stored data reach the database."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.database.migrate import migrate
from bot.database.pool import database, open_pool
from bot.runtime.settings import Settings
from graph.thread.postgres import Pool


@asynccontextmanager
async def stored_data(settings: Settings) -> AsyncIterator[Pool]:
    async with database(settings) as url:
        await migrate(url)
        async with open_pool(url, size=2) as pool:
            yield pool
