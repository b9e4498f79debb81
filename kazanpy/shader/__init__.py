"""Turns a SPIR-V entry point into a lane program."""
