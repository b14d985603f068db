"""The outbox: ordered, rate-aware posts and uploads."""
