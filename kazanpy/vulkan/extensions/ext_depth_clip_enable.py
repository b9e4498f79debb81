"""Clipping by depth has a switch of its own, apart from clamping."""

FEATURES = ["depthClipEnable"]
