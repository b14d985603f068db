"""What a thread keeps between turns: files, notes and history."""
