import asyncio

from bot.workspace.channels.pacing import THREADS_A_MINUTE, ThreadPace


async def test_a_turn_beyond_the_minutes_share_is_waited_for_only_with_enough_patience():
    pace = ThreadPace(minute=0.2)
    turns = await asyncio.gather(*(pace.wait_for_turn(0) for _ in range(THREADS_A_MINUTE + 1)))

    assert turns == [True] * THREADS_A_MINUTE + [False]
    assert await pace.wait_for_turn(1)
