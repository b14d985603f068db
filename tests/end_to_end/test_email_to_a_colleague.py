from tests.support.model import delegate, use


def email_to_the_mention(call):
    if call.agent == "main":
        return delegate("doc_agent", "Send the email.", final=True)
    mention = call.request.rpartition(" is ")[2].rstrip("]")
    return call.results[-1] if call.results else use("send_email", to=mention, subject="Figures", body="Up.")


async def test_a_mention_becomes_an_address_once_the_app_has_the_scope(world):
    world.model.script = email_to_the_mention
    world.member.email, world.colleague.email = "member@example.com", "colleague@example.com"
    world.slack.scopes.discard("users:read.email")
    async with world.bot():
        refused = await world.ask(f"email {world.colleague}", by=world.admin)
        assert "users:read.email" in (await world.answer(refused)).shown

        world.slack.scopes.add("users:read.email")
        root = await world.ask(f"email {world.colleague}")
        card = await world.card(root)
        assert "colleague@example.com" in card.shown
        await world.slack.click(world.member, card, "Approve")
        await world.answer(root)
    [message] = world.mail.messages
    assert (message["To"], message["Reply-To"]) == ("colleague@example.com", "member@example.com")
