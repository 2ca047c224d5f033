"""Scores transcripts made elsewhere by the rule checks, one at a time."""
