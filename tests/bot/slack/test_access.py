import pytest

from tests.support.model import delegate


async def test_it_can_be_kept_to_certain_channels_and_people(world):
    slack = world.slack
    elsewhere, analysts = slack.add_channel("elsewhere"), slack.add_group([world.colleague])
    config = f'[access]\nchannels = ["{world.general.id}"]\npeople = ["{world.member.id}", "{analysts}"]'
    async with world.bot(config):
        served = [await world.ask("hi", by=person) for person in (world.member, world.colleague)]
        unserved = [
            await world.ask("hi", by=world.bystander),
            await world.ask("hi", channel=elsewhere),
            await slack.say(world.member, slack.dm(world.member), "hi"),
        ]
        assert "only from certain people" in await world.whisper(world.bystander)
        await world.settled()
    assert all(world.answers(question) for question in served)
    assert not any(question.replies for question in unserved)


@pytest.mark.parametrize("is_allowed", [False, True])
async def test_external_users_are_served_only_if_the_config_says_so(world, is_allowed):
    partner = world.slack.add_user("Sample Partner", external=True)
    shared = world.slack.add_channel("with-partner", shared=True)
    async with world.bot("[access]\nexternal_users = true" if is_allowed else ""):
        question = await world.ask("hi", by=partner, channel=shared)
        await world.settled()
    assert bool(world.answers(question)) is is_allowed
    assert bool(world.slack.ephemerals(partner)) is not is_allowed


@pytest.mark.parametrize(
    ("turned_on", "expected"),
    [("", {"channel"}), ('"dms", "guests"', {"channel", "dm", "guest"})],
)
async def test_databases_are_off_in_shared_channels_in_dms_and_for_guests(
    world, monkeypatch, turned_on, expected
):
    monkeypatch.setenv("SHOP_URL", world.database_url)
    config = f'[databases.shop]\nurl_env = "SHOP_URL"\n[access]\nprivate_tools = [{turned_on}]'
    world.model.script = lambda call: delegate("data_agent", final=True) if call.agent == "main" else "Done."
    async with world.bot(config):
        await world.ask("channel")
        await world.ask("shared", channel=world.slack.add_channel("with-partner", shared=True))
        await world.ask("dm", channel=world.slack.dm(world.member))
        await world.ask("guest", by=world.guest)
        await world.settled()
    calls = world.model.calls_by("data_agent")
    assert len(calls) == 4
    assert {call.request for call in calls if "query_database" in call.tools} == expected
