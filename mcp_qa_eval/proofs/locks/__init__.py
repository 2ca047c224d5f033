"""Locks: the calls of a passing trial and what they returned, replayed to see if its answer still stands."""
