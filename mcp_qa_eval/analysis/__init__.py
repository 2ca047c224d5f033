"""Every number and verdict that is derived from a run."""
