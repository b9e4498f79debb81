"""Modules may keep the source's names of types, as decorations that change nothing."""
