"""Shared memory may be laid out as blocks that alias each other."""
