"""Vulkan's "Sampling Operations" chapter, transcribed into float64 numpy."""

from itertools import product

import numpy as np

from kazanpy.texel.descriptors.state import AddressMode, Filter
from kazanpy.texel.encoding.formats import Numeric

BORDERS = [(0, 0, 0, 0), (0, 0, 0, 1), (1, 1, 1, 1)]
COMPARISONS = [
    lambda a, b: np.zeros(b.shape),
    np.less,
    np.equal,
    np.less_equal,
    np.greater,
    np.not_equal,
    np.greater_equal,
    lambda a, b: np.ones(b.shape),
]


def mirror(n):
    return np.where(n >= 0, n, -(1 + n))


WRAPS = {
    AddressMode.REPEAT: lambda i, size: i % size,
    AddressMode.MIRRORED_REPEAT: lambda i, size: size - 1 - mirror(i % (2 * size) - size),
    AddressMode.CLAMP_TO_EDGE: lambda i, size: np.clip(i, 0, size - 1),
    AddressMode.CLAMP_TO_BORDER: lambda i, size: np.clip(i, -1, size),
    AddressMode.MIRROR_CLAMP_TO_EDGE: lambda i, size: np.clip(mirror(i), 0, size - 1),
}


def within_level(format, texels, sampler, filter, coordinates, offset, reference):
    """`texels` has an axis for each coordinate, in reverse order, and one for RGBA."""
    sizes = texels.shape[-2::-1]
    bordered = np.empty([size + 2 for size in texels.shape[:-1]] + [4])
    bordered[...] = 0, 0, 0, 1
    for component in format.components:
        bordered[..., component] = BORDERS[sampler.border_color // 2][component]
    bordered[(slice(1, -1),) * len(sizes)] = texels
    modes = sampler.address_u, sampler.address_v, sampler.address_w
    taps = []
    for s, size, step, mode in zip(coordinates, sizes, offset, modes, strict=False):
        u = s.astype(np.float64) * size + step - (0.5 if filter == Filter.LINEAR else 0)
        i = np.floor(u).astype(int)
        weighted = [(i, 1 - (u - i)), (i + 1, u - i)] if filter else [(i, np.ones(len(i)))]
        taps.append([(WRAPS[mode](index, size) + 1, weight) for index, weight in weighted])
    total = 0
    for corner in product(*taps):
        indices, weights = zip(*corner, strict=True)
        texel = bordered[indices[::-1]]
        if reference is not None:
            clamped = np.clip(reference, 0, 1) if format.numeric is Numeric.UNORM else reference
            texel[:, 0] = COMPARISONS[sampler.compare](clamped, texel[:, 0])
        total = total + texel * np.prod(weights, axis=0)[:, None]
    return total


def sample(format, levels, sampler, coordinates, lod, offset=(0, 0, 0), reference=None):
    lod = np.clip(lod.astype(np.float64) + sampler.lod_bias, sampler.min_lod, sampler.max_lod)
    chosen = np.clip(lod, 0, len(levels) - 1)
    if sampler.mipmap_mode == Filter.NEAREST:
        chosen = np.ceil(chosen + 0.5) - 1
    total = 0
    for number, texels in enumerate(levels):
        magnified, minified = (
            within_level(format, texels, sampler, filter, coordinates, offset, reference)
            for filter in (sampler.mag_filter, sampler.min_filter)
        )
        weight = np.maximum(1 - np.abs(chosen - number), 0)
        total = total + np.where(lod[:, None] <= 0, magnified, minified) * weight[:, None]
    return total
