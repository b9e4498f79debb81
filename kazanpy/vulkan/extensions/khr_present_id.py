"""A number for each presentation, which `wsi.presenting` keeps with its image."""

FEATURES = ["presentId"]
