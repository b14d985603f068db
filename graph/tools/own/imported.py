"""An operator's own Python tools, named in the config as `module:attribute`."""

import difflib
import importlib
import inspect
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_core import to_json

from graph.errors import OutcomeUnknown, SetupError, ToolError
from graph.text import shorten
from graph.text.secrets import redact
from graph.tools.results import bounded_result
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

logger = logging.getLogger(__name__)


def import_tool(reference: str) -> Tool:
    """Accepts a typed function, a LangChain tool or a `Tool`."""
    found = _find(reference)
    if isinstance(found, Tool):
        return found
    if not (isinstance(found, BaseTool) or inspect.isroutine(found)):
        kind = "a class" if inspect.isclass(found) else f"of type {type(found).__name__}"
        raise SetupError(f"The tool {reference} is {kind}. Name a function, a LangChain tool or a Tool.")
    try:
        return _adapt(found if isinstance(found, BaseTool) else _from_function(found, reference))
    except Exception as error:
        raise SetupError(
            f"The tool {reference} needs parameters that JSON can express: {_describe(error)}"
        ) from error


def _find(reference: str) -> object:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", reference):
        raise SetupError(f"Write the tool {reference!r} as module:attribute, such as shop_tools:find_order.")
    module, path = reference.split(":")
    # Last, so that a stray file in the working directory cannot stand in for a library.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found: object = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            cause = f"there is no module {module}. Install it, or put it in the working directory."
        else:
            cause = f"importing {module} raised {_describe(error)}"
        raise SetupError(f"The tool {reference} cannot be loaded: {cause}") from error
    for name in path.split("."):
        if not hasattr(found, name):
            nearest = difflib.get_close_matches(name, dir(found), n=1)
            hint = f" Did you mean {nearest[0]}?" if nearest else ""
            raise SetupError(f"The tool {reference} cannot be loaded: {module} has no {path}.{hint}")
        found = getattr(found, name)
    return found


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
    async def run(arguments: Arguments, desk: ToolContext) -> str:
        try:
            result = await tool.ainvoke(arguments)
        except ToolError:
            raise
        except (TimeoutError, ConnectionResetError) as error:
            raise OutcomeUnknown(f"{tool.name} may or may not have worked: {_describe(error)}") from error
        except (Exception, SystemExit) as error:
            logger.warning("The tool %s failed", tool.name, exc_info=True)
            raise ToolError(f"{tool.name} failed: {_describe(error)}") from error
        if result is None or isinstance(result, str):
            return bounded_result(result or "")
        return bounded_result(to_json(result, fallback=str, bytes_mode="base64").decode())

    return Tool(tool.name, tool.description, convert_to_openai_tool(tool)["function"]["parameters"], run)


def _describe(error: BaseException) -> str:
    return shorten(redact(" ".join(f"{type(error).__name__}: {error}".split())), 500)
