"""`threadtower trace`."""

from typing import Annotated

import typer


def trace(
    link: Annotated[str, typer.Argument(help="A link to any message of a thread, or CHANNEL:TS.")],
) -> None:
    """Print what each run of a thread did: its steps with their results, its approvals and its cost."""
    import asyncio
    from contextlib import suppress
    from textwrap import indent

    from bot.database.stored_data import stored_data
    from bot.receipts.permalinks import parse_target, runs_in
    from bot.receipts.run_record import receipt_of
    from bot.receipts.usage_totals import names_of_askers
    from bot.runtime.settings import load_settings
    from bot.views.receipt_text import receipt_fields
    from graph.config.fingerprint import fingerprint
    from graph.config.loading import load_config
    from graph.errors import SetupError

    target, settings = parse_target(link), load_settings()

    async def show() -> None:
        async with stored_data(settings) as pool, pool.connection() as conn:
            names = await names_of_askers(conn)
            for run in await runs_in(conn, target):
                receipt = await receipt_of(conn, run)
                receipt.names.update(names)
                for name, text in receipt_fields(receipt):
                    typer.echo(f"{name}\n{indent(text, '    ')}".rstrip())
                typer.echo()

    asyncio.run(show())
    with suppress(SetupError):  # A run's record is wanted all the more when the config is broken.
        typer.echo(f"The config is now {fingerprint(load_config(settings.tower_config))}.")
