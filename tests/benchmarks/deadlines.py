"""How quickly the bot reacts to a stop, an expiry, a kill and a shutdown, with its default limits."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.table import Figure
from tests.support.model import delegate, hang
from tests.support.postgres import new_database
from tests.support.waiting import eventually
from tests.support.world import mailer, open_world


def stuck_specialist(call):
    if call.request != "work":
        return mailer(call)
    return delegate("code_agent") if call.agent == "main" else hang()


async def deadlines(postgres_url, sizes):
    figures = []

    @contextmanager
    def timed(name, at_most):
        began = time.monotonic()
        yield
        figures.append(Figure(name, "s", time.monotonic() - began, at_most=at_most))

    with tempfile.TemporaryDirectory() as folder, new_database(postgres_url) as url:
        async with open_world(url, Path(folder)) as world:
            world.model.script = stuck_specialist
            bot = await world.spawn()

            async def stuck_again(count):
                await eventually(lambda: len(world.model.calls_by("code_agent")) == count)

            progress = await world.post(await world.ask("work"), "progress")
            await stuck_again(1)
            with timed("Stop to the card saying so", at_most=2):
                await world.slack.click(world.member, progress, "Stop")
                await world.shows(progress, "Stopped")

            card = await world.card(await world.ask("email team@example.com"))
            with timed("Expiry to the card saying so", at_most=5):
                await world.query("UPDATE approvals SET expires_at = now()")
                await world.shows(card, "Expired")

            await world.ask("work")
            await stuck_again(2)
            with timed("kill -9 to the run resuming, restart included", at_most=15):
                await bot.kill()
                bot = await world.spawn()
                await stuck_again(3)

            with timed("SIGTERM to exit, with a model call that hangs", at_most=25):
                assert await bot.terminate() == 0
    return figures
