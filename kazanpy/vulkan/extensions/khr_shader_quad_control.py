"""Votes within a quad, and modes that ask for whole quads."""
