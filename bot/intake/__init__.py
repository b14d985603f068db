"""Bolt listeners: turn an event or a click into a committed row, then acknowledge."""
