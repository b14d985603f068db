"""`threadtower team`."""

from typing import Annotated

import typer


def team(
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
) -> None:
    """Check the config, and print the team with its tools and approval gates."""
    import asyncio

    from bot.runtime.settings import load_settings
    from graph.config.loading import load_config

    settings = load_settings()
    config = load_config(settings.tower_config)

    from bot.setup.team_outline import as_mermaid, as_tree, outline

    trees = asyncio.run(outline(config, settings.for_team()))
    typer.echo(as_mermaid(trees) if mermaid else as_tree(trees))
