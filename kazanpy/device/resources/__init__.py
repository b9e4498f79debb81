"""Buffers and images: views on bytes that someone else may own."""

from kazanpy.device.resources.buffers import ALIGNMENT, Buffer, BufferView
from kazanpy.device.resources.images import Image, ImageView
from kazanpy.device.resources.layout import ImageLayout, full_level_count

__all__ = [
    "ALIGNMENT",
    "Buffer",
    "BufferView",
    "Image",
    "ImageLayout",
    "ImageView",
    "full_level_count",
]
