"""A switch for each attachment's write mask."""

FEATURES = ["colorWriteEnable"]
