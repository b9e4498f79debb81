"""An image's texels lie in the same way in every layout, so the general one costs nothing."""

FEATURES = ["unifiedImageLayouts"]
