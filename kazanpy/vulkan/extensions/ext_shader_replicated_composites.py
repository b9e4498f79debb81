"""Composites whose parts are all one value."""
