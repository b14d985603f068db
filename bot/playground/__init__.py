"""A local Slack, its page, a mailbox and a guided tour. Nothing here knows the bot, except by wire."""
