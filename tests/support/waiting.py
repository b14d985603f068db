import asyncio
import inspect
import time


async def eventually(condition, *, timeout=30, every=0.02):
    """Return the first truthy value of `condition`, which may be sync or async."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"not true within {timeout} s: {inspect.getsource(condition).strip()}")
        await asyncio.sleep(every)
