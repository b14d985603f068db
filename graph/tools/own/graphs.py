"""Load an operator's graph: a compiled graph, a builder or a factory, as `langgraph.json` allows."""

import asyncio
import inspect
from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel

from graph.config.hints import suggest
from graph.config.roster import Mount
from graph.errors import SetupError
from graph.tools.own.references import find_in_file, find_in_module

OwnGraph = Pregel[Any, Any, Any, Any]


def load_graph(mount: Mount) -> object:
    """The compiled graph, or the factory that makes it."""
    if (source := mount.reference.rpartition(":")[0]).endswith(".py"):
        found = find_in_file(Path(source), mount.reference, f"mounted_{mount.agent.replace('-', '_')}")
    else:
        found = find_in_module(mount.reference, "graph")
    return found if inspect.isroutine(found) else _checked(found, mount)


@asynccontextmanager
async def opened(found: object, mount: Mount, config: RunnableConfig) -> AsyncIterator[OwnGraph]:
    """A factory is called for each hand-over, with the run's config if it takes one."""
    async with AsyncExitStack() as stack:
        if inspect.isroutine(found):
            found = await asyncio.to_thread(found, *[config][: len(inspect.signature(found).parameters)])
        if inspect.isawaitable(found):
            found = await found
        if isinstance(found, AbstractAsyncContextManager):
            found = await stack.enter_async_context(found)
        elif isinstance(found, AbstractContextManager):
            found = stack.enter_context(found)
        yield _checked(found, mount)


def _checked(found: object, mount: Mount) -> OwnGraph:
    where = f"agents.{mount.agent}"
    try:
        graph = found.compile() if isinstance(found, StateGraph) else found
    except ValueError as error:
        raise SetupError(f"{where}.graph: {mount.reference} does not compile: {error}") from error
    if not isinstance(graph, Pregel):
        raise SetupError(
            f"{where}.graph: {mount.reference} is of type {type(graph).__name__}. "
            "Name a compiled graph, a StateGraph, or a function that returns one."
        )
    if isinstance(graph, CompiledStateGraph):
        # LangGraph drops an unknown input key without a word.
        inputs = graph.builder.schemas[graph.builder.input_schema]
        for setting, key, known in (
            ("input", mount.input, inputs),
            ("output", mount.output, graph.builder.channels),
        ):
            if key not in known:
                hint = suggest(key, list(known))
                raise SetupError(
                    f'{where}.{setting}: the graph has no {setting} "{key}", so name its key. {hint}'
                )
    return graph
