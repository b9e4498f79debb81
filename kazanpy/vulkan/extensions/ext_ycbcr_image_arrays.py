"""Y'CbCr images may have several layers."""

FEATURES = ["ycbcrImageArrays"]
