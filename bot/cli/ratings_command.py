"""`threadtower ratings`."""

from typing import Annotated

import typer


def ratings(
    bad: Annotated[bool, typer.Option("--bad", help="Print the other ones, to see what went wrong.")] = False,
) -> None:
    """Print the answers that were rated good, with their links, as cases for `threadtower eval`."""
    import asyncio
    import json

    from bot.database.stored_data import stored_data
    from bot.receipts.rated import rated_answers
    from bot.runtime.settings import load_settings

    async def export() -> None:
        async with stored_data(load_settings()) as pool, pool.connection() as conn:
            async for rated in rated_answers(conn, are_good=not bad):
                print(json.dumps(rated, ensure_ascii=False))

    asyncio.run(export())
