"""Descriptor sets: their layouts, the pools that hold them, and updates."""
