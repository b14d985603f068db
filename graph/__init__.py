"""The agent team. It knows nothing of Slack, the queue or `bot`."""
