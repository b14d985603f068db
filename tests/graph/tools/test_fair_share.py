import asyncio
import random

import pytest

from graph.tools.workers.fair_share import FairShare, current_person


def take_all(share, person):
    return sum(share.try_take(person) for _ in range(100))


@pytest.mark.parametrize(
    ("size", "shares"),
    [(1, [1, 0, 0]), (2, [1, 1, 0]), (4, [2, 1, 1]), (10, [8, 1, 1]), (32, [25, 5, 1])],
)
def test_busy_people_leave_room_for_a_newcomer(size, shares):
    share = FairShare(size)
    assert [take_all(share, person) for person in ("ann", "bob", "cy")] == shares


async def test_people_take_turns_however_much_each_has_queued():
    share, served = FairShare(1), []

    async def work(person):
        current_person.set(person)
        async with share.slot():
            served.append(person)
            await asyncio.sleep(0)

    await asyncio.gather(*map(work, "aaaabbbc"))
    assert "".join(served) == "abcababa"


async def test_cancellations_neither_lose_a_slot_nor_break_the_bound():
    share, chance, inside = FairShare(5), random.Random(1), []

    async def work(person):
        async with share.slot(person):
            inside.append(person)
            try:
                assert len(inside) <= 5
                for _ in range(chance.randrange(4)):
                    await asyncio.sleep(0)
            finally:
                inside.remove(person)

    tasks = [asyncio.create_task(work(chance.choice("abcdefg"))) for _ in range(300)]
    while unfinished := [task for task in tasks if not task.done()]:
        chance.choice(unfinished[:10]).cancel()
        await asyncio.sleep(0)

    assert not any(task.exception() for task in tasks if not task.cancelled())
    assert [share.try_take(person) for person in "abcdef"] == [True] * 5 + [False]
