"""Signing in to a real FastMCP server with its own OAuth, and what becomes of the tokens."""

import asyncio

import pytest
from mcp.shared.auth import OAuthClientInformationFull
from playwright.async_api import expect

from bot.runtime.settings import new_secret_key
from graph.errors import SetupError
from tests.support.browser import open_browser
from tests.support.personal import (
    clerk,
    link_for,
    plain_browser,
    public_settings,
    sign_in,
    tracker,
    way_back,
)
from tests.support.waiting import eventually

PRINTER, VPN = "T-1 The printer", "T-2 The VPN"


async def ask_privately(world, person, request="mine"):
    return await world.ask(request, by=person, channel=world.slack.dm(person))


async def to_the_login(page, link, name):
    await page.goto(link)
    await expect(page.get_by_text(f"If you are not {name}")).to_be_visible()
    await page.get_by_role("link", name="Continue to").click()


async def choose(page, name):
    await page.get_by_role("link", name=f"Sign in as {name}").click()
    await expect(page.get_by_role("heading")).to_have_text("tickets is connected")


@pytest.mark.slow
async def test_two_people_in_a_browser_through_a_kill_an_expiry_and_a_revocation(world):
    world.model.script, settings = clerk, public_settings()
    member, colleague = world.member, world.colleague
    async with tracker() as tickets, open_browser() as page:
        config = tickets.config() + '[limits]\ntakeover_after = "2s"\n'
        first = await world.spawn(config, **settings)
        roots = [await ask_privately(world, person) for person in (member, colleague)]
        pages = [page, await page.context.browser.new_page()]
        await to_the_login(pages[0], await link_for(world, member), member.name)
        await to_the_login(pages[1], await link_for(world, colleague), colleague.name)
        await choose(pages[1], colleague.name)
        answer = (await world.answer(roots[1])).shown
        assert VPN in answer
        assert PRINTER not in answer
        await world.settled()
        assert not world.answers(roots[0])

        await first.kill()
        async with world.bot(config, **settings):
            await choose(pages[0], member.name)
            answer = (await world.answer(roots[0])).shown
            assert PRINTER in answer
            assert VPN not in answer

            tickets.expire("member")
            direct = world.slack.dm(member)  # At its top level, later messages would steer the first.
            threads = [await world.slack.say(member, direct, "A topic.", deliver=False) for _ in range(4)]
            await asyncio.gather(*(world.ask("mine", thread=root) for root in threads))
            for root in threads:
                assert PRINTER in (await world.answer(root)).shown
            assert tickets.refreshes == 1

            tickets.revoke("member")
            root = await ask_privately(world, member, "whoami")
            await to_the_login(pages[0], await link_for(world, member), member.name)
            checkpoints = await world.query("SELECT encode(blob, 'escape') FROM checkpoint_blobs")
            await choose(pages[0], member.name)
            assert "Your token is [hidden]" in (await world.answer(root)).shown

    stored = await world.query("SELECT value FROM oauth_values")
    assert stored
    assert checkpoints
    everything = str([stored, checkpoints, first.log, [c.body for c in world.model.calls], world.slack.calls])
    assert not [token for token in tickets.owners if token in everything]


async def test_a_link_works_once_and_only_in_the_browser_that_opened_it(world):
    world.model.script, slack, member = clerk, world.slack, world.member
    async with (
        tracker() as tickets,
        world.bot(tickets.config(), **public_settings()),
        plain_browser() as own,
        plain_browser() as other,
    ):

        async def new_link():
            await slack.click(member, card, "Connect")
            return await link_for(world, member)

        root = await ask_privately(world, member)
        card, replaced = await world.card(root), await link_for(world, member)
        assert "/oauth/" not in str(card.blocks)
        link = await new_link()
        assert (await own.get(replaced)).status == 410
        back = await way_back(own, link, "member")
        assert (await other.get(link)).status == 410
        assert (await other.get(back)).status == 403
        assert (await other.get(link[:-43] + "%00")).status == 404

        late = await new_link()
        await world.query("UPDATE sign_in_links SET expires_at = now()")
        assert (await own.get(late)).status == 410
        denied = await own.get(await way_back(own, await new_link(), "none"))
        assert "Access was denied" in await denied.text()

        unused = await new_link()
        await slack.click(member, card, "Skip")
        assert "has not connected an account" in (await world.answer(root)).shown
        assert (await own.get(unused)).status == 410


async def test_tokens_outlast_a_change_of_key_gain_a_scope_and_go_when_home_disconnects_them(world):
    world.model.script, slack, member, settings = clerk, world.slack, world.member, public_settings()
    old, new = settings.pop("TOWER_SECRET_KEY"), new_secret_key()
    async with tracker() as tickets:
        with pytest.raises(SetupError, match="needs TOWER_SECRET_KEY"):
            await world.bot(tickets.config(), **settings).__aenter__()
        async with world.bot(tickets.config(), **settings, TOWER_SECRET_KEY=old):
            root = await ask_privately(world, member)
            await sign_in(world, member, "member")
            await world.answer(root)
        async with world.bot(tickets.config(), **settings, TOWER_SECRET_KEY=f"{new},{old}"):
            pass
        async with world.bot(tickets.config(), **settings, TOWER_SECRET_KEY=new):
            assert PRINTER in (await world.answer(await ask_privately(world, member))).shown
            root = await ask_privately(world, member, "archive")
            await sign_in(world, member, "member")
            assert "The archive is empty." in (await world.answer(root)).shown
            before = len(tickets.refresh_tokens)

            await asyncio.gather(slack.open_home(member), slack.open_home(world.colleague))
            assert "Not connected" in (await eventually(lambda: slack.home(world.colleague))).shown
            await slack.click(member, await eventually(lambda: slack.home(member)), "Disconnect")
            await eventually(lambda: "Not connected" in slack.home(member).shown)
            assert len(tickets.refresh_tokens) == before - 1
            await ask_privately(world, member)
            await link_for(world, member)


async def test_doctor_leads_to_an_app_for_a_server_that_registers_none(world, monkeypatch):
    world.model.script, settings = clerk, public_settings()
    async with tracker(registers=False) as tickets:
        _, printed = await world.command("doctor", config=tickets.config(), **settings)
        [uri] = [word for word in printed.split() if word.endswith("/callback")]
        tickets.clients["sample-app"] = OAuthClientInformationFull(
            client_id="sample-app",
            client_secret="sample-app-secret",
            redirect_uris=[uri],
            token_endpoint_auth_method="client_secret_basic",
        )
        monkeypatch.setenv("APP_ID", "sample-app")
        monkeypatch.setenv("APP_SECRET", "sample-app-secret")
        config = tickets.config('client_id_env = "APP_ID"\nclient_secret_env = "APP_SECRET"')
        async with world.bot(config, **settings):
            root = await ask_privately(world, world.member)
            await sign_in(world, world.member, "member")
            assert PRINTER in (await world.answer(root)).shown
