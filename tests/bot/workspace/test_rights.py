import random
from contextlib import asynccontextmanager

import pytest

from bot.playground.slack import SlackStandIn
from bot.slack.client import identify, open_slack
from bot.slack.directory import Directory
from bot.workspace.people import People
from bot.workspace.rights import ReadingRights
from graph.config.schema import AccessConfig
from graph.errors import ToolError

CHECKS = ("conversations.info", "conversations.members", "users.conversations", "users.info")


@pytest.fixture
async def slack():
    async with SlackStandIn() as slack:
        yield slack


@asynccontextmanager
async def rights_in(slack, **access):
    async with open_slack(slack.bot_token, slack.api_url) as client:
        directory = Directory(client, await identify(client))
        yield ReadingRights(client, directory, People(directory), AccessConfig(**access))


def could_open(user, channel):
    is_member = not (user.guest or user.external or user.enterprise)
    return channel.has(user.id) or (is_member and channel.kind == "channel")


def refusal(readable, name):
    with pytest.raises(ToolError) as refused:
        readable.find(name)
    return str(refused.value)


def random_workspace(slack, chance):
    people = [slack.add_user(f"Sample {n}") for n in range(4)]
    people += [slack.add_user("Sample Guest", guest=True), slack.add_user("Sample Outsider", external=True)]
    people.append(sister := slack.add_user("Sample Sister"))
    slack.join_grid(sister, team_id="T0SISTER")
    sister.enterprise["teams"], sister.team_id = ["T0SISTER"], chance.choice(["T0SISTER", ""])
    for number in range(7):
        members = {chance.choice(people[:4]), *(user for user in people if chance.random() < 0.3)}
        shared = any(user.external for user in members) or chance.random() < 0.1
        channel = slack.add_channel(
            f"c{number}", private=chance.random() < 0.4, shared=shared, members=members
        )
        if chance.random() < 0.2:
            channel.members.remove(slack.bot.id)
    return people


@pytest.mark.parametrize("seed", range(12))
async def test_a_channel_is_readable_just_if_every_reader_could_open_it(slack, seed):
    people = random_workspace(slack, random.Random(seed))
    channels, slack.page_size = list(slack.channels.values()), 4
    joined = [channel for channel in channels if channel.has(slack.bot.id)]
    async with rights_in(slack) as rights:
        for asker in people:
            for place in [slack.dm(asker), *(channel for channel in joined if channel.has(asker.id))]:
                readable = await rights.readable(asker.id, place.id)

                readers = [user for user in people if place.has(user.id)]
                found = {slack.channels[source] for source in readable.by_id}
                assert all(could_open(reader, source) for reader in readers for source in found)
                if place.partner:
                    expected = [channel for channel in joined if could_open(asker, channel)]
                elif place.shared or not set(readers) <= set(people[:4]):
                    expected = []
                else:
                    expected = [channel for channel in joined if not channel.private]
                assert found == {place, *expected}
                for hidden in set(channels) - found:
                    assert refusal(readable, hidden.id) == refusal(readable, "C0NOSUCH")
                    assert refusal(readable, hidden.name).replace(hidden.name, "x") == refusal(readable, "x")


@pytest.mark.parametrize("method", CHECKS)
async def test_only_the_channel_itself_is_readable_if_a_check_fails(slack, method):
    asker, here, _ = slack.add_user("Sample Member"), slack.add_channel("here"), slack.add_channel("launch")
    slack.fail(method, error="missing_scope", times=None)
    async with rights_in(slack) as rights:
        readable = await rights.readable(asker.id, here.id)
    assert list(readable.by_id) == [here.id]
    assert "would not tell me who may see it (missing_scope)" in refusal(readable, "launch")


async def test_a_channel_of_5000_takes_few_calls_and_a_change_counts_at_once(slack):
    slack.page_size = 1000
    asker, *_ = [slack.add_user(f"Sample {n}") for n in range(5000)]
    here, launch = slack.add_channel("here"), slack.add_channel("launch")
    slack.add_channel("unserved")
    async with rights_in(slack, channels=(here.id, launch.id)) as rights:

        async def others():
            slack.calls.clear()
            return [source.id for source in (await rights.readable(asker.id, here.id)).others]

        assert await others() == [launch.id]
        assert len(slack.calls) <= 15
        assert await others() == [launch.id]
        assert len(slack.calls) <= 8

        launch.private = True
        assert await others() == []
        launch.private = False
        slack.add_user("Sample Guest", guest=True)
        assert await others() == []
        assert len(slack.calls) <= 8
