"""Vulkan's C interface: its declarations, structs and handles, and the two kinds of entry point."""
