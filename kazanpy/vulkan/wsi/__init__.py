"""Surfaces and swapchains. Their commands are in `extensions`, apart from the native ones."""
