from typing import Annotated

import typer

from graph.errors import SetupError

routines = typer.Typer(rich_markup_mode=None)


@routines.callback(invoke_without_command=True)
def overview(context: typer.Context) -> None:
    """List the routines, or remove one."""
    if not context.invoked_subcommand:
        list_routines()


@routines.command("list")
def list_routines() -> None:
    """Print each routine with its schedule and its state."""
    import asyncio

    from bot.database.stored_data import stored_data
    from bot.notices.routine import Routine
    from bot.routines import routine_store
    from bot.runtime.settings import load_settings
    from bot.views.blocks import reveal_hidden

    async def load() -> list[Routine]:
        async with stored_data(load_settings()) as pool, pool.connection() as conn:
            return await routine_store.where(conn, "true")

    found = asyncio.run(load())
    typer.echo(reveal_hidden("\n".join(map(routine_store.describe, found))) or "There are no routines.")


@routines.command()
def remove(routine: Annotated[int, typer.Argument(help="Its number, as the list gives it.")]) -> None:
    """Remove a routine, and stop its run if one is under way."""
    import asyncio

    from bot.database.stored_data import stored_data
    from bot.routines import routine_store
    from bot.runtime.settings import load_settings

    async def delete() -> int:
        async with stored_data(load_settings()) as pool:
            return await routine_store.remove(pool, "id = %s", routine)

    if not asyncio.run(delete()):
        raise SetupError(f"There is no routine {routine}. `threadtower routines` lists them.")
    typer.echo(f"Removed routine {routine}.")
