"""The URL in a database's variable decides which kind it is."""

import os

import psycopg
from psycopg.conninfo import conninfo_to_dict

from graph.errors import SetupError
from graph.text.secrets import conceal, conceal_password
from graph.tools.databases.database import Database
from graph.tools.databases.postgresql import Postgresql
from graph.tools.databases.sqlite import Sqlite

_FORMS = "postgresql://role@host/name, mysql://user@host/name or sqlite:///file.db"


def database_at(name: str, variable: str) -> Database:
    if not (url := os.environ.get(variable, "").strip()):
        raise SetupError(f"{variable} is not set. Set it to the URL for [databases.{name}]: {_FORMS}.")
    conceal(url)
    if url.startswith("sqlite:///"):
        return Sqlite(name, url)
    if url.startswith(("mysql://", "mysql+pymysql://", "mariadb://")):
        try:
            from graph.tools.databases.mysql import Mysql
        except ModuleNotFoundError:
            raise SetupError(
                f"[databases.{name}] needs MySQL's driver: install threadtower[mysql]."
            ) from None
        return Mysql(name, url)
    try:
        conceal_password(str(conninfo_to_dict(url).get("password") or ""))
    except psycopg.Error:
        raise SetupError(f"{variable} is not a database's URL. Write it as {_FORMS}.") from None
    return Postgresql(name, url)
