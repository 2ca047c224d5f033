"""Verdicts on a trial."""
