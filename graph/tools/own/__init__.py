"""The operator's own Python code."""
