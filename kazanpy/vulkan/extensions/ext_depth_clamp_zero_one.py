"""Depth is always clamped to the range from 0 to 1, unless it is unrestricted."""
