"""Clear values: the four words that Vulkan gives one in, and the texel that they become."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kazanpy.errors import UsageError
from kazanpy.jit.graph.kinds import F32, I32, PTR
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, counting
from kazanpy.jit.language.memory import Array, Pointer, table
from kazanpy.jit.language.ops import resize, to_float
from kazanpy.jit.native.routines import family
from kazanpy.jit.running.kernel import rarely_run
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.codec import pack
from kazanpy.texel.encoding.formats import FORMATS, FORMATS_BY_NUMBER, Format, Numeric


def clear_words(format: Format, rgba: Sequence[float]) -> list[int]:
    """For one to four numbers: linear colour, a depth, or integers for an integer format."""
    numeric = format.numeric.name if format.is_integer else "SFLOAT"
    words: list[int] = host.encode(FORMATS[f"R32G32B32A32_{numeric}"], rgba).view("<u4").tolist()
    return words


def _srgb_code(linear: Value) -> Value:
    """Exactly rounded, where a shader's output need only be close."""
    thresholds, code = Array(table(host.srgb_thresholds().tobytes()), np.float32), Var(0)
    with counting(0, 255) as i:
        code.value += resize(linear >= thresholds[i], I32)
    return code.value


@family((PTR, PTR), FORMATS_BY_NUMBER.__getitem__)
@rarely_run
def encode_clear(format: Format, value: Pointer, texel: Pointer) -> None:
    """Writes the whole words of one texel of the format's first plane."""
    if format.block != (1, 1):
        raise UsageError(f"a {format} image cannot be cleared. Copy blocks to it.")
    if format.channels[0].bits == 64:  # the words are those of red and green
        texel.fill(0, format.size)
        texel.copy_from(value, min(format.size, 16))
        return
    rgba = [(value + 4 * i).load(I32 if format.is_integer else F32) for i in range(4)]
    if format.numeric is Numeric.SRGB:
        rgba[:3] = [to_float(_srgb_code(each)) / 255.0 for each in rgba[:3]]
        format = replace(format, numeric=Numeric.UNORM)
    for place, word in enumerate(pack(format, rgba)):
        (texel + 4 * place).store(word)
