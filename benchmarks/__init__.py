"""Measurements of kazanpy beside other Vulkan drivers. Run `python -m benchmarks --help`."""
