"""Postgres: the embedded server, migrations and connections."""
