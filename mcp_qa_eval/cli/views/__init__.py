"""Draws the result of each command that has no Summary."""
