"""Sampling: the level of detail, addressing and filtering."""
