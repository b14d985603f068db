"""Opt-in: the whole bot on a real model. Set REAL_MODEL_URL to any OpenAI-compatible server.

REAL_MODEL_KEY and REAL_MODEL_NAME are optional. Run with `-s` to read the thread.
"""

import csv
import os

import pytest

from tests.support.shared import DATA, needs_shared_data

WEATHER = DATA / "vega-tables" / "seattle-weather.csv"
SLOW = {"timeout": 900, "every": 1}
CONFIG = '[model]\ntemperature = 0\ntimeout = "10m"\n[limits]\nturn_time = "15m"\n'

pytestmark = [
    needs_shared_data,
    pytest.mark.skipif("REAL_MODEL_URL" not in os.environ, reason="set REAL_MODEL_URL to use a real model"),
    pytest.mark.timeout(3000),
]


@pytest.fixture
async def threads(world):
    """Runs the bot, and prints the threads that the test adds."""
    server = {
        "OPENAI_BASE_URL": os.environ["REAL_MODEL_URL"],
        "OPENAI_API_KEY": os.environ.get("REAL_MODEL_KEY", "none"),
        "TOWER_MODEL": os.environ.get("REAL_MODEL_NAME"),
    }
    roots = []
    async with world.bot(CONFIG, **server):
        yield roots
    for root in roots:
        print(*(f"{message.author.name}: {message.shown}" for message in (root, *root.replies)), sep="\n\n")


@pytest.fixture
def snowy_days():
    with WEATHER.open() as file:
        return str(sum(row["weather"] == "snow" for row in csv.DictReader(file)))


async def test_a_real_model_answers_from_a_query(world, threads, snowy_days):
    request = "count the rows in this CSV where weather is 'snow'"
    threads.append(root := await world.ask(request, files={WEATHER.name: WEATHER.read_bytes()}))
    await world.settled(**SLOW)
    assert "run_sql" in world.posts(root, "progress")[0].shown
    assert snowy_days in world.answers(root)[0]


async def test_a_real_model_sends_an_approved_email(world, threads, snowy_days):
    # Spelt out, since a very small model loses track of "email that".
    request = (
        f"send an email to team@example.com, subject Snow, saying that Seattle had {snowy_days} snowy days"
    )
    threads.append(root := await world.ask(request))
    await world.settled(**SLOW)
    [card] = world.posts(root, "approval")
    await world.slack.click(world.member, card, "Approve")
    await world.settled(**SLOW)
    [email] = world.mail.messages
    assert email["To"] == "team@example.com"
    assert snowy_days in email.get_content()
    assert email.get_content().strip() in card.shown
    assert world.answers(root)
