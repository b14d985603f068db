"""The last seven days, for an admin's Home tab."""

from contextlib import suppress

from bot.receipts.usage_totals import start_of_last_seven_days, usage_by
from bot.slack.client import SlackError
from bot.slack.directory import Directory
from bot.views.blocks import Block
from bot.views.receipt_text import week_section
from graph.thread.postgres import Pool


async def week_for_admins(pool: Pool, directory: Directory, user: str) -> list[Block]:
    """Not by channel, since even an admin is not to learn of private ones from this."""
    is_admin = False
    with suppress(SlackError):
        is_admin = (await directory.person(user)).is_admin
    if not is_admin:
        return []
    since = start_of_last_seven_days()
    async with pool.connection() as conn:
        days, models, people = [await usage_by(conn, key, since=since) for key in ("day", "model", "person")]
    return week_section(days, models, people)
