"""Modules may keep HLSL's semantics and counter buffers, as decorations that change nothing."""
