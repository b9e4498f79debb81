"""Restarts are found in the same way for every topology."""
