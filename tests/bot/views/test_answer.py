import pytest

from bot.notices import AnswerPart
from bot.playground.slack import content
from bot.playground.slack.block_kit import accept_message_blocks
from bot.playground.slack.records import Refusal
from bot.views import messages
from bot.views.markdown import split_markdown


@pytest.mark.parametrize("form", [messages.render, messages.plainest])
@pytest.mark.parametrize("code", ["@group.command()", "@channel.setter", 'say("<!here> <@U1> @everyone")'])
def test_code_and_addresses_copy_unchanged_and_nothing_pings(form, code):
    [markdown] = split_markdown(f"Ask ada@here.com, <!channel>\n\n```py\n{code}\n```\n\nDone.", people=[])
    message = form(AnswerPart(run_id=1, markdown=markdown, is_last=True))
    blocks = accept_message_blocks(message["blocks"])
    shown = content.shown(blocks) or content.unescape(message["text"])
    assert all(words in shown for words in (code, "ada@here.com", "Done."))
    assert not content.pings(message["text"], blocks)


@pytest.mark.parametrize(
    "markdown", ["| a |\n|---|\n| 1 |\n\n" * 2, "# Title\n\nWords.\n\n" * 26, "😀" * 6_001], ids=len
)
def test_what_slack_refuses_whole_it_takes_once_split(markdown):
    with pytest.raises(Refusal):
        accept_message_blocks([{"type": "markdown", "text": markdown}])
    for part in split_markdown(markdown, people=[]):
        accept_message_blocks(messages.render(AnswerPart(run_id=1, markdown=part, is_last=True))["blocks"])
