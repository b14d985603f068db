"""SQL, charts and exports over the tables in a thread's files."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graph.environment import Environment
    from graph.tools.tool import Tool


def table_tools(environment: "Environment") -> "list[Tool]":
    # Worker processes import this package too, and must not pay for the Postgres driver.
    from graph.tools.tables.analysis_tools import TableTools

    return TableTools(environment.cache_dir).all()
