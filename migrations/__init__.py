"""Numbered plain SQL. A released file is never edited; a change is a new file."""
