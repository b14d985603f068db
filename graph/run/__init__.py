"""What every agent of a run shares: its context, its transcript, and how it calls a model or a tool."""
