"""The entry point: the list of commands, and the one place where errors become exit codes."""

import sys
from typing import Annotated

import typer

from bot.cli.audit_command import audit
from bot.cli.case_command import case
from bot.cli.doctor_command import doctor
from bot.cli.evaluate_command import evaluate
from bot.cli.forget_command import forget
from bot.cli.init_command import init
from bot.cli.manifest_command import manifest
from bot.cli.migrate_command import migrate
from bot.cli.playground_command import playground
from bot.cli.ratings_command import ratings
from bot.cli.routines_command import routines
from bot.cli.serve_command import serve
from bot.cli.team_command import team
from bot.cli.trace_command import trace
from bot.cli.usage_command import usage
from graph.errors import SetupError
from graph.text.secrets import redact

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

app.command()(serve)
app.command()(playground)
app.command()(manifest)
app.command()(init)
app.command()(doctor)
app.command()(migrate)
app.command()(team)
app.command("eval")(evaluate)
app.command()(audit)
app.command()(forget)
app.command()(ratings)
app.command()(case)
app.command()(trace)
app.command()(usage)
app.add_typer(routines, name="routines")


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
    from bot.runtime.settings import load_settings

    settings = load_settings()
    if settings.slack_bot_token or settings.slack_app_token:
        typer.echo("A Slack token is set, so this is `threadtower serve`.", err=True)
        serve()
    else:
        typer.echo("No Slack token is set, so this is `threadtower playground`.", err=True)
        playground()


def main() -> None:
    try:
        app(prog_name="threadtower")
    except SetupError as error:
        sys.exit(redact(" ".join(str(error).splitlines())))
    except Exception:
        import traceback

        # A library's error may quote a secret.
        sys.exit(redact(traceback.format_exc().rstrip()))
