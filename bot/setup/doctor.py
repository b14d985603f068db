"""Try everything that `serve` depends on, through the code that `serve` itself uses."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bot.database.migrate import pending, refuse_taken_names
from bot.database.pool import behind_pooler, connect, database
from bot.runtime.settings import Settings, for_accounts, load_settings
from bot.service.bot_tools import described_tools
from bot.setup.model_checks import check_model, distinct_models
from bot.setup.slack_checks import check_bot_token, check_scopes, check_transport
from bot.workspace.knowledge.source_files import check_source
from graph.config.loading import DEFAULT_PATH, load_config
from graph.config.roster import build_roster
from graph.config.schema import Config, DatabaseConfig, McpConfig
from graph.errors import SetupError
from graph.text.secrets import redact
from graph.tools.databases import check_database
from graph.tools.email.smtp import check_smtp
from graph.tools.mcp.server_address import ServerAddress
from graph.tools.python import sandbox_in_force
from graph.tools.skills.folder import read_skills
from graph.tools.toolbox import Toolbox, open_toolbox

Check = Callable[[], Awaitable[str]]
"""Returns what it found, or raises `SetupError` or `Caution` with the fix."""

# Managed services give their master user no superuser flag, but these roles and the right to make more.
_IS_ADMINISTRATOR = """
    SELECT FROM pg_roles WHERE pg_has_role(oid, 'MEMBER') AND (rolcreaterole OR rolname IN (
        'rds_superuser', 'cloudsqlsuperuser', 'alloydbsuperuser', 'azure_pg_admin', 'neon_superuser'))
"""


class Caution(Exception):
    """It works, but is unwise."""


@dataclass(frozen=True)
class Finding:
    subject: str
    passed: bool
    detail: str
    is_warning: bool = False


async def examine() -> AsyncIterator[Finding]:
    """A failure hides only the checks that cannot do without it."""
    try:
        settings = load_settings()
    except SetupError as error:
        yield _failure("Settings", error)
        return
    source = (
        ".env and the environment" if await asyncio.to_thread(Path(".env").is_file) else "the environment"
    )
    yield Finding("Settings", True, f"from {source}")

    token = await _run("Bot token", partial(check_bot_token, settings))
    yield token
    if token.passed:
        yield await _run("Scopes", partial(check_scopes, settings))
    yield await _run("Transport", partial(check_transport, settings))
    yield await _run("Database", partial(_check_database, settings))
    yield await _run("Email", partial(_check_email, settings))
    yield await _run("Sandbox", _check_sandbox)
    async for finding in _examine_team(settings):
        yield finding


async def _examine_team(settings: Settings) -> AsyncIterator[Finding]:
    async with AsyncExitStack() as stack:
        try:
            config = load_config(settings.tower_config)
            toolbox = await stack.enter_async_context(open_toolbox(config, settings.for_team()))
        except SetupError as error:
            yield _failure("Config", error)
            return
        yield Finding("Config", True, _describe(config, settings))
        for name, source in config.databases.items():
            yield await _run("Data", partial(_check_data, name, source))
        folders = {name: source.path for name, source in config.knowledge.items()}
        for name in folders:
            for finding in await _run_on_folder("Knowledge", partial(_check_knowledge, name, folders)):
                yield finding
        if config.skills:
            for finding in await _run_on_folder("Skills", partial(_check_skills, config.skills.path)):
                yield finding
        for name, server in config.mcp.items():
            if server.auth:
                yield await _run("MCP", partial(_check_sign_in, settings, name, server))
            else:
                yield await _run("MCP", partial(_check_mcp, toolbox, name))
    for model in distinct_models(config, settings.for_team()):
        yield await _run("Model", partial(check_model, model, settings.for_team()))


async def _run(subject: str, check: Check) -> Finding:
    try:
        return Finding(subject, True, _one_line(await check()))
    except Caution as caution:
        return Finding(subject, True, _one_line(str(caution)), is_warning=True)
    except Exception as error:
        return _failure(subject, error)


async def _run_on_folder(subject: str, check: Callable[[], Awaitable[list[str]]]) -> list[Finding]:
    """The check returns what it found, and then each file's problem, which gets a line of its own."""
    try:
        found, *problems = map(_one_line, await check())
    except Exception as error:
        return [_failure(subject, error)]
    return [Finding(subject, True, found), *(Finding(subject, True, each, True) for each in problems)]


