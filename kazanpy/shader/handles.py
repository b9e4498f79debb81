"""Runs code that is specialised on an image's and a sampler's state, for whichever are bound."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

from kazanpy.errors import SpirvError
from kazanpy.jit.control import Var, loop, when
from kazanpy.jit.kinds import Kind
from kazanpy.jit.lanes import extract, mask_bits
from kazanpy.jit.memory import Record
from kazanpy.jit.ops import select, trailing_zeros
from kazanpy.jit.program import lane_count
from kazanpy.jit.value import TRUE, Value, constant
from kazanpy.shader.bindings import Variant
from kazanpy.shader.context import Shader
from kazanpy.shader.pointers import Descriptor
from kazanpy.shader.values import Data, Opaque
from kazanpy.texel.descriptor import IMAGE, ViewState
from kazanpy.texel.state import Sampler


@dataclass(frozen=True, eq=False)
class SampledImage(Opaque):
    image: Descriptor
    sampler: Descriptor

    @property
    def shape(self) -> Hashable:
        return None

    @property
    def parts(self) -> tuple[Data, ...]:
        return self.image, self.sampler

    def with_parts(self, parts: tuple[Data, ...]) -> Self:
        return replace(self, image=parts[0], sampler=parts[1])


class BoundImage(NamedTuple):
    record: Record
    view: ViewState
    sampler: Sampler
    lanes: Value
    """Those that chose this image."""


Use = Callable[[BoundImage], Sequence[Value]]


def image_of(handle: Data) -> Descriptor:
    image = handle.image if isinstance(handle, SampledImage) else handle
    if not isinstance(image, Descriptor):
        raise SpirvError("the operand is not an image.")
    return image


def with_image(shader: Shader, handle: Data, kinds: Sequence[Kind], use: Use) -> Sequence[Value]:
    """The results of `use`, which has these kinds; zeros for a null descriptor."""
    descriptors = list(handle.parts) if isinstance(handle, SampledImage) else [image_of(handle)]
    if all(each.slot.uniform for each in descriptors):
        return _with_uniform(shader, descriptors, kinds, use, TRUE)
    # The lanes that agree with the first one that is left take their turn together.
    results = [Var(constant(kind, 0), lane_count()) for kind in kinds]
    left = Var(mask_bits(shader.mask))
    with loop() as turns:
        turns.leave(left.value == 0)
        leader, agree, chosen = trailing_zeros(left.value), TRUE, []
        for each in descriptors:
            chosen.append(replace(each, slot=extract(each.slot, leader)))
            agree &= each.slot == chosen[-1].slot
        values = _with_uniform(shader, chosen, kinds, use, agree)
        for result, value in zip(results, values, strict=True):
            result.value = select(agree, value, result.value)
        left.value &= ~mask_bits(agree)
    return [result.value for result in results]


def _with_uniform(
    shader: Shader, descriptors: list[Descriptor], kinds: Sequence[Kind], use: Use, lanes: Value
) -> Sequence[Value]:
    entries = [shader.descriptors[each.slot] for each in descriptors]
    states = [shader.bound.resources[each.resource] for each in descriptors]

    def run(variants: Sequence[Variant]) -> Sequence[Value]:
        view, sampler = variants[0].view, variants[-1].sampler
        if view is None:
            raise SpirvError("the operand is not an image.")
        record = Record(entries[0].address, IMAGE)
        return use(BoundImage(record, view, sampler or Sampler(), lanes))

    certain = all(each.slot.constant for each in descriptors)
    if certain and all(state.complete and len(state.variants) == 1 for state in states):
        return run([state.variants[0] for state in states])
    results = [Var(constant(kind, 0), lane_count()) for kind in kinds]
    for choice in product(*(enumerate(state.variants) for state in states)):
        matches = TRUE
        for entry, (number, _) in zip(entries, choice, strict=True):
            matches &= entry.variant == number
        with when(matches):
            for result, value in zip(results, run([each for _, each in choice]), strict=True):
                result.value = value
    return [result.value for result in results]
