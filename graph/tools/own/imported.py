"""An operator's own Python tools, named in the config as `module:attribute`."""

import inspect
import logging
import re
from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp
from pydantic_core import to_json

from graph.errors import Halt, OutcomeUnknown, SetupError, ToolError
from graph.text.outside_results import bounded_result
from graph.tools.own.references import describe, find_in_module
from graph.tools.own.replaying import call_with_interrupts
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

logger = logging.getLogger(__name__)


def import_tool(reference: str) -> Tool:
    """Accepts a typed function, a LangChain tool or a `Tool`."""
    found = find_in_module(reference, "tool")
    if isinstance(found, Tool):
        return found
    if not (isinstance(found, BaseTool) or inspect.isroutine(found)):
        kind = "a class" if inspect.isclass(found) else f"of type {type(found).__name__}"
        raise SetupError(f"The tool {reference} is {kind}. Name a function, a LangChain tool or a Tool.")
    try:
        return _adapt(found if isinstance(found, BaseTool) else _from_function(found, reference))
    except Exception as error:
        raise SetupError(
            f"The tool {reference} needs parameters that JSON can express: {describe(error)}"
        ) from error


def _from_function(function: Callable[..., Any], reference: str) -> BaseTool:
    name = re.split("[:.]", reference)[-1]
    is_async = inspect.iscoroutinefunction(function)
    return StructuredTool.from_function(
        func=None if is_async else function,  # LangChain runs a sync function in a thread.
        coroutine=function if is_async else None,
        name=name,
        description=inspect.getdoc(function) or name.replace("_", " "),
    )


def _adapt(tool: BaseTool) -> Tool:
    async def run(arguments: Arguments, context: ToolContext) -> str:
        try:
            result = await call_with_interrupts(tool, arguments, context)
        except (ToolError, Halt, GraphBubbleUp):
            raise
        except (TimeoutError, ConnectionResetError) as error:
            raise OutcomeUnknown(f"{tool.name} may or may not have worked: {describe(error)}") from error
        except (Exception, SystemExit) as error:
            logger.warning("The tool %s failed", tool.name, exc_info=True)
            raise ToolError(f"{tool.name} failed: {describe(error)}") from error
        if result is None or isinstance(result, str):
            return bounded_result(result or "")
        return bounded_result(to_json(result, fallback=str, bytes_mode="base64").decode())

    return Tool(tool.name, tool.description, convert_to_openai_tool(tool)["function"]["parameters"], run)
