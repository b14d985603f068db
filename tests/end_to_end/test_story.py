"""The main job, with real processes: a file, two specialists, an answer, a crash, an approval, one email."""

import asyncio
import re

import pytest

from tests.support.model import delegate, use
from tests.support.waiting import eventually

FEEDBACK = b"""id,comment
1,The price is too high
2,Lovely support
3,"Fair price, slow delivery"
4,Price went up again
5,Works as described
"""
COUNT = "SELECT count(*) AS mentions FROM feedback WHERE comment ILIKE '%price%'"


def team(doc_agent_may_answer):
    async def script(call):
        is_email = "email" in call.request
        match call.agent, len(call.results):
            case "main", 0 if is_email:
                return delegate("doc_agent", "Email the last answer.", final=True)
            case "doc_agent", 0 if is_email:
                body = re.search(r"\d+ comments mention price\. [^\n<]*", call.prompt)[0]
                return use("send_email", to="team@example.com", subject="Feedback on price", body=body)
            case "main", 0:
                return delegate("data_agent", "Count the feedback that mentions price.")
            case "data_agent", 0:
                return use("run_sql", sql=COUNT)
            case "data_agent", 1:
                return re.search(r"\| *(\d+) *\|", call.results[0])[1] + " comments mention price."
            case "main", 1:
                return delegate("doc_agent", "Sum up the mood.")
            case "doc_agent", 0:
                await doc_agent_may_answer.wait()
                return "The mood is wary."
        return " ".join(call.results)

    return script


@pytest.mark.parametrize(
    ("over_http", "request_text"),
    [
        (False, "count the feedback that mentions price, then sum up the mood in one sentence"),
        (True, "统计提到价格的反馈，然后用一句话总结情绪"),
    ],
    ids=["socket_mode", "http"],
)
async def test_from_mention_to_one_approved_email(world, over_http, request_text):
    doc_agent_may_answer = asyncio.Event()
    world.over_http, world.model.script = over_http, team(doc_agent_may_answer)
    bot = await world.spawn()

    question = await world.ask(request_text, files={"feedback.csv": FEEDBACK})
    progress = await world.post(question, "progress")
    await world.shows(progress, "doc_agent")
    assert re.search(rf"Working.*data_agent.*{re.escape(COUNT)}.*doc_agent", progress.shown, re.DOTALL)
    assert question.reactions == ["eyes"]
    assert world.model.calls[0].request.startswith(request_text)

    doc_agent_may_answer.set()
    assert (await world.answer(question)).shown.startswith("3 comments mention price. The mood is wary.")
    await world.shows(progress, "Done")
    assert len(world.posts(question, "progress")) == 1

    await world.ask("email that to team@example.com", by=world.colleague, thread=question)
    card = await world.card(question)
    assert card.buttons == ["Approve", "Edit", "Reject"]
    for part in ("team@example.com", "Feedback on price", "3 comments mention price. The mood is wary."):
        assert part in card.shown
    await world.settled()
    assert not world.mail.messages

    await bot.kill()
    await eventually(lambda: not world.slack.live_sockets)
    restarted = await world.spawn()
    seen = card.snapshot()
    await asyncio.gather(*(world.slack.click(world.colleague, seen, "Approve") for _ in range(3)))
    await world.answer(question, 2)
    await world.settled()

    [email] = world.mail.messages
    assert (email["To"], email["Subject"]) == ("team@example.com", "Feedback on price")
    assert email.get_content().strip() == "3 comments mention price. The mood is wary."
    assert re.search(rf"Approved.* by <?@{world.colleague.id}", card.shown)
    assert not card.buttons
    assert len(world.answers(question)) == 2
    assert await restarted.terminate() == 0
    for log in (bot.log, restarted.log):
        assert "price" not in log
        assert '"ERROR"' not in log, log
