"""A short name for a config, by which a run's record tells one from another."""

import hashlib

from graph.config.schema import Config


def fingerprint(config: Config) -> str:
    """Comments and layout in the file do not change it."""
    return hashlib.sha256(config.model_dump_json(exclude_unset=True).encode()).hexdigest()[:8]
