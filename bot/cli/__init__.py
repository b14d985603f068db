"""The `threadtower` command. Heavy imports stay inside each command, so `--help` is quick."""
