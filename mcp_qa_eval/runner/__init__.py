"""Schedules trials, makes them and appends them to the log."""
