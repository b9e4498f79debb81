"""Atomic loads, stores, exchanges and sums of singles and doubles."""
