"""Names that the app's manifest and the running bot share. `--help` loads this, so it imports nothing."""

AGENT_SCOPE = "assistant:write"
ASK_SHORTCUT = "ask_about_message"
"""The callback id of the shortcut and of its modal. Installed apps carry it, so it never changes."""
