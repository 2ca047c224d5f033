"""Frozen types, ports, settings and errors: what every other part speaks."""
