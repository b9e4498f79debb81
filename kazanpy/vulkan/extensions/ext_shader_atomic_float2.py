"""Atomics on half floats, and atomic minima and maxima of any floats."""
