"""Reading from Slack: its client, people, threads and files."""
