from typing import Annotated

import typer

# A run counts as good when more people said so than said otherwise.
_RATED_RUNS = """
    SELECT request, route, count(*) FILTER (WHERE is_good) AS good, count(*) FILTER (WHERE NOT is_good) AS bad
    FROM runs JOIN ratings ON run_id = runs.id WHERE request <> '' AND NOT EXISTS (
        SELECT FROM inbox WHERE thread_id = runs.thread_id AND ts = ANY(refs) AND state = 'deleted')
    GROUP BY runs.id ORDER BY runs.id
"""


def ratings(
    bad: Annotated[
        bool, typer.Option("--bad", help="Print the other ones, to correct their routes.")
    ] = False,
) -> None:
    """Print the requests whose answers were rated good, as cases for `threadtower eval`."""
    import asyncio
    import json

    from bot.database.stored_data import stored_data
    from bot.runtime.settings import load_settings

    async def export() -> None:
        async with stored_data(load_settings()) as pool, pool.connection() as conn:
            async for case in conn.cursor().stream(_RATED_RUNS):
                if (case["good"] > case["bad"]) != bad:
                    print(json.dumps(case, ensure_ascii=False))

    asyncio.run(export())
