"""Rectangular, Bresenham and smooth lines, any of which may be stippled."""

from kazanpy.raster.state.records import SUBPIXEL_BITS

_MODES = ("Rectangular", "Bresenham", "Smooth")
FEATURES = [f"{kind}Lines" for mode in _MODES for kind in (mode.lower(), f"stippled{mode}")]
PROPERTIES = {"lineSubPixelPrecisionBits": SUBPIXEL_BITS}
