import typer


def migrate() -> None:
    """Bring the database up to date. `serve` does this too, when it starts."""
    import asyncio

    from bot.database import migrate as migrations
    from bot.database.pool import database
    from bot.runtime.settings import load_settings

    async def apply() -> list[str]:
        async with database(load_settings()) as url:
            return await migrations.migrate(url)

    for name in asyncio.run(apply()):
        typer.echo(f"Applied {name}")
    typer.echo("The database is up to date.")
