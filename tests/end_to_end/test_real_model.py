"""Opt-in: the whole bot on a real model. Set REAL_MODEL_URL to any OpenAI-compatible server.

REAL_MODEL_KEY and REAL_MODEL_NAME are optional. Run with `-s` to read the thread.
"""

import csv
import os

import pytest

from tests.support.shared import DATA, needs_shared_data

WEATHER = DATA / "vega-tables" / "seattle-weather.csv"
SLOW = {"timeout": 900}
CONFIG = '[model]\ntemperature = 0\ntimeout = "10m"\n[limits]\nturn_time = "15m"\n'

pytestmark = [
    needs_shared_data,
    pytest.mark.skipif("REAL_MODEL_URL" not in os.environ, reason="set REAL_MODEL_URL to use a real model"),
    pytest.mark.timeout(3000),
]


async def test_a_real_model_queries_a_file_and_sends_an_approved_email(world):
    with WEATHER.open() as file:
        snowy_days = sum(row["weather"] == "snow" for row in csv.DictReader(file))
    server = {
        "OPENAI_BASE_URL": os.environ["REAL_MODEL_URL"],
        "OPENAI_API_KEY": os.environ.get("REAL_MODEL_KEY", "none"),
        "TOWER_MODEL": os.environ.get("REAL_MODEL_NAME"),
    }
    async with world.bot(CONFIG, **server):
        root = await world.ask(
            "count the rows in this CSV where weather is 'snow'", files={WEATHER.name: WEATHER.read_bytes()}
        )
        try:
            await world.settled(**SLOW)
            assert "run_sql" in world.posts(root, "progress")[0].shown
            assert str(snowy_days) in world.answers(root)[0]

            await world.ask("email that to team@example.com", by=world.colleague, thread=root)
            await world.settled(**SLOW)
            [card] = world.posts(root, "approval")
            await world.slack.click(world.colleague, card, "Approve")
            await world.settled(**SLOW)
        finally:
            print(*(f"{reply.author.name}: {reply.shown}" for reply in root.replies), sep="\n\n")
    [email] = world.mail.messages
    assert email["To"] == "team@example.com"
    assert email.get_content().strip() in card.shown
