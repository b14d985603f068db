"""Supervisors and specialists, and the one loop that runs them all."""
