import asyncio
import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from bot.database.pool import connect
from bot.playground.slack import SlackStandIn
from bot.setup.doctor import examine
from bot.setup.manifest import SCOPES
from tests.support.model import ScriptedModel, status, use
from tests.support.settings import environ as environ
from tests.support.smtp import smtp_server


def obliging(call):
    return use(call.tools[0], city="Paris") if call.tools else "Hello."


@pytest.fixture
async def slack():
    async with SlackStandIn(scopes=SCOPES) as slack:
        yield slack


@pytest.fixture
async def model():
    async with ScriptedModel(obliging) as model:
        yield model


@pytest.fixture
def closed_address():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


@pytest.fixture(autouse=True)
def healthy(environ, slack, model, database_url):
    environ.update(
        SLACK_API_URL=slack.api_url,
        SLACK_BOT_TOKEN=slack.bot_token,
        SLACK_APP_TOKEN=slack.app_token,
        OPENAI_BASE_URL=model.url,
        OPENAI_API_KEY=model.key,
        DATABASE_URL=database_url,
    )


def configure(text):
    Path("tower.toml").write_text(text)


async def doctor():
    return await asyncio.to_thread(CliRunner().invoke, app, ["doctor"])


async def failures():
    return {finding.subject: finding.detail async for finding in examine() if not finding.passed}


async def test_a_healthy_set_up_passes_and_nothing_is_sent(environ, slack, model):
    async with smtp_server() as mailbox:
        environ.update(SMTP_URL=mailbox.url, SMTP_FROM="tower@example.com")
        result = await doctor()

    assert result.exit_code == 0, result.output
    assert [line[:15].split(maxsplit=1)[1].strip() for line in result.stdout.splitlines()] == [
        "Settings",
        "Bot token",
        "Scopes",
        "Transport",
        "Database",
        "Email",
        "Sandbox",
        "Config",
        "Model",
    ]
    assert "search:read.public would add searching" in result.stdout
    assert {call.method for call in slack.calls} == {"auth.test", "apps.connections.open"}
    assert (mailbox.messages, len(model.calls)) == ([], 2)


async def test_every_failure_gets_one_line_with_its_fix_and_no_secret(environ, closed_address):
    environ.update(
        SLACK_BOT_TOKEN="xoxb-hunter2-bot",
        SLACK_APP_TOKEN="xapp-hunter2-app",
        OPENAI_API_KEY="sk-hunter2-key",
        DATABASE_URL=f"postgresql://me:hunter2-db@{closed_address}/x",
        SMTP_URL=f"smtp://me:hunter2-mail@{closed_address}",
        SMTP_FROM="tower@example.com",
    )

    result = await doctor()

    assert result.exit_code == 1
    failed = [line for line in result.stdout.splitlines() if line.startswith("FAIL")]
    names = ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "DATABASE_URL", "SMTP_URL", "OPENAI_API_KEY"]
    assert all(name in line for name, line in zip(names, failed, strict=True))
    assert "hunter2" not in result.output


async def test_missing_scopes_are_named(slack):
    slack.scopes -= {"files:read", "im:history"}

    [(subject, detail)] = (await failures()).items()

    assert subject == "Scopes"
    assert detail.startswith("Missing files:read, im:history: ")


async def test_http_mode_needs_a_signing_secret(environ):
    del environ["SLACK_APP_TOKEN"]
    assert "SLACK_SIGNING_SECRET" in (await failures())["Transport"]

    environ["SLACK_SIGNING_SECRET"] = "abc"
    assert await failures() == {}


async def test_a_bad_setting_or_config_is_a_finding(environ):
    configure("[modle]")
    assert "modle" in (await failures())["Config"]

    environ["TOWER_PORT"] = "x"
    assert list(await failures()) == ["Settings"]


async def test_a_model_that_calls_no_tools_fails_unless_none_are_needed(model):
    model.script = lambda call: "It is sunny."
    assert "did not call a tool" in (await failures())["Model"]

    configure(
        '[model]\nrouting = "json"\n[teams.main]\nmembers = ["doc_agent"]\n[agents.doc_agent]\ntools = []'
    )
    assert await failures() == {}


async def test_each_model_is_tried_once_and_a_fallback_covers_for_none(model):
    configure('[model]\nname = "a"\nfallback = "b"\n[agents.code_agent]\nmodel = "c"')
    model.script = lambda call: status(404) if call.model == "a" else obliging(call)

    assert "model a was not found" in (await failures())["Model"]
    assert [call.model for call in model.calls] == ["a", "b", "b", "c", "c"]


async def test_servers_that_are_down_are_named(environ, closed_address):
    environ["OPENAI_BASE_URL"] = f"http://{closed_address}/v1"
    configure(f'[mcp.tickets]\nurl = "http://{closed_address}/mcp"')

    found = await failures()

    assert "[mcp.tickets]" in found["MCP"]
    assert "OPENAI_BASE_URL" in found["Model"]


async def test_a_database_that_cannot_be_written_fails(environ, empty_database_url):
    environ["DATABASE_URL"] = f"{empty_database_url}&options=-cdefault_transaction_read_only%3Don"
    assert "read-only" in (await failures())["Database"]

    async with await connect(empty_database_url) as conn:
        await conn.execute("CREATE ROLE onlooker LOGIN")
    environ["DATABASE_URL"] = empty_database_url.replace("threadtower@", "onlooker@")
    assert "may not create tables" in (await failures())["Database"]


async def test_a_model_that_refuses_a_tools_result_fails(model):
    model.script = lambda call: status(400, "A signature is missing.") if call.results else obliging(call)

    detail = (await failures())["Model"]

    assert "failed when sent a tool's result" in detail
    assert "A signature is missing." in detail


async def test_each_configured_database_is_tried(environ, database_url, postgres_url, closed_address):
    async with await connect(database_url) as conn:
        await conn.execute("CREATE ROLE shopper LOGIN; CREATE ROLE rds_superuser")
        await conn.execute("CREATE ROLE master LOGIN IN ROLE rds_superuser")
    urls = {
        "shop": database_url.replace("threadtower@", "shopper@"),
        "rds": database_url.replace("threadtower@", "master@"),
        "mighty": postgres_url,
        "gone": f"postgresql://me@{closed_address}/x",
    }
    environ.update({f"{name.upper()}_URL": url for name, url in urls.items()})
    configure("".join(f'[databases.{name}]\nurl_env = "{name.upper()}_URL"\n' for name in urls))

    shop, rds, mighty, gone = [finding async for finding in examine() if finding.subject == "Data"]

    assert (shop.passed, mighty.passed, gone.passed) == (True, False, False)
    assert (shop.is_warning, rds.is_warning) == (False, True)
    assert "superuser" in mighty.detail
    assert gone.detail.endswith("Check GONE_URL.")
