"""The Slack side: intake, runs, approvals and delivery around the agent team."""
