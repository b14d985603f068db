"""Starting, watching and stopping `threadtower serve`."""

import json

import aiohttp
import pytest

from graph.errors import SetupError
from tests.support.model import status
from tests.support.waiting import eventually


async def test_http_mode_refuses_to_start_without_a_secret(world):
    code, output = await world.command("serve", SLACK_APP_TOKEN=None)
    assert code == 1
    [line] = output.splitlines()
    assert "SLACK_SIGNING_SECRET" in line


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("SLACK_BOT_TOKEN", "xoxb-not-the-token"),
        ("SLACK_APP_TOKEN", "xapp-not-the-token"),
        ("TOWER_PORT", None),
    ],
)
async def test_a_wrong_setting_ends_start_up_with_its_name(world, setting, value):
    taken_port = world.slack.url.rsplit(":", 1)[1].strip("/")
    with pytest.raises(SetupError, match=setting) as raised:
        async with world.bot(**{setting: value or taken_port}):
            pass
    assert "not-the-token" not in str(raised.value)


@pytest.mark.slow
async def test_on_embedded_postgres_a_card_outlives_kill_9_and_the_logs_hold_no_words_or_secrets(world):
    embedded = {"DATABASE_URL": None, "TOWER_DATA_DIR": str(world.folder / "Application Support")}
    first = await world.spawn(**embedded)
    root = await world.ask("email team@example.com swordfish")
    card = await world.card(root)
    await first.kill()

    second = await world.spawn('[limits]\ntakeover_after = "1s"', **embedded)
    await world.slack.click(world.member, card, "Approve")
    await world.answer(root)
    world.model.script = lambda call: status(401, f"Incorrect API key provided: {world.model.key} swordfish")
    failure = await world.post(await world.ask("swordfish"), "remark")
    assert await second.terminate() == 0

    assert len(world.mail.messages) == 1
    assert not (world.folder / "Application Support/postgres/cluster/postmaster.pid").exists()
    assert world.model.key not in failure.shown
    for private in ("swordfish", world.model.key, world.slack.bot_token):
        assert private not in first.log + second.log
    done = next(
        entry for entry in map(json.loads, second.log.splitlines()) if entry["message"] == "run is done"
    )
    assert (done["thread"], done["run"]) == (f"{world.slack.team_id}:{world.general.id}:{root.ts}", 1)


async def test_health_readiness_and_metrics(world):
    world.slack.fail("reactions.add", error="missing_scope")
    async with world.bot() as bot, aiohttp.ClientSession(f"http://127.0.0.1:{bot.port}") as http:
        await world.card(await world.ask("email team@example.com"))
        await world.settled()
        assert (await http.get("/healthz")).status == 200

        async def readiness():
            reply = await http.get("/readyz")
            return reply.status == 200 and await reply.json()

        assert await eventually(readiness) == {
            "intake": True,
            "database": True,
            "worker": True,
            "socket": True,
        }
        metrics = await (await http.get("/metrics")).text()
    for line in (
        "tower_queue_depth 0.0",
        "tower_queue_age_seconds 0.0",
        "tower_approvals_pending 1.0",
        'tower_run_seconds_count{result="paused"}',
        'tower_tokens_total{agent="doc_agent",direction="input"}',
        'tower_approval_events_total{event="requested"}',
        'tower_slack_errors_total{error="missing_scope",method="reactions.add"}',
    ):
        assert line in metrics
