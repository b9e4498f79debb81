"""Shaders read the CPU's counter of time, so their results differ from run to run."""
