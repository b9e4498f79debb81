"""Turns Python's commands into a stream, and submits it."""
