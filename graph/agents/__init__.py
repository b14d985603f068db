"""The members of a team, each a compiled graph."""
