"""The script off its happy path. The browser test covers the tour itself, with the real team."""

from bot.cli.playground_wiring import for_tour
from bot.playground.tour.script import FOLLOW_UP, NO_MODEL, QUESTION, Asked, Slowly, reply_to
from graph.config.loading import parse_config
from graph.environment import Environment
from graph.prompts import prompt
from graph.text.framing import quote, render
from graph.tools.toolbox import open_toolbox


def asked(tool, request, *results):
    return Asked({tool}, render(quote("request", request, by="Sample Member")), list(results))


def test_a_question_that_only_resembles_the_tours_gets_no_made_up_answer():
    assert reply_to(asked("data_agent", "count the feedback that mentions support")) == NO_MODEL


def test_a_failed_query_is_passed_on_and_yields_no_figures():
    answer = reply_to(asked("data_agent", QUESTION, "Error: there is no table named feedback."))
    assert "needs the sample `feedback.csv`" in answer
    assert answer.endswith("Error: there is no table named feedback.")


def test_a_message_during_the_run_is_acknowledged_and_sends_nobody_astray():
    question, follow_up = (render(quote("request", text)) for text in (QUESTION, FOLLOW_UP))
    added, results = f"{prompt('steering')}\n{follow_up}", ["true | 3 | 2.0\nfalse | 7 | 4.0", "Happy."]
    together = render(quote("request", f"{QUESTION}\n{FOLLOW_UP}"))
    for said in ([question, added], [f"{question}\n\n{added}"], [together]):
        answer = reply_to(Asked.read({"data_agent"}, said, results))
        assert isinstance(answer, Slowly)
        assert answer.startswith("**3 of 10** comments")
        assert (f"you added: “{FOLLOW_UP}”" in answer) == (said != [together])


def test_nothing_is_emailed_before_there_is_an_answer():
    assert "no answer in this thread" in reply_to(asked("send_email", FOLLOW_UP))


def test_a_failure_to_send_is_reported_as_it_came():
    assert reply_to(asked("send_email", FOLLOW_UP, "Error: Nothing was sent.")) == "Error: Nothing was sent."


async def test_the_tour_keeps_only_the_approval_rules_of_its_own_tools(tmp_path):
    rules = "".join(f'[approvals."{name}"]\n' for name in ("tickets.delete_*", "send_*", "execute_sql"))
    config = for_tour(parse_config(f'[mcp.tickets]\ncommand = "tickets"\n{rules}'), "http://127.0.0.1/mcp")

    async with open_toolbox(config, Environment(tmp_path)):
        assert list(config.approvals) == ["send_*", "execute_sql"]
