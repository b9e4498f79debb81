"""It names more colour spaces, and requires none. Surfaces have only sRGB."""
