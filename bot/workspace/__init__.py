"""What the bot can read outside a thread: Slack's channels, and the company's documents."""
