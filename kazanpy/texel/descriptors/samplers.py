"""What native code knows of a sampler: a run-time record, and the state it is compiled for."""

from itertools import product
from typing import NamedTuple

import numpy as np

from kazanpy.jit.language.memory import Record
from kazanpy.jit.language.records import record
from kazanpy.texel.descriptors.state import (
    MAX_ANISOTROPY,
    AddressMode,
    CompareOp,
    Filter,
    ReductionMode,
    Sampler,
)
from kazanpy.texel.descriptors.views import LEVEL_SLOTS
from kazanpy.texel.descriptors.words import EITHER, Words

SAMPLER = record(
    state=np.uint32,
    lod_bias=np.float32,
    min_lod=np.float32,  # neither limit is negative
    max_lod=np.float32,
    anisotropy_squared=np.float32,
    border_color=np.int32,
    custom_border=(np.uint32, 4),
)


class SamplerState(NamedTuple):
    mag_filter: Filter
    min_filter: Filter
    mipmap_mode: Filter
    address_modes: tuple[AddressMode, ...]
    compare: CompareOp
    unnormalized: bool
    anisotropic: bool
    reduction: ReductionMode
    has_custom_border: bool
    seamless: bool

    @staticmethod
    def of(sampler: Sampler) -> "SamplerState":
        return SamplerState(
            sampler.mag_filter,
            sampler.min_filter,
            sampler.mipmap_mode,
            (sampler.address_u, sampler.address_v, sampler.address_w),
            CompareOp.LESS_OR_EQUAL if sampler.compare is None else sampler.compare,
            bool(sampler.unnormalized),
            sampler.max_anisotropy > 1,
            sampler.reduction,
            sampler.custom_border is not None,
            sampler.seamless,
        )


SAMPLER_WORDS = Words(
    SamplerState,
    seamless=(True, False),
    has_custom_border=EITHER,
    mag_filter=Filter,
    min_filter=Filter,
    mipmap_mode=Filter,
    address_modes=product(AddressMode, repeat=3),
    compare=CompareOp,
    unnormalized=EITHER,
    anisotropic=EITHER,
    reduction=ReductionMode,
)


class BoundSampler(NamedTuple):
    record: Record
    """A uniform SAMPLER."""
    state: SamplerState


def sampler_record(sampler: Sampler) -> bytes:
    fields = (
        SAMPLER_WORDS.word(SamplerState.of(sampler)),
        sampler.lod_bias,
        max(0.0, sampler.min_lod),
        max(0.0, min(LEVEL_SLOTS, sampler.max_lod)),
        max(1.0, min(sampler.max_anisotropy, MAX_ANISOTROPY)) ** 2,
        sampler.border_color,
        sampler.custom_border or (0, 0, 0, 0),
    )
    with np.errstate(over="ignore"):
        return np.array(fields, SAMPLER).tobytes()
