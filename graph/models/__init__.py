"""Calling models, and coping with the ways in which that fails."""
