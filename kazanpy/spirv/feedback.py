"""Transform feedback: where in its buffers each word of a stage's outputs is captured."""

from collections.abc import Iterator
from typing import NamedTuple

from kazanpy.errors import InterfaceError
from kazanpy.spirv.grammar import BuiltIn, Decoration, ExecutionMode, Op
from kazanpy.spirv.module import Module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import (
    ArrayType,
    Decorations,
    FloatType,
    IntType,
    StructType,
    Type,
    child_count,
    child_type,
)

_Path = tuple[int, ...]
_Source = tuple[BuiltIn | None, int, int]


class Capture(NamedTuple):
    """One 32-bit word of each vertex. A 64-bit scalar is two, of which the low one comes first."""

    stream: int
    buffer: int
    offset: int  # in bytes, from the start of the vertex
    stride: int
    builtin: BuiltIn | None
    location: int  # 0 for a built-in
    component: int  # of the location, or among the built-in's scalars


def captures(stage: Stage) -> tuple[Capture, ...]:
    """In order of stream, buffer and offset. There are none without the Xfb mode."""
    if ExecutionMode.Xfb not in stage.entry.modes:
        return ()
    sources = _sources(stage)
    found: list[Capture] = []
    for variable in sorted({variable for variable, _ in sources} - stage.outputs.arrayed):
        for path, type, decorations, element in _outputs(stage.module, variable):
            if Decoration.Offset not in decorations or Decoration.XfbBuffer not in decorations:
                continue
            stream, buffer, start, stride = (
                decorations.get(Decoration[name], (0,))[0]
                for name in ("Stream", "XfbBuffer", "Offset", "XfbStride")
            )
            for scalar, offset in _packed(type, path, start):
                for index, source in enumerate(sources[variable, scalar]):
                    place = stream, buffer + element, offset + 4 * index, stride
                    found.append(Capture(*place, *source))
    found.sort(key=lambda capture: capture[:3])
    _check(stage, found)
    return tuple(found)


def emitted_streams(stage: Stage) -> frozenset[int]:
    """Those to which a geometry shader may emit vertices."""
    blocks = (block for function in stage.functions for block in function.blocks.values())
    emits = (each for block in blocks for each in block.body if each.op is Op.EmitStreamVertex)
    numbers = (stage.module.constants.get(each.operands[0]) for each in emits)
    streams = {each.value if each and isinstance(each.value, int) else 0 for each in numbers}
    return frozenset(streams | ({0} if Op.EmitVertex in stage.opcodes else set()))


def _sources(stage: Stage) -> dict[tuple[int, _Path], list[_Source]]:
    """The words of each scalar of each output variable."""
    sources: dict[tuple[int, _Path], list[_Source]] = {}
    for slot in stage.outputs.slots:
        for index, component in enumerate(slot.components):
            element = slot.first + index * slot.count // len(slot.components)
            path = (*slot.path, element) if child_count(slot.type) else slot.path
            sources.setdefault((slot.variable, path), []).append((None, slot.location, component))
    for builtin, (variable, start, type) in stage.outputs.builtins.items():
        for index, (path, _) in enumerate(_packed(type, start, 0)):
            sources[variable, path] = [(builtin, 0, index)]
    return sources


def _outputs(module: Module, variable: int) -> Iterator[tuple[_Path, Type, Decorations, int]]:
    """The variable, or the members of its block if it is they that have offsets. The last number
    counts the elements of an array of blocks, each of which goes to the next buffer."""
    type, own = module.variables[variable].type.pointee, module.decorations(variable)
    block, paths = type, list[_Path]([()])
    while isinstance(block, ArrayType):
        paths = [(*path, index) for path in paths for index in range(child_count(block))]
        block = block.element
    if not isinstance(block, StructType) or (Decoration.Offset in own and not block.block):
        yield (), type, own, 0
        return
    shared: Decorations = {
        name: operands for name, operands in own.items() if name != Decoration.Offset
    }
    for element, path in enumerate(paths):
        if not any(member.offset is not None for member in block.members):
            yield path, block, own, element
            continue
        for index, member in enumerate(block.members):
            yield (*path, index), member.type, {**shared, **member.decorations}, element


def _packed(type: Type, path: _Path, offset: int) -> list[tuple[_Path, int]]:
    """Each scalar with its offset. What holds a 64-bit one starts and ends at a multiple of 8."""
    scalars: list[tuple[_Path, int]] = []

    def place(type: Type, path: _Path, offset: int) -> int:
        alignment = _alignment(type)
        offset += -offset % alignment
        if isinstance(type, IntType | FloatType):
            scalars.append((path, offset))
            return offset + alignment
        for index in range(child_count(type) if type.scalars else 0):
            offset = place(child_type(type, index), (*path, index), offset)
        return offset + -offset % alignment

    place(type, path, offset)
    return scalars


def _alignment(type: Type) -> int:
    if isinstance(type, IntType | FloatType):
        return 8 if type.width == 64 else 4
    if isinstance(type, StructType):
        return max((_alignment(each.type) for each in type.members if each.type.scalars), default=4)
    return _alignment(child_type(type, 0)) if child_count(type) else 4


def _check(stage: Stage, found: list[Capture]) -> None:
    firsts: dict[int, Capture] = {}
    for each in found:
        first = firsts.setdefault(each.buffer, each)
        subject = f"transform feedback buffer {each.buffer} of {stage.name}"
        if (first.stream, first.stride) != (each.stream, each.stride):
            raise InterfaceError(f"the outputs in {subject} differ in Stream or XfbStride.")
        if each.offset + 4 > each.stride:
            raise InterfaceError(
                f"{subject} has an output at offset {each.offset}, past its XfbStride of "
                f"{each.stride}."
            )
