"""Finds out why a picture is wrong, by running its commands with instrumented kernels.

`checks` and `explanations` are listeners of the device. They turn its events into values that
print as text.
"""
