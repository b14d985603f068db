from typing import Annotated

import typer

from graph.errors import SetupError


def forget(
    target: Annotated[
        str, typer.Argument(help="A link to a thread or a channel, a channel id, or CHANNEL:TS.")
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Erase a thread, or a channel with its memories and routines. The audit trail keeps the decisions."""
    import asyncio

    from bot.database.stored_data import stored_data
    from bot.receipts.permalinks import parse_target
    from bot.routines.routine_store import forget_routines
    from bot.runs import forgetting
    from bot.runtime.settings import load_settings

    channel, root, _ = parse_target(target)
    settings = load_settings()
    if not yes:
        what = f"thread {root} in {channel}" if root else f"every thread and memory of {channel}"
        typer.confirm(f"Erase {what}, with any routines made there? This cannot be undone.", abort=True)

    async def erase() -> tuple[int, int]:
        async with stored_data(settings) as pool:
            routines = await forget_routines(pool, channel, root)
            count = await forgetting.forget(pool, channel, root)
            await forgetting.clear_stale_cache(pool, settings.for_team().cache_dir)
            return count, routines

    count, routines = asyncio.run(erase())
    if routines:
        typer.echo(f"Removed {routines} routine{'s' * (routines != 1)}.")
    if root and not (count or routines):
        raise SetupError(
            f"Nothing is stored of thread {root} in {channel}: check the link, and DATABASE_URL."
        )
    typer.echo(
        f"Erased {count} thread{'s' * (count != 1)}{'' if root else ' and the memories of ' + channel}."
    )
