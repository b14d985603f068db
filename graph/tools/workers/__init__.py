"""Run risky or heavy work in a process of its own."""
