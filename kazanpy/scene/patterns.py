"""Textures made by formula. Each maps coordinates, in cells, to a mix from 0 to 1, and tiles."""

from collections.abc import Callable

import numpy as np

from kazanpy.api.arguments import Floats

Pattern = Callable[[Floats, Floats, int, int], Floats]


def checker(x: Floats, y: Floats, cells: int, seed: int) -> Floats:
    return np.asarray((np.floor(x) + np.floor(y)) % 2)


def grid(x: Floats, y: Floats, cells: int, seed: int) -> Floats:
    """Lines an eighth of a cell wide."""
    return np.asarray(((x + 1 / 16) % 1 < 1 / 8) | ((y + 1 / 16) % 1 < 1 / 8), np.float64)


def noise(x: Floats, y: Floats, cells: int, seed: int) -> Floats:
    """Four octaves of value noise."""
    octaves = (_value_noise(x * n, y * n, cells * n, seed * 16 + n) / n for n in (1, 2, 4, 8))
    return np.asarray(sum(octaves) / (15 / 8))


def _value_noise(x: Floats, y: Floats, period: int, seed: int) -> Floats:
    def corner(right: int, down: int) -> Floats:
        column, row = ((x + right) % period).astype(np.uint32), (y + down) % period
        bits = column * np.uint32(0x9E3779B1) ^ row.astype(np.uint32) * np.uint32(0x85EBCA77)
        bits ^= np.uint32(seed * 0x27D4EB2F % 2**32)
        for odd in (0x7FEB352D, 0x846CA68B):
            bits = (bits ^ bits >> 15) * np.uint32(odd)
        return np.asarray(bits / 2**32)

    s, t = (part * part * (3 - 2 * part) for part in (x % 1, y % 1))
    top, bottom = (corner(0, down) * (1 - s) + corner(1, down) * s for down in (0, 1))
    return top * (1 - t) + bottom * t


PATTERNS: dict[str, Pattern] = {"checker": checker, "grid": grid, "noise": noise}


def paint(pattern: Pattern, size: tuple[int, ...], colors: Floats, cells: int, seed: int) -> Floats:
    """Rows of RGBA, from the first colour at a mix of 0 to the second at 1."""
    x, y = ((np.arange(length) + 0.5) * cells / length for length in size)
    mix = pattern(x[None, :], y[:, None], cells, seed)[..., None]
    return np.asarray(colors[0] * (1 - mix) + colors[1] * mix)
