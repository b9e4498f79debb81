"""Y'CbCr formats with two planes and no subsampling."""

FEATURES = ["ycbcr2plane444Formats"]
