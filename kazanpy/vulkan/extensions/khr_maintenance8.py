"""Small additions: copies between depth and colour, and texel offsets that are not constant."""

FEATURES = ["maintenance8"]
