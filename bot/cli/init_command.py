import os
import sys
from pathlib import Path

import typer

from graph.errors import SetupError


def init() -> None:
    """Ask for the tokens and key, and write .env and tower.toml."""
    from bot.runtime.settings import new_secret_key
    from bot.setup.starter_files import write_config, write_env

    env, config = Path(".env"), Path("tower.toml")
    if os.path.lexists(env):
        typer.echo(f"Kept {env}, which exists already.")
    else:
        write_env(env, _ask_for_settings() | {"TOWER_SECRET_KEY": new_secret_key(), "TOWER_PUBLIC_URL": ""})
        typer.echo(f"Wrote {env}, which only you can read.")
    if os.path.lexists(config):
        typer.echo(f"Kept {config}, which exists already.")
    else:
        write_config(config, with_web=_wants_links())
        typer.echo(f"Wrote {config}.")
    typer.echo("Next: threadtower doctor")


def _ask_for_settings() -> dict[str, str]:
    typer.echo("Secrets are not shown as you type. Press Enter to leave one for later.")
    typer.echo("No Slack app yet? `threadtower manifest` prints a link that creates it.\n")
    values = _ask("SLACK_BOT_TOKEN", "Bot token (xoxb-..., under OAuth & Permissions)")
    values |= _ask("SLACK_APP_TOKEN", "App-level token (xapp-..., under Basic Information; none for HTTP)")
    if not values["SLACK_APP_TOKEN"]:
        values |= _ask("SLACK_SIGNING_SECRET", "Signing secret (under Basic Information)")
    values |= _ask("OPENAI_BASE_URL", "Model server's base URL (Enter for OpenAI)", secret=False)
    values |= _ask("OPENAI_API_KEY", "Model's API key")
    values |= _ask("TOWER_MODEL", "Model's name (Enter for the default)", secret=False)
    return values


def _wants_links() -> bool:
    try:
        return typer.confirm("May the bot read public web pages whose links people paste?")
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        return False  # A script that pipes in its answers may have none for this question.


def _ask(name: str, question: str, *, secret: bool = True) -> dict[str, str]:
    """Ask until the answer is one that start-up would accept."""
    from pydantic import SecretStr

    from bot.runtime.settings import Settings, check_values

    while True:
        hide = secret and sys.stdin.isatty()
        answer = str(typer.prompt(question, default="", show_default=False, hide_input=hide)).strip()
        value = SecretStr(answer) if secret else answer
        try:
            check_values(Settings.model_construct().model_copy(update={name.lower(): value}))
        except SetupError as error:
            typer.echo(str(error), err=True)
        else:
            return {name: answer}
