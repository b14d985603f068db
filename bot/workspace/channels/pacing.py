"""Keep the reading of many threads within a share of Slack's rate limit."""

import asyncio
import time
from collections import deque

# Slack allows 50 a minute. The rest is left to the runs that have to read their own thread before they start.
THREADS_A_MINUTE = 40


class ThreadPace:
    """One is shared by all the tool calls of a process."""

    def __init__(self, minute: float = 60) -> None:
        self._minute = minute
        self._turns: deque[float] = deque(maxlen=THREADS_A_MINUTE)

    async def wait_for_turn(self, within: float) -> bool:
        """False, at once, if the turn is more than `within` seconds away."""
        now = time.monotonic()
        wait = max(0, self._turns[0] + self._minute - now) if len(self._turns) == THREADS_A_MINUTE else 0
        if wait > within:
            return False
        self._turns.append(now + wait)
        await asyncio.sleep(wait)
        return True
