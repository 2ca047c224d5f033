"""Checks pinned answers against the live server, with no model: by a proof, or by a lock."""
