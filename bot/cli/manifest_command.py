import json
from typing import Annotated

import typer

from bot.setup.manifest import DEFAULT_NAME, build_manifest, creation_link


def manifest(
    http: Annotated[
        str | None, typer.Option(metavar="URL", help="Use HTTP mode, with the bot at this public address.")
    ] = None,
    name: Annotated[str, typer.Option(help="What the bot is called in Slack.")] = DEFAULT_NAME,
    agent: Annotated[
        bool, typer.Option("--agent", help="Turn on Slack's agent view. Guests cannot use such an app.")
    ] = False,
) -> None:
    """Print the Slack app's manifest, and a link that creates the app."""
    document = build_manifest(name, http, agent=agent)
    typer.echo(json.dumps(document, indent=2, ensure_ascii=False))
    typer.echo(f"\nOpen this link to create the app:\n{creation_link(document)}", err=True)
