"""Prints the coefficients that kazanpy/jit/language/maths.py uses, and the error of each fit."""

import numpy as np


def minimax(variable, target, weight, count):
    """Lawson's iteration. Coefficients are rounded to singles one at a time, lowest first, so
    that the later ones make up for the rounding."""
    columns = np.vander(variable, count, increasing=True) * weight[:, None]
    residue, found = target * weight, []
    for first in range(count):
        emphasis = np.ones_like(variable)
        for _ in range(200):
            root = np.sqrt(emphasis)
            fit = np.linalg.lstsq(columns[:, first:] * root[:, None], residue * root)[0]
            emphasis *= np.abs(columns[:, first:] @ fit - residue)
            emphasis /= emphasis.max()
        found.append(np.float32(fit[0]))
        residue = residue - columns[:, first] * float(found[-1])
    return found, np.abs(residue).max()


def fits():
    x = np.linspace(1e-3, 1, 2000)
    yield "_EXP2", minimax(x, (2**x - 1) / x, x / 2**x, 5)
    f = np.linspace(0.5**0.5 - 1, 2**0.5 - 1, 2000)
    yield "_LOG2", minimax(f, np.log2(1 + f) / f, np.abs(f), 8)
    r = 1.6 * x
    yield "_SIN", minimax(r * r, (np.sin(r) - r) / r**3, r**3 / np.sin(r), 4)
    yield "_COS", minimax(r * r, (np.cos(r) - 1) / r**2, r**2, 4)
    yield "_ATAN", minimax(x * x, (np.arctan(x) - x) / x**3, x**3 / np.arctan(x), 5)
    h = x / 2
    yield "_ASIN", minimax(h * h, (np.arcsin(h) - h) / h**3, h**3 / np.arcsin(h), 3)
    a = x * 0.9999
    yield "_ACOS", minimax(a, (np.arccos(a) / np.sqrt(1 - a) - np.pi / 2) / a, a, 5)


if __name__ == "__main__":
    for name, (coefficients, error) in fits():
        print(f"{name} = ({', '.join(map(str, coefficients))})  # {error:.1e}")
