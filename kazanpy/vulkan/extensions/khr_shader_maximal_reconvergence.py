"""Lanes always join again where their branches do."""
