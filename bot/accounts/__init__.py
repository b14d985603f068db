"""People's own accounts at MCP servers: their tokens, signing in, and where results may be shown."""