def _failure(subject: str, error: Exception) -> Finding:
    detail = str(error) if isinstance(error, SetupError) else f"{type(error).__name__}: {error}"
    return Finding(subject, False, _one_line(detail))


def _one_line(text: str) -> str:
    return " ".join(redact(text).splitlines())


def _describe(config: Config, settings: Settings) -> str:
    source = settings.tower_config or (DEFAULT_PATH if DEFAULT_PATH.exists() else "the default team")
    root, *_ = build_roster(config, host_tools=[tool.name for tool in described_tools(config)]).values()
    return f"{source}: {', '.join(member.name for member in root.members)}"


async def _check_database(settings: Settings) -> str:
    async with database(settings) as url, await connect(url) as conn:
        place = "at DATABASE_URL" if settings.database_url else f"embedded in {settings.tower_data_dir}"
        facts = [f"Postgres {conn.info.server_version // 10000} {place}"]
        if await behind_pooler(conn):
            facts.append("behind a pooler, for which transaction mode is best")
        missing = await pending(conn)
        await refuse_taken_names(conn, missing)
        cursor = await conn.execute(
            "SELECT current_setting('transaction_read_only')::boolean AS read_only,"
            " has_schema_privilege(current_schema(), 'CREATE') AS may_create"
        )
        [access] = await cursor.fetchall()
    if access["read_only"]:
        raise SetupError("The database is read-only: point DATABASE_URL at the primary.")
    if missing and not access["may_create"]:
        raise SetupError("The user in DATABASE_URL may not create tables: make it the database's owner.")
    facts.append(f"{len(missing)} to migrate at start" if missing else "up to date")
    return "; ".join(facts)


async def _check_email(settings: Settings) -> str:
    if not settings.smtp_url:
        return "off, since SMTP_URL is not set"
    if warning := await check_smtp(settings.for_team()):
        raise Caution(warning)
    return f"the server accepts mail from {settings.smtp_from}"


async def _check_sandbox() -> str:
    sandbox = await asyncio.to_thread(sandbox_in_force)
    if reason := sandbox.fallback_reason:
        return f"{sandbox.name}, because {reason}. For pandas, use Linux 5.13 or later with libseccomp."
    return sandbox.name


async def _check_data(name: str, source: DatabaseConfig) -> str:
    await check_database(name, source)
    if (url := os.environ[source.url_env].strip()).startswith(("postgres", "host=", "dbname=")):
        async with await connect(url) as conn:
            if (await conn.execute(_IS_ADMINISTRATOR)).rowcount:
                raise Caution(
                    f"The role for the database {name} can administer the server, as a master user does: "
                    f"put a role in {source.url_env} that has only the tables it needs."
                )
    return f"the database {name} answers, and its role is no superuser"


async def _check_knowledge(name: str, folders: dict[str, Path]) -> list[str]:
    readable, problems = await check_source(name, folders)
    if not (readable or problems):
        problems = [f"Put documents in {folders[name]}, or correct knowledge.{name}.path."]
    return [f"readable files in {name}: {readable:,}", *problems]


async def _check_skills(folder: Path) -> list[str]:
    skills, problems = await asyncio.to_thread(read_skills, folder)
    if not (skills or problems):
        problems = [f"Give each skill a folder of its own in {folder}, with a file named SKILL.md."]
    return [f"valid: {', '.join(skills) or 'none'}", *problems]


async def _check_mcp(toolbox: Toolbox, name: str) -> str:
    if problem := toolbox.servers.problems().get(name):
        raise SetupError(
            f"{name} is not connected ({problem.rstrip('.')}): start it, or correct [mcp.{name}]."
        )
    tools = [tool for tool in await toolbox.servers.tools() if tool.name.startswith(f"{name}.")]
    found = f"{name} is connected; tools: {len(tools)}"
    flaws = [
        f"{tool} ({flaw})" for tool, flaw in toolbox.servers.left_out().items() if tool.startswith(f"{name}.")
    ]
    if flaws:
        raise Caution(f"{found}. The server lists these wrongly, so they are left out: {'; '.join(flaws)}")
    return found


async def _check_sign_in(settings: Settings, name: str, server: McpConfig) -> str:
    from mcp.client.oauth import InMemoryOAuthStore  # Slow to import, and rarely needed.

    from bot.accounts.oauth_client import OAuthServer

    public_url, _ = for_accounts(settings, name)
    return await OAuthServer(ServerAddress.resolve(name, server), InMemoryOAuthStore(), public_url).check()
