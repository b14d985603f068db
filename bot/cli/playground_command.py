from typing import Annotated

import typer


def playground(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The page's port, in place of TOWER_PORT.")
    ] = None,
    agent: Annotated[bool, typer.Option("--agent", help="Turn on Slack's agent view.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Erase what earlier starts have kept.")] = False,
) -> None:
    """Try the bot in your browser, against a local stand-in for Slack."""
    import asyncio

    from bot.cli.playground_wiring import play
    from bot.runtime.logs import configure_logging
    from bot.runtime.settings import load_settings
    from graph.config.loading import load_config

    settings = load_settings()
    config = load_config(settings.tower_config)
    # The terminal is for the address and for warnings, unless a level was asked for.
    configure_logging(
        settings.tower_log_level if "tower_log_level" in settings.model_fields_set else "WARNING"
    )
    asyncio.run(
        play(settings, config, settings.tower_port if port is None else port, agent=agent, fresh=fresh)
    )
