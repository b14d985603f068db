"""Reading Slack through the whole bot. The request is the tool call, as JSON, and the answer its result."""

import asyncio
import json
import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from bot.setup.manifest import build_manifest
from graph.text.slack_links import REMOVED
from tests.support.model import delegate, slowly, together, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES

DAY = 24 * 3600
TOKYO = ZoneInfo("Asia/Tokyo")


def researcher(call):
    if call.agent == "main":
        return delegate("workspace_agent", "Look it up.", final=True)
    if call.results:
        return "Found."
    tool, _, arguments = call.request.partition(" ")
    return use(tool, **json.loads(arguments.splitlines()[0]))


async def result_of(world, tool, *, place=None, by=None, **arguments):
    """What the agent's model was shown."""
    question = await world.ask(f"{tool} {json.dumps(arguments)}", channel=place, by=by)
    await world.answer(question)
    return world.model.calls[-1].results[-1]


def link_to(world, message):
    return f"{world.slack.url}archives/{message.channel.id}/p{message.ts.replace('.', '')}"


def staff_channel(world, name, **more):
    return world.slack.add_channel(name, members=[world.member, world.colleague], **more)


def said(world, channel, text, days_ago, **more):
    return world.slack.add_history(channel, world.colleague, text, at=time.time() - days_ago * DAY, **more)


async def tables_holding(world, text):
    tables = await world.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    search = "SELECT 1 FROM {} AS row WHERE strpos(row::text, %s) > 0 OR strpos(row::text, %s) > 0"
    return {
        name
        for name in (table["tablename"] for table in tables)
        if await world.query(search.format(name), text, text.encode().hex())
    }


async def test_channels_and_threads_are_read_with_the_rights_of_everyone_who_sees_the_answer(world):
    slack, world.model.script = world.slack, researcher
    team, launch = staff_channel(world, "team"), staff_channel(world, "launch")
    secret = staff_channel(world, "takeover", private=True)
    old = said(world, launch, "An old question", 30)
    said(world, launch, "An old reply", 29, thread=old)
    said(world, launch, "Old news", 20)
    late = said(
        world, launch, f"We ship, {world.admin}.\n- Sample Admin: agreed, see {secret}", 3, thread=old
    )
    said(world, launch, "Too new", 0.001)
    shared = await slack.say(world.colleague, secret, "The offer", files={"offer.txt": b"Nine million"})
    reply = await slack.say(world.member, secret, "Too low", thread=shared)
    await slack.say(world.colleague, world.general, "The printer is on fire")
    week = {
        "since": (datetime.now(TOKYO) - timedelta(days=7)).date().isoformat(),
        "until": (datetime.now(TOKYO) - timedelta(days=2)).date().isoformat(),
    }
    async with world.bot(NO_SERIES):
        read = await result_of(world, "read_channel", place=team, channel="#Launch", **week)
        when = f"{datetime.fromtimestamp(float(late.ts), TOKYO):%a %Y-%m-%d %H:%M}"
        assert read.splitlines()[2:] == [
            f"  ↳ {link_to(world, late)}?thread_ts={old.ts}&cid={launch.id} {when}, "
            "Sample Colleague: We ship, @Sample Admin.",
            "    | - Sample Admin: agreed, see #another-channel",
        ]
        assert "An old question" in read.splitlines()[1]

        assert "The printer is on fire" in await result_of(world, "read_channel")
        assert "Ask me in a DM" in await result_of(world, "read_channel", channel="launch")
        refused = await result_of(world, "read_thread", place=team, link=link_to(world, shared))
        assert "ask me in a DM" in refused
        outsider = slack.dm(world.bystander)
        await result_of(world, "read_channel", place=outsider, by=world.bystander, channel=str(secret))
        assert not any("takeover" in call.text for call in world.model.calls)
        assert not [
            call
            for call in slack.calls
            if call.arguments.get("channel") == secret.id and "ts" in call.arguments
        ]

        thread = await result_of(
            world, "read_thread", place=slack.dm(world.member), link=link_to(world, reply)
        )
        assert re.search(
            r"offer.txt is now in our thread.*The offer \[file: offer.txt\].*Too low", thread, re.S
        )
        assert [file["name"] for file in await world.query("SELECT name FROM files")] == ["offer.txt"]
        assert "is no time" in await result_of(world, "read_channel", since="last week")


