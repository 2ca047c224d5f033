"""Draws each command's result. Nothing here derives a verdict."""
