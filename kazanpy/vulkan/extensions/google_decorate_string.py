"""Decorations may hold strings."""
