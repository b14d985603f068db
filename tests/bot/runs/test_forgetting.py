import asyncio
import csv
import io
import json

import psycopg
import pytest

from bot.approvals.audit import fingerprint
from tests.support.model import use
from tests.support.waiting import eventually
from tests.support.world import mailer


async def tables_holding(world, word):
    """Every table of the database in which the word occurs, as text or as bytes."""
    tables = await world.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    anywhere = "SELECT 1 FROM {} AS t WHERE t::text LIKE %s OR t::text LIKE %s LIMIT 1"
    patterns = f"%{word}%", f"%{word.encode().hex()}%"
    return {
        row["tablename"] for row in tables if await world.query(anywhere.format(row["tablename"]), *patterns)
    }


async def test_the_audit_trail_holds_everything_and_outlives_the_erased_thread_as_hashes(world):
    slack = world.slack
    async with world.bot():
        root = await world.ask("email team@example.com swordfish", files={"a.csv": b"n\nswordfish\n"})
        kept = await world.ask("email team@example.com heron", by=world.colleague)
        card = await world.card(root)
        await slack.click(world.bystander, card, "Approve")
        await slack.click(world.admin, card, "Edit")
        await slack.submit(world.admin, {"subject": "swordfish again"})
        await world.shows(card, "Revision 2")
        await slack.click(world.member, card, "Approve")
        await slack.click(world.colleague, await world.card(kept), "Reject")
        await slack.submit(world.colleague, {"Reason": "=HYPERLINK(1)"})
        await world.settled()

    (_, as_jsonl), (_, as_csv) = await asyncio.gather(
        world.command("audit", "--format", "jsonl", "--user", world.member.id, "--since", "1h"),
        world.command("audit", "--format", "csv", "--event", "rejected"),
    )
    before = [json.loads(line) for line in as_jsonl.splitlines()]
    assert [(entry["event"], entry["actor"], entry["revision"]) for entry in before] == [
        ("requested", world.member.id, 1),
        ("refused", world.bystander.id, 1),
        ("edited", world.admin.id, 2),
        ("voted", world.member.id, 2),
        ("approved", world.member.id, 2),
        ("started", None, 2),
        ("done", None, 2),
    ]
    assert before[-1]["arguments_sha256"] == fingerprint(before[2]["arguments"])
    assert [row["note"] for row in csv.DictReader(io.StringIO(as_csv))] == ["'=HYPERLINK(1)"]
    for change in ("UPDATE audit SET actor = NULL", "DELETE FROM audit", "TRUNCATE audit CASCADE"):
        with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
            await world.query(change)

    assert {"history", "file_chunks", "audit_details"} <= await tables_holding(world, "swordfish")
    link = f"{slack.url}archives/{world.general.id}/p{card.ts.replace('.', '')}?thread_ts={root.ts}"
    assert await world.command("forget", link, "--yes") == (0, "Erased 1 thread.\n")
    assert await tables_holding(world, "swordfish") == set()
    assert await tables_holding(world, "heron")
    _, as_jsonl = await world.command("audit", "--format", "jsonl", "--user", world.member.id)
    after = [json.loads(line) for line in as_jsonl.splitlines()]
    assert after == [entry | {"arguments": None, "note": None} for entry in before]


async def test_forgetting_a_channel_takes_its_memories_and_its_live_cards(world):
    def script(call):
        if call.request.startswith("remember") and not call.results:
            return use("remember", quote="the code word is swordfish")
        return mailer(call)

    world.model.script, other = script, world.slack.add_channel("other")
    async with world.bot():
        await world.ask("remember that the code word is swordfish")
        card = await world.card(await world.ask("email team@example.com"))
        await world.ask("heron", channel=other)
        await world.settled()
        assert "store" in await tables_holding(world, "swordfish")

        seen = card.snapshot()
        assert (await world.command("forget", world.general.id, "--yes"))[0] == 0
        assert "Withdrawn" in card.shown
        await world.slack.click(world.member, seen, "Approve")
        assert "erased" in await world.whisper(world.member)
        assert "erased" in card.shown
    assert await tables_holding(world, "swordfish") == set()
    assert await world.query("SELECT channel FROM threads") == [{"channel": other.id}]
    assert await world.query("SELECT 1 FROM audit WHERE event = 'withdrawn'")


async def test_retention_erases_idle_threads_but_not_one_that_awaits_approval(world):
    async with world.bot():
        _, waiting, recent = [await world.ask(text) for text in ("old", "email team@example.com", "recent")]
        await world.settled()
    await world.query(
        "UPDATE threads SET active_at = now() - interval '31 days' WHERE id NOT LIKE %s", f"%{recent.ts}"
    )
    async with world.bot('[limits]\nretention = "30d"'):
        await eventually(lambda: world.query("SELECT 1 FROM threads HAVING count(*) < 3"))
    left = [row["id"].split(":")[2] for row in await world.query("SELECT id FROM threads ORDER BY id")]
    assert left == [waiting.ts, recent.ts]
