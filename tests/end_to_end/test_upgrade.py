"""The first release, run from this repository's history, beside today's code on one database."""

import subprocess

import pytest

from tests.support.model import delegate, hang, together, use
from tests.support.waiting import eventually
from tests.support.world import ROOT, mailer, open_world

pytestmark = pytest.mark.slow

FIRST_RELEASE = "9100b3288f68572b2b55ab6e6d1d9d59a8982cc8"
LIMITS = '[limits]\nseries_gap = "0s"\ntakeover_after = "2s"\n'
NESTED = f"""{LIMITS}
[teams.main]
members = ["office", "doc_agent", "data_agent", "code_agent"]
[teams.office]
members = ["doc_agent"]
[channels.{{board}}.approvals.send_email]
approvers = ["members"]
quorum = 2
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("This copy of the repository has no history.")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return str(folder)


def script(call):
    if call.request.startswith("remember"):
        return "Noted." if call.results else use("remember", quote="we count in euros")
    if call.request == "total?":
        if call.agent == "main":
            return delegate("data_agent", final=True)
        return call.results[0] if call.results else use("run_sql", sql="SELECT sum(amount) FROM sales")
    if call.request != "tell the board":
        return mailer(call)
    if call.results and (call.agent != "doc_agent" or len(call.results) == 2):
        return " | ".join(call.results)
    mail = use("send_email", to="board@example.com", subject="Figures", body="Sales are up.")
    return {
        "main": together(delegate("office", "Mail it."), delegate("code_agent", "Check it.")),
        "office": delegate("doc_agent", "Mail it."),
        "doc_agent": together(mail, use("search_history", query="nothing")),
        "code_agent": "Checked.",
    }[call.agent]


async def test_work_that_the_first_release_left_open_goes_on(released, empty_database_url, tmp_path):
    async with open_world(empty_database_url, tmp_path) as world:
        slack, board = world.slack, world.slack.add_channel("board")
        config = NESTED.replace("{board}", board.id)
        world.model.script = lambda call: hang() if "was sent" in call.text else script(call)
        old = await world.spawn(config, PYTHONPATH=released)

        past = await world.ask("remember we count in euros", files={"sales.csv": b"amount\n1200\n34\n"})
        await world.answer(past)
        half_approved = await world.ask("tell the board", channel=board)
        card = await world.card(half_approved)
        await slack.click(world.member, card, "Approve")
        await world.shows(card, "1 of 2")
        await world.settled()
        killed = await world.ask("email team@example.com")
        await slack.click(world.member, await world.card(killed), "Approve")
        await eventually(lambda: "was sent" in world.model.calls[-1].text)
        await old.kill()

        world.model.script = script
        world.model.calls.clear()
        async with world.bot(config):
            await world.answer(killed)
            await slack.click(world.colleague, card, "Approve")
            await world.answer(half_approved)
            finishing = [(call.agent, len(call.results)) for call in world.model.calls]
            await world.ask("total?", thread=past)
            await world.settled()

        # Each of these is a member's last call, so nothing that had finished ran again.
        assert finishing == [("doc_agent", 1), ("doc_agent", 2), ("office", 1), ("main", 2)]
        assert [len(world.posts(root, "approval")) for root in (killed, half_approved)] == [1, 1]
        assert len(world.mail.messages) == 2
        [answer] = world.answers(half_approved)
        assert "Approved by Sample Member, Sample Colleague" in answer
        assert "Checked." in answer
        assert "1234" in world.answers(past)[1]
        assert world.model.calls_by("main")[-1].prompt.count("we count in euros") == 2
        assert not world.model.refusals


async def test_a_replica_of_the_first_release_leaves_a_newer_run_alone(released, world):
    async with world.bot(LIMITS):
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await world.settled()
    old = await world.spawn(LIMITS, PYTHONPATH=released)
    await world.slack.click(world.member, card, "Approve")
    await eventually(lambda: "failed outside any run" in old.log)
    await old.kill()
    async with world.bot(LIMITS):
        await world.answer(root)

    assert [call.agent for call in world.model.calls] == ["main", "doc_agent", "doc_agent"]
    assert len(world.mail.messages) == len(world.posts(root, "approval")) == 1
