"""A hint of which memory should stay in the fastest heap. There is only one."""

FEATURES = ["memoryPriority"]
