"""Bolt listeners: turn an event into a committed row, then acknowledge."""
