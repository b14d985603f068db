"""Measure how a model routes requests, without running any tool."""
