"""How soon a slow answer begins to show, and what streaming costs."""

import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from statistics import median

from tests.benchmarks.deployment import OURS, deployed
from tests.benchmarks.job import Job, prose
from tests.benchmarks.measures import Usage, take_turns
from tests.benchmarks.table import Figure
from tests.support.model import slowly

_SECONDS = 10
_TOKENS = 500
_NO_STREAMING = "[slack]\nstream = false\n"


@dataclass
class SlowAnswer(Job):
    """One model call, whose `answered_at` is the time of its first token."""

    def _supervise(self, call, number, this_turn):
        self.answered_at[number] = time.monotonic()
        text = f"{prose(number)} {prose(-number - 1)}"
        tokens = [text[at : at + len(text) // _TOKENS] for at in range(0, len(text), len(text) // _TOKENS)]
        return slowly(*(piece for token in tokens for piece in (token, _SECONDS / _TOKENS)))


async def streaming(postgres_url, sizes):
    """The same bot with streaming on and off: on quick answers, and then on slow ones."""
    async with AsyncExitStack() as stack:
        bots = [
            await stack.enter_async_context(deployed(OURS, postgres_url, config=config))
            for config in ("", _NO_STREAMING)
        ]
        await take_turns(bots, sizes.warm_up)
        before = [await Usage.of(bot) for bot in bots]
        await take_turns(bots, sizes.new_threads)
        quick = [(await usage.per(sizes.new_threads)).cpu for usage in before]
        slow, waits = [], []
        for bot in bots:
            bot.model.script = SlowAnswer()
            usage = await Usage.of(bot)
            turns = (await take_turns([bot], sizes.rounds))[bot]
            slow.append((await usage.per(sizes.rounds)).cpu)
            waits.append(median(turn.begun_at - bot.model.script.answered_at[turn.number] for turn in turns))
    answer = f"an answer of {_TOKENS} tokens in {_SECONDS} s"
    return [
        Figure(f"First token to first words, {answer}", "s", waits[0], at_most=1.5),
        Figure("The same, with streaming off", "s", waits[1]),
        Figure(f"Bot CPU for {answer}", "ms", slow[0]),
        Figure("The same, with streaming off", "ms", slow[1]),
        Figure("Bot CPU per turn, new thread with a quick answer", "ms", quick[0]),
        Figure("The same, with streaming off", "ms", quick[1]),
    ]
