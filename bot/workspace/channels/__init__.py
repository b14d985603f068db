"""The tools that read and search Slack."""
