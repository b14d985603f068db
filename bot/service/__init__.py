"""The running bot: its parts put together, and its HTTP port."""
