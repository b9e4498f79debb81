"""The older name of `khr_robustness2`."""
