"""The work that both bots are given, as a script for the model."""

import asyncio
import hashlib
import itertools
import random
import re
import string
import time
from dataclasses import dataclass, field

from tests.support.model import delegate, use

RESULT_BYTES = 1_000
ROWS = 26  # of about 38 bytes each
TOKENS = [hashlib.md5(str(number).encode()).hexdigest() for number in range(ROWS)]

QUERY = f"SELECT id, md5(id::VARCHAR) AS token FROM (SELECT unnest(range({ROWS})) AS id) ORDER BY id"
FILE_QUERY = "SELECT id, token FROM orders ORDER BY id"

_speller = random.Random(0)
_WORDS = ["".join(_speller.choices(string.ascii_lowercase, k=_speller.randint(2, 9))) for _ in range(2_000)]
_FREQUENCIES = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def request(number):
    return f"Please count the orders by region and write a short report on them. This is request {number}."


def orders_file(number):
    """Different for each turn, so that no cache of loaded files can answer."""
    rows = "".join(f"{row},{token},{number}\n" for row, token in enumerate(TOKENS))
    return {"orders.csv": f"id,token,request\n{rows}".encode()}


def prose(seed):
    """Words as unevenly frequent as a language's. Repeated filler would compress to nothing in Postgres."""
    words = random.Random(seed).choices(_WORDS, cum_weights=_FREQUENCIES, k=RESULT_BYTES // 2)
    return " ".join(words)[: RESULT_BYTES - 1] + "."


@dataclass
class Job:
    """Supervisor, data specialist with one query, supervisor, doc specialist, answer: six model calls.

    Without `query` it is supervisor, doc specialist, answer: three calls.
    """

    query: str | None = QUERY
    seconds_per_call: float = 0
    summaries: int = 0
    answered_at: dict = field(default_factory=dict)
    """When the model gave its last reply to each request."""

    async def __call__(self, call):
        await asyncio.sleep(self.seconds_per_call)
        if call.agent == "summarizer":
            self.summaries += 1
            return prose(f"summary {self.summaries}")
        number, this_turn = _current_turn(call)
        if call.agent == "main":
            return self._supervise(call, number, this_turn)
        if call.agent == "data_agent":
            if this_turn[-1:] != ["run_sql"]:
                return use("run_sql", sql=self.query)
            result = call.messages[-1]["content"]
            assert TOKENS[-1] in result, f"the query failed, which would flatter the figures: {result}"
        return prose(f"{call.agent} {number}")

    def _supervise(self, call, number, this_turn):
        for member in ["data_agent", "doc_agent"] if self.query else ["doc_agent"]:
            handoff = f"transfer_to_{member}"
            if member not in this_turn and handoff not in this_turn:
                return use(handoff) if handoff in call.tools else delegate(member, "Do your part of this.")
        self.answered_at[number] = time.monotonic()
        return prose(f"answer {number}")


def _current_turn(call):
    """The request's number, and the tools that have been called since it was made."""
    tools = []
    for message in reversed(call.messages):
        words = (call.request or str(message["content"])) if message["role"] == "user" else ""
        if numbers := re.findall(r"This is request (\d+)", words):
            return int(numbers[-1]), tools[::-1]
        tools += [each["function"]["name"] for each in message.get("tool_calls") or ()]
    raise AssertionError(f"{call.agent} was not shown the request")
