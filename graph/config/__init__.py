"""`tower.toml`: its shape, and how it is read."""
