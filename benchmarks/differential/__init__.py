"""Seeded random cases, drawn on two contestants and compared. See docs/differential.md."""
