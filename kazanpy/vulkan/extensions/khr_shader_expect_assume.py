"""Hints for an optimiser, which are accepted and change nothing."""
