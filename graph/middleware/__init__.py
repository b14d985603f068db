"""What wraps the calls of agents to models and tools, one concern a file."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest, ToolErrorMiddleware

from graph.errors import ToolError
from graph.middleware.approval import ApprovalMiddleware
from graph.middleware.reporting import MAX_RESULT_CHARS, ReportingMiddleware
from graph.middleware.selection import SelectionMiddleware
from graph.text import shorten
from graph.text.framing import clean, defuse


def tool_middleware(selection: SelectionMiddleware) -> list[AgentMiddleware[Any, Any, Any]]:
    """What every tool call passes through, from the outside in."""
    return [
        ToolErrorMiddleware(on_error=_for_the_agent),
        selection,
        ReportingMiddleware(),
        ApprovalMiddleware(),
    ]


def _for_the_agent(error: Exception, request: ToolCallRequest) -> str | None:
    if not isinstance(error, ToolError):
        return None
    return defuse(f"Error: {shorten(clean(str(error)), MAX_RESULT_CHARS)}")
