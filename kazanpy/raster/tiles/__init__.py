"""The tile phase: loading, coverage, pending fragments, resolving and storing."""
