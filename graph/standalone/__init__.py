"""Run a team with no host: under `langgraph dev`, from a script, or in an evaluation."""