async def test_a_busy_month_is_condensed_with_true_links_and_says_what_was_left_out(world):
    slack, slack.page_size = world.slack, 200
    for number in range(600):
        start = said(
            world, world.general, f"Message {number}. {'Words and more words. ' * 5}", 28 - number / 25
        )
        if number % 100 == 0:
            said(world, world.general, f"Decided: option {number}", 28 - number / 25 - 0.001, thread=start)
    slack.fail("conversations.history", status=429, retry_after=1)
    oldest = slack.messages(world.general)[0]
    slack.fail(
        "conversations.replies", status=429, retry_after=600, matching=lambda given: given["ts"] == oldest.ts
    )
    made_up = f"{slack.url}archives/{world.general.id}/p1700000000000001"

    def script(call):
        if "Condense these Slack messages" in call.system:
            decisions = re.findall(r"(\[m\d+\]).*(Decided.*)", call.prompt)
            return " ".join(f"{what} {label} {made_up}" for label, what in decisions) or "NOTHING"
        return researcher(call)

    world.model.script = script
    async with world.bot(NO_SERIES):
        read = await result_of(world, "read_channel", since="2020-01-01")

    assert "605 messages" in read
    assert "replies in 1 threads" in read
    assert "ratelimited" in read
    assert made_up not in read
    for start in slack.messages(world.general)[100:600:100]:
        assert f"{start.replies[0].text} [{link_to(world, start.replies[0])}?" in read
    assert max(call.size for call in world.model.calls) < 40_000


async def test_search_uses_slacks_own_where_it_can_and_history_otherwise(world):
    slack, world.model.script = world.slack, researcher
    launch, secret = staff_channel(world, "launch"), staff_channel(world, "takeover", private=True)
    unjoined = staff_channel(world, "unjoined")
    unjoined.members.remove(slack.bot.id)
    said(world, launch, "The ancient budget", 400)
    for number in range(160):
        start = said(world, launch, f"Chatter {number}", 300 - number)
    said(world, launch, "The recent budget, 预算已定", 2, thread=start)
    said(world, secret, "The secret budget", 2)
    said(world, unjoined, "The unjoined budget", 2)
    said(world, world.general, "The general budget", 2)
    dm = slack.dm(world.member)

    async def found(query="budget", **where):
        result = await result_of(world, "search_slack", query=query, **where)
        return set(re.findall(r"The (\w+) budget", result)), result

    async with world.bot(NO_SERIES):
        assert (await found(place=dm))[0] == {"ancient", "recent", "secret", "general"}
        assert (await found(place=launch))[0] == {"ancient", "recent", "general"}
        assert (await found(place=world.general))[0] == {"general"}
        assert (await found(place=slack.dm(world.guest), by=world.guest))[0] == {"general"}

        slack.fail("assistant.search.context", error="invalid_action_token")
        kinds, result = await found(place=launch)
        assert kinds == {"recent", "general"}
        assert re.search(
            r"invalid_action_token.*#launch back to \w+ 20.*#general from its start", result, re.S
        )

        slack.scopes.remove("search:read.public")
        assert (await found("预算 in:launch", place=dm))[0] == {"recent"}


async def test_what_is_read_is_not_kept_and_search_results_reach_no_checkpoint(world):
    launch = staff_channel(world, "launch")
    said(world, launch, "The codeword is PELICAN", 2)
    said(world, staff_channel(world, "plans"), "The password is WALRUS", 2)

    def script(call):
        if call.agent == "main":
            steps = [
                delegate("workspace_agent", "Look."),
                delegate("doc_agent", "Mail about PELICAN."),
                "Done.",
            ]
            return steps[len(call.results)]
        if call.agent == "doc_agent":
            mail = use("send_email", to="team@example.com", subject="Hello", body="See Slack.")
            return "PELICAN " * 1000 if call.results else mail
        steps = [use("search_slack", query="password"), use("read_channel", channel="launch")]
        return steps[len(call.results)] if len(call.results) < 2 else call.results[1] * 30

    world.model.script = script
    async with world.bot(NO_SERIES):
        question = await world.ask("tell the team", channel=launch)
        card = await world.card(question)
        await world.settled()
        assert any("WALRUS" in call.text for call in world.model.calls)
        assert await tables_holding(world, "WALRUS") == set()
        assert {table.partition("_")[0] for table in await tables_holding(world, "PELICAN")} == {"checkpoint"}
        assert await tables_holding(world, next(iter(world.slack.action_tokens))) == set()
    async with world.bot(NO_SERIES):
        await world.slack.click(world.member, card, "Approve")
        await world.answer(question)
        await world.settled()
    assert await tables_holding(world, "PELICAN") == set()


async def test_a_search_that_needs_approval_reaches_the_model_but_not_the_ledger(world):
    world.model.script = researcher
    said(world, world.general, "The password is WALRUS", 2)
    async with world.bot(f"{NO_SERIES}[approvals.search_slack]"):
        question = await world.ask('search_slack {"query": "password"}')
        await world.slack.click(world.member, await world.card(question), "Approve")
        await world.answer(question)
    assert "WALRUS" in world.model.calls[-1].results[-1]
    assert await tables_holding(world, "WALRUS") == set()


async def test_only_links_that_a_tool_or_a_person_gave_are_shown(world):
    real = link_to(world, said(world, world.general, "We ship on Friday", 2))
    made_up, pasted = f"{real[:-6]}999999", "https://acme.slack.com/archives/C0OTHER/p1700000000000001"
    answer = f"Friday [one]({real}), not Monday [two]({made_up}), as in [three]({pasted})."

    def script(call):
        if call.request == "again":
            return answer
        return answer if call.results else researcher(call)

    world.model.script = script
    async with world.bot(NO_SERIES):
        question = await world.ask(f"read_channel {{}}\nand see <{pasted}>")
        await world.answer(question)
        await world.ask("again", thread=question)
        await world.answer(question, 2)
        elsewhere = await world.ask("again")
        await world.answer(elsewhere)
    assert world.answers(question) == [answer.replace(f"[two]({made_up})", f"two ({REMOVED})")] * 2
    assert world.answers(elsewhere)[0].count(REMOVED) == 3


