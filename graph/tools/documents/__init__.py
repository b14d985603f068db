"""`read_document` and `write_document`."""

from graph.environment import Environment
from graph.tools.documents.reading import load_document, read_tool
from graph.tools.documents.writing import write_tool
from graph.tools.tool import Tool

__all__ = ["document_tools", "load_document"]


def document_tools(environment: Environment) -> list[Tool]:
    return [read_tool(environment.cache_dir), write_tool()]
