"""The entry point: the list of commands, and the one place where errors become exit codes."""

import importlib
import importlib.util
import sys
from typing import Annotated

import typer

from graph.errors import SetupError
from graph.secrets import redact

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_COMMANDS = (
    "serve",
    "playground",
    "manifest",
    "init",
    "doctor",
    "migrate",
    "team",
    "evaluate",
    "audit",
    "forget",
    "ratings",
)
for _name in _COMMANDS:
    if importlib.util.find_spec(f"bot.cli.{_name}"):
        _command = getattr(importlib.import_module(f"bot.cli.{_name}"), _name)
        app.command("eval" if _name == "evaluate" else _name)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        typer.echo(f"threadtower {metadata.version('threadtower')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def threadtower(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A team of AI agents that a whole team of people shares in Slack.

    With no command: `serve` if a Slack token is set, otherwise `playground`.
    """
    if context.invoked_subcommand:
        return
    from bot.settings import load_settings

    settings = load_settings()
    if settings.slack_bot_token or settings.slack_app_token:
        typer.echo("A Slack token is set, so this is `threadtower serve`.", err=True)
        importlib.import_module("bot.cli.serve").serve()
    else:
        typer.echo("No Slack token is set, so this is `threadtower playground`.", err=True)
        importlib.import_module("bot.cli.playground").playground()


def main() -> None:
    try:
        app(prog_name="threadtower")
    except SetupError as error:
        sys.exit(redact(" ".join(str(error).splitlines())))
    except Exception:
        import traceback

        # A library's error may quote a secret.
        sys.exit(redact(traceback.format_exc().rstrip()))
