"""Calls a shader's functions on numpy arrays. Internal, but for the names in `__all__`.

A call is an ordinary dispatch, of the module with a new entry point in which each invocation
loads one element's arguments, calls the function and stores its results. The function's own
instructions are compiled as they are in any shader, so they give the same bits.
"""

from kazanpy.functions.loading import Functions, load_functions

__all__ = ["Functions", "load_functions"]
