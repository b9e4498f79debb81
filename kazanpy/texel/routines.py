"""What shaders do to images, as routines that all of them share, or as code to be inlined.

Both forms come from `perform`, so they give the same bytes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kazanpy.jit.graph.kinds import F32, I32, I64, LANES, PTR, Kind
from kazanpy.jit.graph.program import lane_count
from kazanpy.jit.graph.value import Value, broadcast, constant
from kazanpy.jit.language.lanes import lane_numbers
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import resize, select, to_float
from kazanpy.jit.language.records import record
from kazanpy.jit.native.routines import family
from kazanpy.texel.access import storage
from kazanpy.texel.access.fetch import fetch, locate
from kazanpy.texel.access.lookup import SHAPES, Lookup
from kazanpy.texel.descriptors.samplers import SAMPLER, SAMPLER_WORDS, BoundSampler
from kazanpy.texel.descriptors.views import IMAGE, VIEW_WORDS, ViewState, ViewType
from kazanpy.texel.descriptors.words import EITHER, Words
from kazanpy.texel.encoding.codec import value_kind
from kazanpy.texel.sampling.sample import gather, query_lod, sample
from kazanpy.texel.sampling.ycbcr import sample_converted

Operands = Mapping[str, Sequence[Value]]
"""By their names in ROWS."""

_ROW = 2 * LANES
"""Lanes: the most that a shader runs at once."""

_OPERANDS = {
    "coordinates": 4, "lod": 1, "bias": 1, "along_x": 3, "along_y": 3, "offset": 3,
    "reference": 1, "min_lod": 1, "sample": 1, "texel": 8,
}  # fmt: skip
ROWS = record(**{name: (np.int32, (n, _ROW)) for name, n in {"results": 8, **_OPERANDS}.items()})
"""How a routine gets its operands and leaves its results: a row of lanes for each scalar."""


class Action(Enum):
    SAMPLE = auto()
    GATHER = auto()
    QUERY_LOD = auto()
    READ = auto()
    WRITE = auto()


class Operation(NamedTuple):
    """All that an instruction says, but for its operands' values."""

    action: Action
    shape: ViewType
    """That the shader declares, whatever the view's own."""
    integer: bool
    """Whether the shader declares texels of integers."""
    given: tuple[str, ...]
    """The names of the operands, in alphabetical order."""
    component: int = 0
    """That is gathered."""
    wide: bool = False
    """The shader declares 64-bit integers. Each is two scalars: its low word, then its high one."""
    sliced: bool = False
    """The shader declares a 3D storage image."""

    @property
    def filters(self) -> bool:
        return self.action not in (Action.READ, Action.WRITE)

    @property
    def results(self) -> list[Kind]:
        special: dict[Action, list[Kind]] = {Action.QUERY_LOD: [F32] * 2, Action.WRITE: []}
        return special.get(self.action, [self.kind("texel")] * self.count("texel"))

    def count(self, operand: str) -> int:
        """Of its scalars."""
        if operand == "texel":
            return 8 if self.wide else 4
        axes, arrayed = SHAPES[self.shape]
        if self.shape.is_cube:  # without a sampler, the third coordinate is 6 * layer + face
            axes, arrayed = 3, arrayed and self.filters
        if operand == "coordinates":
            return axes + arrayed
        return axes if operand in ("along_x", "along_y", "offset") else _OPERANDS[operand]

    def kind(self, operand: str) -> Kind:
        if operand == "texel":
            return I32 if self.integer else F32
        return F32 if self.filters and operand not in ("offset", "sample") else I32

    def suits(self, view: ViewState) -> bool:
        """If not, the view reads as zero and takes no writes."""
        format = view.format
        if format.is_integer != self.integer or (self.shape.is_cube and not view.has_cubes):
            return False
        if view.conversion:
            return self.action in (Action.SAMPLE, Action.QUERY_LOD) and not self.shape.is_cube
        if self.filters:
            fits = self.wide or format.channels[0].bits < 64
            return view.padded and not view.multisampled and fits
        return self.action is Action.READ or not format.is_compressed


OPERATION_WORDS = Words(
    Operation,
    wide=EITHER,
    sliced=EITHER,
    action=Action,
    shape=ViewType,
    integer=EITHER,
    given=(each for n in range(len(_OPERANDS)) for each in combinations(sorted(_OPERANDS), n)),
    component=range(4),
)


