"""The work that every bot is given, as a script for the model."""

import asyncio
import hashlib
import itertools
import json
import random
import re
import string
import time
from dataclasses import dataclass, field

import duckdb

from tests.support.model import delegate, use

RESULT_BYTES = 1_000
ROWS = 26  # of about 38 bytes each
TOKENS = [hashlib.md5(str(number).encode()).hexdigest() for number in range(ROWS)]

QUERY = f"SELECT id, md5(id::VARCHAR) AS token FROM (SELECT unnest(range({ROWS})) AS id) ORDER BY id"
FILE_QUERY = "SELECT id, token FROM orders ORDER BY id"

_speller = random.Random(0)
_WORDS = ["".join(_speller.choices(string.ascii_lowercase, k=_speller.randint(2, 9))) for _ in range(2_000)]
_FREQUENCIES = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_tables = duckdb.connect()
_AGNO_HANDOFF = "delegate_task_to_member"
_TASK = "Do your part of this."
# Providers cache a prompt in blocks of about 128 tokens.
_CACHE_BLOCK_BYTES = 512


def run_sql(sql: str) -> str:
    """Run a DuckDB query and return its rows."""
    with _tables.cursor() as cursor:
        return "\n".join(" | ".join(map(str, row)) for row in cursor.execute(sql).fetchall())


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
    uncached_bytes: int = 0
    """All of each prompt that follows its longest beginning in common with an earlier one."""
    _prefixes: set = field(default_factory=set)

    async def __call__(self, call):
        self._count_uncached(call)
        await asyncio.sleep(self.seconds_per_call)
        agent = re.search(r"You are (main|summarizer|\w+_agent),", call.system)[1]
        if agent == "summarizer":
            self.summaries += 1
            return prose(f"summary {self.summaries}")
        number, this_turn = _current_turn(call)
        if agent == "main":
            return self._supervise(call, number, this_turn)
        if agent == "data_agent":
            if this_turn[-1:] != ["run_sql"]:
                return use("run_sql", sql=self.query)
            result = call.messages[-1]["content"]
            assert TOKENS[-1] in result, f"the query failed, which would flatter the figures: {result}"
        return prose(f"{agent} {number}")

    def _supervise(self, call, number, this_turn):
        for member in ["data_agent", "doc_agent"] if self.query else ["doc_agent"]:
            handoff = f"transfer_to_{member}"
            if member in this_turn or handoff in this_turn:
                continue
            if _AGNO_HANDOFF in call.tools:
                # An Agno member sees only its task, so the request goes with it.
                return use(_AGNO_HANDOFF, member_id=member, task=f"{_TASK} {request(number)}")
            return use(handoff) if handoff in call.tools else delegate(member, _TASK)
        self.answered_at[number] = time.monotonic()
        return prose(f"answer {number}")

    def _count_uncached(self, call):
        prompt, digest = json.dumps([call.functions, call.messages]).encode(), hashlib.md5()
        for start in range(0, len(prompt), _CACHE_BLOCK_BYTES):
            digest.update(block := prompt[start : start + _CACHE_BLOCK_BYTES])
            if digest.digest() not in self._prefixes:
                self._prefixes.add(digest.digest())
                self.uncached_bytes += len(block)


def _current_turn(call):
    """The request's number, and the tools or members that have been called since it was made."""
    tools = []
    for message in reversed(call.messages):
        words = (call.request or str(message["content"])) if message["role"] == "user" else ""
        if numbers := re.findall(r"This is request (\d+)", words):
            return int(numbers[-1]), tools[::-1]
        for function in (each["function"] for each in message.get("tool_calls") or ()):
            tools.append(json.loads(function["arguments"]).get("member_id", function["name"]))
    raise AssertionError(f"{call.agent} was not shown the request")
