"""The tools that specialists work with."""
