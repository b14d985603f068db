"""The databases that the config names."""

from graph.tools.databases.sql_tools import check_database, database_tools

__all__ = ["check_database", "database_tools"]
