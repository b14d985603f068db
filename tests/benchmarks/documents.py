"""What a task over a long document costs, and how soon a script has pandas."""

import re
import time
from statistics import median

from graph.text.framing import estimate_tokens
from tests.benchmarks.deployment import OURS, deployed
from tests.benchmarks.job import prose
from tests.benchmarks.neighbours import ask
from tests.benchmarks.table import Figure
from tests.support.documents import pdf, text_at
from tests.support.model import delegate, use

PAGES = 100
_PANDAS = "import time, pandas\nprint('Ready at', time.time())"


async def long_document(postgres_url, sizes):
    """All that the turn sends and gets back, tool definitions included, against the document's text."""
    pages = [
        [*(prose(f"{page} {line}")[:80] for line in range(30)), f"Deadline {page} is in {page} days."]
        for page in range(1, PAGES + 1)
    ]
    content = pdf([[text_at(40, 760 - 14 * row, line) for row, line in enumerate(page)] for page in pages])
    written = []

    def script(call):
        if call.agent == "main":
            return delegate("doc_agent", call.request, final=True)
        if call.agent == "doc_agent" and not call.results:
            return use("read_document", name="contract.pdf", task=call.task)
        written.append("\n".join(re.findall(r"Deadline \d+ is in \d+ days\.", call.text)))
        return written[-1]

    async with deployed(OURS, postgres_url, script) as bot:
        answer = await _answer(bot, "List every deadline.", {"contract.pdf": content})
        assert len(set(re.findall(r"Deadline \d+", answer))) == PAGES, answer
        spent = bot.model.bytes_received / 4 + sum(map(estimate_tokens, written))
    own = sum(estimate_tokens("\n".join(page)) for page in pages)
    return [Figure(f"Tokens for a task over {PAGES} pages, against their own", "", spent, own, max_ratio=1.5)]


async def pandas_script(postgres_url, sizes):
    """From the model's call of the tool to the script's first line after importing pandas."""
    called = []

    def script(call):
        if call.agent == "main":
            return delegate("code_agent", final=True)
        if call.results:
            return call.results[-1]
        called.append(time.time())
        return use("run_python", code=_PANDAS)

    async with deployed(OURS, postgres_url, script) as bot:
        answers = [await _answer(bot, "Run it.") for _ in range(1 + sizes.rounds)]
    first, *later = (
        float(re.search(r"Ready at ([\d.]+)", answer)[1]) - at
        for answer, at in zip(answers, called, strict=True)
    )
    return [
        Figure("A pandas script starts, the first time", "s", first, at_most=3),
        Figure("A pandas script starts, later: median", "s", median(later), at_most=3),
    ]


async def _answer(bot, request, files=None):
    turn = await ask(bot, bot.people[0], request, files)
    await bot.until(lambda: turn.answer, "answer")
    return turn.answer.shown
