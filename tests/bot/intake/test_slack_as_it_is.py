import pytest

from bot.database.pool import open_pool
from bot.playground.slack.records import Refusal
from bot.runs.forgetting import forget
from bot.setup.manifest import build_manifest
from bot.slack.client import identify, open_slack
from bot.slack.directory import Directory
from tests.support.world import text_of


async def test_a_phones_mention_is_answered_and_a_system_notice_is_not(world):
    slack = world.slack
    slack.install(build_manifest("小塔"))
    async with world.bot():
        question = await slack.say(world.member, world.general, f"<@{slack.bot.bot_id}> hello")
        notice = await slack.system_notice(world.member, "You were added to a channel.")
        await world.settled()
    assert len(question.events) == 1
    assert world.answers(question) == ["You said: hello"]
    assert not notice.replies + notice.reactions


async def test_the_stand_in_sends_only_what_a_manifest_that_it_accepts_subscribes_to(world):
    manifest = build_manifest()
    manifest["settings"]["event_subscriptions"]["bot_events"] = ["app_mention"]
    world.slack.install(manifest)
    await world.ask("hello")
    assert {attempt.kind for attempt in world.slack.events.attempts} == {"app_mention"}
    manifest["features"]["bot_user"]["display_name"] = "小塔"
    with pytest.raises(Refusal, match="invalid_manifest"):
        world.slack.install(manifest)


async def test_threads_begun_in_an_outage_are_found_but_a_forgotten_one_stays_forgotten(world):
    slack, direct = world.slack, world.slack.dm(world.member)
    async with world.bot(), open_pool(world.database_url, size=2) as pool:
        chat = await slack.say(world.colleague, world.general, "lunch?")
        await world.ask("first"), await slack.say(world.member, direct, "first")
        forgotten = await world.ask("secret")
        await world.settled()
        await forget(pool, world.general.id, forgotten.ts)
        forgotten.reactors.clear()
        await slack.redeliver(forgotten)
    with slack.outage():
        missed = [await world.ask("lost"), await slack.say(world.member, direct, "lost")]
        await world.ask("lost", thread=chat)
    async with world.bot():
        for root in [*missed, chat]:
            assert text_of(await world.answer(root)) == "You said: lost"
        await world.settled()
        assert not await world.query("SELECT 1 FROM inbox WHERE ts = %s", forgotten.ts)

        await world.ask("again", thread=forgotten)
        await world.settled()
    assert world.answers(forgotten) == ["You said: secret", "You said: again"]


async def test_grid_admins_count_and_ids_stand_in_for_limited_names(world):
    slack = world.slack
    other = slack.add_user("Sample Other Admin", admin=True)
    slack.join_grid(world.admin)
    slack.join_grid(other, team_id="T0SISTER")
    async with open_slack(slack.bot_token, slack.api_url) as client:
        directory = Directory(client, await identify(client))
        assert [(await directory.person(user.id)).is_admin for user in (world.admin, other)] == [True, True]

        limit = slack.fail("users.info", status=429, retry_after=30, times=None)
        ids = [world.member.id, world.colleague.id, world.bystander.id]
        names = await directory.names([*ids, world.admin.id])
    assert names == {each: each for each in ids} | {world.admin.id: world.admin.name}
    assert limit.hits == 1
