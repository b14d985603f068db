"""Pure functions from typed values to Block Kit."""