def converted(value: Value, kind: Kind, *, signed: bool = False) -> Value:
    """A float or an integer, at another width."""
    return to_float(value, kind) if kind.is_float else resize(value, kind, signed=signed)


def to_halves(values: Sequence[Value], *, signed: bool) -> list[Value]:
    """Integers as the scalars of a `wide` operation."""
    wide = (resize(value, I64, signed=signed) for value in values)
    return [resize(value >> shift, I32) for value in wide for shift in (0, 32)]


def from_halves(words: Sequence[Value]) -> list[Value]:
    pairs = zip(words[::2], words[1::2], strict=True)
    return [resize(low, I64) | resize(high, I64) << 32 for low, high in pairs]


def _scalar(operands: Operands, name: str) -> Value | None:
    return operands[name][0] if name in operands else None


def _filter(
    operation: Operation, image: Record, view: ViewState, sampler: BoundSampler, operands: Operands
) -> list[Value]:
    lookup = Lookup(
        operands["coordinates"],
        gradients=(operands["along_x"], operands["along_y"]) if "along_x" in operands else None,
        offset=operands.get("offset"),
        **{name: _scalar(operands, name) for name in ("lod", "bias", "reference", "min_lod")},
    )
    if operation.action is Action.GATHER:
        return gather(image, view, sampler, lookup, operation.component)
    if operation.action is Action.QUERY_LOD:
        return query_lod(image, view, sampler, lookup)
    return (sample_converted if view.conversion else sample)(image, view, sampler, lookup)


def perform(
    operation: Operation,
    words: tuple[int, int],
    records: tuple[Pointer, Pointer],
    operands: Operands,
    writing: Value,
) -> list[Value]:
    """`words` are the states of a view that suits the operation and of a sampler, and `records`
    their IMAGE and SAMPLER. Only the lanes in `writing` write."""
    image, view = Record(records[0], IMAGE), VIEW_WORDS.state(words[0])
    view = replace(view, type=operation.shape, sliced=operation.sliced)
    if operation.filters:
        sampler = BoundSampler(Record(records[1], SAMPLER), SAMPLER_WORDS.state(words[1]))
        values = _filter(operation, image, view, sampler, operands)
    else:
        values = _access(operation, image, view, operands, writing)
    if operation.wide:
        return to_halves(values, signed=view.format.numeric.is_signed)
    return [converted(*each) for each in zip(values, operation.results, strict=True)]


def _access(
    operation: Operation, image: Record, view: ViewState, operands: Operands, writing: Value
) -> list[Value]:
    format = view.format
    level, number = _scalar(operands, "lod"), _scalar(operands, "sample")
    where = operands["coordinates"], level, operands.get("offset"), number
    offset, inside = locate(image, view, *where)
    if operation.action is Action.WRITE:
        kind, signed = value_kind(format), format.numeric.is_signed
        texel = from_halves(operands["texel"]) if operation.wide else operands["texel"]
        rgba = [converted(value, kind, signed=signed) for value in texel]
        storage.write(image, format, offset, rgba, inside & writing)
        return []
    if view.padded:
        return fetch(image, view, *where)
    return storage.read(image, format, offset, inside)


@family((PTR, PTR, PTR, I32), OPERATION_WORDS.state, int, int)
def image_routine(
    operation: Operation,
    view_word: int,
    sampler_word: int,
    image: Pointer,
    sampler: Pointer,
    rows_pointer: Pointer,
    bits: Value,
) -> None:
    """Only the lanes that have a bit write, to the image or to the results."""
    if not operation.suits(VIEW_WORDS.state(view_word)):
        return
    rows, lanes = Record(rows_pointer, ROWS), lane_count()
    operands = {
        name: [
            getattr(rows, name).at(i).load(operation.kind(name), lanes)
            for i in range(operation.count(name))
        ]
        for name in operation.given
    }
    mask, records = bits & 1 << lane_numbers() != 0, (image.as_steady(), sampler.as_steady())
    for i, value in enumerate(
        perform(operation, (view_word, sampler_word), records, operands, mask)
    ):
        row = rows.results.at(i)
        row.store(select(mask, broadcast(value, lanes), row.load(value.kind, lanes)))


def fill_rows(rows: Record, operation: Operation, operands: Operands) -> None:
    """With the operands of a call, and zeros for its results."""
    zeros = [constant(kind, 0) for kind in operation.results]
    for name, values in {**operands, "results": zeros}.items():
        for i, value in enumerate(values):
            getattr(rows, name).at(i).store(broadcast(value, lane_count()))
