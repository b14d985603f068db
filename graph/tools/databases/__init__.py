"""The databases that the config names."""

from graph.tools.databases.tools import check_database, database_tools

__all__ = ["check_database", "database_tools"]
