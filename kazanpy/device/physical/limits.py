"""The largest resources that the device takes."""

from kazanpy.errors import LimitError
from kazanpy.free_memory import installed_memory

MAX_IMAGE_SIZE = 16384
"""Texels across or down a 1D or 2D image."""

MAX_IMAGE_SIZE_3D = 2048
MAX_IMAGE_LAYERS = 2048
SAMPLE_COUNTS = (1, 2, 4, 8)

MAX_IMAGE_BYTES = 1 << 31
"""Of all levels and layers together. Native code gathers texels by signed 32-bit offsets."""

MAX_BUFFER_SIZE = (1 << 31) + (1 << 12)
"""In bytes: enough to hold the largest image with its padding."""

MAX_GROUPS = ((1 << 31) - 17, 65535, 65535)
"""Of a dispatch, along each axis. Along x it leaves room to count one more vector of 16."""
VIEWPORT_BOUNDS = (-32768, 32767)


def check_total(what: str, size: int) -> None:
    """Pages are granted before they exist, so allocating each part in turn would not fail."""
    if size > (most := installed_memory()):
        raise LimitError(f"{what} would take {size:,} bytes; this machine has {most:,}. Use less.")
