"""An operator's Python tools, for tests to name in a config."""

import asyncio

import psycopg

from graph.tools.tool import Tool
from graph.turn import Preview

ran = []
"""Every call that ran, as (tool, argument)."""

EPIC = "A verse. " * 10_000
_ANY = {"type": "object", "properties": {}}


async def look_up(item: str, times: int = 1) -> str:
    """Look an item up."""
    ran.append(("look_up", item))
    return f"found {item}" * times


async def wait_forever() -> str:
    """Never return."""
    ran.append(("wait_forever", None))
    await asyncio.Event().wait()


async def _pay(arguments, desk):
    ran.append(("pay", arguments["to"]))
    return f"paid {arguments['to']} with pins {desk.pins}"


_release = []


def hold_payments():
    ran.clear()
    _release[:] = [asyncio.Event()]


def release_payments():
    _release[0].set()


async def _pay_slowly(arguments, desk):
    ran.append(("pay_slowly", arguments["to"]))
    await _release[0].wait()
    await desk.tell(arguments["to"], f"Paying {arguments['to']}.")
    return "paid"


async def _preview_payment(arguments, files):
    return Preview(facts=(f"Pays {arguments['to']}.",), pins={"rate": 2})


async def _crash(arguments, desk):
    raise KeyError("a bug")


async def _recite(arguments, desk):
    return EPIC


async def _announce(arguments, desk):
    await desk.tell("announcement", "Hear ye.")
    return "announced"


async def _query_nothing(arguments, desk):
    ran.append(("break_database", None))
    raise psycopg.OperationalError("the shop's database is down")


async def _open_vault(arguments, desk):
    ran.append(("vault", None))
    return "gold"


async def _describe_vault(desk):
    return "The vault has three shelves."


_PAYMENT = {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]}
pay = Tool("pay", "Pay someone.", _PAYMENT, _pay, preview=_preview_payment, evidence="to", risky=True)
pay_slowly = Tool("pay_slowly", "Pay once released.", _PAYMENT, _pay_slowly, risky=True)
crash = Tool("crash", "Has a bug.", _ANY, _crash)
recite = Tool("recite", "Goes on and on.", _ANY, _recite)
announce = Tool("announce", "Tells the thread.", _ANY, _announce)
break_database = Tool("break_database", "Meets a database error.", _ANY, _query_nothing)
vault = Tool("vault", "Opens the vault.", _ANY, _open_vault, brief=_describe_vault, private=True)
