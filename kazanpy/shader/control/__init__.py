"""Branches, loops, switches and calls, under masks of lanes."""
