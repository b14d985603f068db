"""The Postgres databases that the config names."""

from graph.tools.databases.tools import database_tools

__all__ = ["database_tools"]
