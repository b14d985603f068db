"""Settings for the whole process, which save CPU on every turn."""

import gc
from collections.abc import Callable
from contextvars import Context
from typing import Any

import langsmith
from langsmith.utils import tracing_is_enabled

# Nearly all that a turn allocates is freed without the collector, which by default runs every 700 objects.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 30_000


def tune_process() -> None:
    """Call this once start-up is over."""
    gc.freeze()  # What start-up built lives for good, so the collector need not walk it again.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if not tracing_is_enabled():
        langsmith.set_runtime_overrides(aio_to_thread=_run_in_place)


async def _run_in_place(
    _: object, context: Context, work: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Each middleware's span goes to another thread and back twice, even when nothing is traced."""
    return context.run(work, *args, **kwargs)