async def test_a_stream_shows_a_returned_link_and_stops_before_a_made_up_one(world):
    real = link_to(world, said(world, world.general, "We ship on Friday", 2))
    made_up, may_end = f"{real[:-6]}999999", asyncio.Event()
    reply = slowly(f"Friday [one]({real}), not Monday [two]({made_up}) ", "at all ", may_end, "now.")
    world.model.script = lambda call: reply if call.results else researcher(call)
    async with world.bot(NO_SERIES):
        question = await world.ask("read_channel {}")
        await eventually(lambda: any(m.is_streaming and "Monday" in m.shown for m in question.replies))
        may_end.set()
        await world.settled()
    assert world.answers(question) == [f"Friday [one]({real}), not Monday two ({REMOVED}) at all now."]
    assert real in str(world.slack.calls_to("chat.startStream")) + str(
        world.slack.calls_to("chat.appendStream")
    )
    assert made_up not in str(world.slack.calls)


async def test_in_the_agent_view_the_viewed_channel_is_read_with_the_askers_rights_and_cited_later(world):
    world.slack.install(build_manifest(agent=True))
    secret = staff_channel(world, "takeover", private=True)
    link = link_to(world, said(world, secret, "We bid on Friday", 2))

    def script(call):
        if call.request == "source?":
            return link
        if call.agent == "main":
            return delegate("workspace_agent", final=True)
        if call.results:
            return call.results[0]
        return use("read_channel", channel=re.search(r"whose id is (\w+)", call.request)[1])

    world.model.script = script

    async def answer_to(user, text, **more):
        return (await world.answer(await world.slack.say(user, world.slack.dm(user), text, **more))).shown

    async with world.bot(NO_SERIES):
        assert "We bid on Friday" in await answer_to(world.member, "catch me up", viewing=secret)
        assert link in await answer_to(world.member, "source?")
        assert "I can't read that channel" in await answer_to(world.bystander, "catch me up", viewing=secret)
        assert REMOVED in await answer_to(world.bystander, "source?")


async def test_a_guest_who_joins_in_the_middle_of_a_run_ends_its_reading(world):
    team, launch = staff_channel(world, "team"), staff_channel(world, "launch")
    said(world, launch, "We ship on Friday", 2)

    def script(call):
        if call.agent == "main":
            return delegate("workspace_agent", final=True)
        if not call.results:
            return together(*(use("read_channel", channel=name) for name in ("launch", "general")))
        team.members.add(world.guest.id)
        return "Done." if call.results[2:] else use("search_slack", query="Friday")

    world.model.script = script
    async with world.bot(NO_SERIES):
        await world.answer(await world.ask("look around", channel=team))
    assert ["We ship" in result for result in world.model.calls[-1].results] == [True, False, False]


async def test_reading_many_threads_leaves_some_of_slacks_limit_to_other_requests(world):
    world.model.script = researcher
    for number in range(60):
        start = said(world, world.general, f"Topic {number}", 2 - number / 100)
        said(world, world.general, "Agreed", 1, thread=start)
    async with world.bot(NO_SERIES):
        world.slack.enforce_rate_limits()
        for tool, arguments in (("read_channel", {}), ("search_slack", {"query": "Topic"})):
            assert re.search(r"replies in \d\d threads", await result_of(world, tool, **arguments))
        assert "Agreed" in await result_of(world, "read_thread", link=link_to(world, start))
    assert "ratelimited" not in [call.outcome for call in world.slack.calls_to("conversations.replies")]


async def test_a_file_from_another_channel_is_gone_before_a_guest_who_joins_can_ask_for_it(world):
    team, launch = staff_channel(world, "team"), staff_channel(world, "launch")
    plan = await world.slack.say(world.colleague, launch, "The plan", files={"plan.txt": b"PELICAN"})
    world.model.script = lambda call: "Hello." if call.request == "hello" else researcher(call)

    async def files_after_a_request_by(person):
        await world.ask("hello", thread=root, by=person)
        await world.settled()
        return {row["name"] for row in await world.query("SELECT name FROM files")}

    async with world.bot(NO_SERIES):
        root = await world.slack.say(world.member, team, "Ours", files={"own.txt": b"Notes"})
        await world.ask(f"read_thread {json.dumps({'link': link_to(world, plan)})}", thread=root)
        await world.answer(root)
        assert await files_after_a_request_by(world.colleague) == {"own.txt", "plan.txt"}
        team.members.add(world.guest.id)
        assert await files_after_a_request_by(world.guest) == {"own.txt"}
    assert "plan.txt" not in world.model.calls[-1].text
    assert await tables_holding(world, "PELICAN") == set()
