"""Derivatives and implicit levels of detail in compute shaders."""
