"""All new memory holds zeros, whether or not that is asked for, and no layout changes them."""

FEATURES = ["zeroInitializeDeviceMemory"]
