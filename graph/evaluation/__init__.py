"""Measure how a team routes requests, and whether its answers are right."""
