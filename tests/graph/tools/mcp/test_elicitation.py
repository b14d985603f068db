"""A FastMCP server's questions, in both generations of the protocol, as cards in Slack."""

import pytest
from fastmcp import Context, FastMCP
from fastmcp.server.middleware import Middleware
from mcp import MCPError
from mcp.shared.exceptions import UrlElicitationRequiredError
from mcp_types import (
    METHOD_NOT_FOUND,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitRequestURLParams,
    InputRequiredResult,
)

from tests.support import routines
from tests.support.model import delegate, use
from tests.support.personal import address_in
from tests.support.tickets_server import serving
from tests.support.waiting import eventually

SEATS = {"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}
PAYMENT = "https://billing.example.com/pay?order=1"


class OlderProtocol(Middleware):
    async def on_message(self, context, call_next):
        if context.method == "server/discover":
            raise MCPError(METHOD_NOT_FOUND, "Unknown method")
        return await call_next(context)


class Paywall(Middleware):
    """FastMCP would turn this error into a result, were a tool to raise it."""

    def __init__(self, paid):
        self.paid = paid

    async def on_call_tool(self, context, call_next):
        if context.message.name == "pay" and not self.paid:
            visit = ElicitRequestURLParams(message="Add a card.", url=PAYMENT, elicitation_id="1")
            raise UrlElicitationRequiredError([visit])
        return await call_next(context)


def box_office(begun, paid, *, is_older):
    server = FastMCP("office", middleware=[Paywall(paid)] + [OlderProtocol()] * is_older)

    async def seats(ctx: Context):
        if not ctx.input_responses:
            begun.append(True)
        if is_older:
            reply = await ctx.elicit("How many seats? <!channel>", int)
            return f"{reply.action}: {getattr(reply, 'data', None)}"
        if reply := (ctx.input_responses or {}).get("seats"):
            return f"{reply.action}: {(reply.content or {}).get('value')}"
        form = ElicitRequestFormParams(message="How many seats? <!channel>", requested_schema=SEATS)
        return InputRequiredResult(input_requests={"seats": ElicitRequest(params=form)})

    server.tool(seats, name="look", annotations={"readOnlyHint": True})
    server.tool(seats, name="book")

    @server.tool
    def pay() -> str:
        return "Paid."

    return server


def script(call):
    if call.agent == "main":
        return delegate("clerk", final=True)
    return call.results[-1] if call.results else use(f"office__{call.request}")


@pytest.mark.parametrize("is_older", [False, True])
async def test_forms_and_links_reach_the_asker_and_no_work_is_repeated(world, is_older):
    world.model.script, slack, member, begun, paid = script, world.slack, world.member, [], []

    async def fill_in(root, seats):
        card = await world.card(root)
        assert "The office server asks: How many seats?" in card.shown
        assert card.pings == {member.id}
        await slack.click(member, card, "Answer")
        assert "errors" in await slack.submit(member, {"value": "many"})
        await slack.submit(member, {"value": seats})
        assert f"accept: {seats}" in (await world.answer(root)).shown

    async with serving(box_office(begun, paid, is_older=is_older)) as port:
        config = (
            f'[mcp.office]\nurl = "http://127.0.0.1:{port}/mcp"\nexempt = ["book"]\n'
            '[agents.clerk]\ndescription = "Seats."\ntools = ["office.*"]\n'
        )
        async with world.bot(config):
            await fill_in(await world.ask("book"), "3")
            assert len(begun) == 1
            skipped, paused = await world.ask("book"), await world.ask("look")
            await slack.click(member, await world.card(skipped), "Skip")
            assert "decline" in (await world.answer(skipped)).shown
            await world.card(paused)
            await world.settled()
        async with world.bot(config, clock=(clock := routines.SetClock())):
            await fill_in(paused, "2")
            await routines.add_routine(world, "look")
            clock.advance(hours=1)
            assert "cancel" in (await world.answer(await routines.root(world))).shown

            root = await world.ask("pay")
            await slack.click(member, await world.card(root), "Approve")
            [prompt] = await eventually(lambda: slack.ephemerals(member))
            assert address_in(prompt) == PAYMENT
            assert "office" in prompt.shown
            assert "example.com" not in str([reply.blocks for reply in slack.replies(root)])
            assert await slack.click(member, prompt, "Open the page") == 200
            await world.settled()
            assert slack.ephemerals(member) == [prompt]
        async with world.bot(config):
            paid.append(True)
            await slack.click(member, prompt, "Done")
            assert "Paid." in (await world.answer(root)).shown
            await eventually(lambda: not slack.ephemerals(member))
