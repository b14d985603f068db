"""`threadtower usage`."""

from typing import Annotated, Literal

import typer

from bot.cli.audit_command import TIME_HELP, parse_time


def usage(
    by: Annotated[
        Literal["person", "channel", "agent", "model", "day"], typer.Option(help="What a row stands for.")
    ] = "day",
    since: Annotated[str | None, typer.Option(help=TIME_HELP)] = None,
    output: Annotated[Literal["table", "jsonl"], typer.Option("--format")] = "table",
) -> None:
    """Print the tokens that were used, and their cost for models that have a price."""
    import asyncio
    import json

    from bot.database.stored_data import stored_data
    from bot.receipts.usage_totals import names_of_askers, usage_by
    from bot.runtime.settings import load_settings
    from bot.views.receipt_text import usage_table

    start = parse_time("--since", since)

    async def show() -> None:
        async with stored_data(load_settings()) as pool, pool.connection() as conn:
            rows = await usage_by(conn, by, since=start)
            if output == "jsonl":
                for key, used in rows.items():
                    print(json.dumps({by: key, **dict(used)}, ensure_ascii=False, default=float))
                return
            names = await names_of_askers(conn) if by == "person" else {}
        named = {f"{key} {names.get(key, '')}": used for key, used in rows.items()}
        typer.echo(usage_table(by.capitalize(), named))

    asyncio.run(show())
