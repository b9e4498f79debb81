"""Watching commands as they run: events, statistics and times."""
