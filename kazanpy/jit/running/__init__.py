"""Kernels as Python meets them: compiled on worker threads, cached on disk, and called."""
