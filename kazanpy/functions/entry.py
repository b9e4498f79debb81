"""The compute entry point that calls a function once for each element."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kazanpy.api.spelling import has_rows_first
from kazanpy.functions import stages
from kazanpy.functions.catalog import Overload, Parameter
from kazanpy.functions.editing import Editor
from kazanpy.functions.prologue import cut_prologue
from kazanpy.functions.usage import accesses, code_of, globals_of, reached
from kazanpy.functions.values import Leaf, Path, dtype_of, leaves
from kazanpy.spirv.grammar import (
    BuiltIn,
    Capability,
    Decoration,
    ExecutionMode,
    ExecutionModel,
    Op,
    StorageClass,
)
from kazanpy.spirv.module import Module
from kazanpy.spirv.spelling import string_words
from kazanpy.spirv.types import (
    BoolType,
    MatrixType,
    PointerType,
    StructType,
    Type,
    VoidType,
    child_count,
    child_type,
)

GROUP_SIZE = 64

_NARROW = {
    1: ("SPV_KHR_8bit_storage", [Capability.StorageBuffer8BitAccess, Capability.Int8]),
    2: ("SPV_KHR_16bit_storage", [Capability.StorageBuffer16BitAccess]),
}
"""What a buffer of scalars of each size needs."""

Binding = tuple[int, int]
_Place = tuple[Path, tuple[int, ...]]
"""A scalar's leaf, and its index there."""


class Port(NamedTuple):
    """A value that goes in or comes out, and the buffer of each of its leaves."""

    name: str
    dtype: np.dtype[Any]
    bindings: list[Binding]


class Entry(NamedTuple):
    spirv: bytes
    counter: Binding
    """Of the number of elements."""
    arguments: list[Port]
    """The parameters that take values, and then the stage's inputs."""
    resources: dict[str, Binding]
    results: list[Port]


def stage_inputs(overload: Overload) -> dict[str, Type]:
    """Those that the function reads."""
    module = overload.module
    used = _reach(Editor(module), overload).variables
    found = _interface(module, used, StorageClass.Input)
    return {name: module.variables[id].type.pointee for name, id in found.items()}


class _Reach(NamedTuple):
    prologue: int
    functions: list[int]
    variables: set[int]


def _reach(editor: Editor, overload: Overload) -> _Reach:
    module = overload.module
    prologue, code = cut_prologue(editor, overload)
    roots = [overload.function.id, *(e.operands[0] for e in code if e.op == Op.FunctionCall)]
    loaded = (e.operands[0] for e in code if e.op in (Op.Load, Op.AccessChain))
    used = {id for id in loaded if id in module.variables}
    return _Reach(prologue, roots, used.union(*(globals_of(module, id) for id in roots)))


def _interface(module: Module, used: set[int], storage: StorageClass) -> dict[str, int]:
    variables = (module.variables[id] for id in sorted(used))
    return {
        each.name or getattr(each.type.pointee, "name", "") or f"_{each.id}": each.id
        for each in variables
        if each.storage == storage
    }


def write_entry(overload: Overload, varying: Sequence[bool], quads: bool) -> Entry:
    """`varying` says, for each leaf of the arguments, whether it differs between elements."""
    return _Writer(overload, varying).write(quads)


class _Writer(Editor):
    def __init__(self, overload: Overload, varying: Sequence[bool]) -> None:
        super().__init__(overload.module)
        self.overload, self.varying = overload, iter(varying)
        self.rows_first = has_rows_first(self.module)
        self.uint, self.boolean = self.type(Op.TypeInt, 32, 0), self.type(Op.TypeBool)
        taken = (each.get(Decoration.Binding, (0,))[0] for each in self.module.decorated.values())
        self.last_binding = max(taken, default=0)
        self.element = 0
        self.narrow: set[int] = set()
        self.arguments: list[Port] = []
        self.resources: dict[str, Binding] = {}
        self.results: list[Port] = []

    def write(self, quads: bool) -> Entry:
        module, reach = self.module, _reach(self, self.overload)
        functions = reached(module, *reach.functions)
        code = [each for function in functions for each in code_of(function)]
        stages.check_alone(module, code, reach.variables, quads)
        stages.make_private(self)
        if not quads:
            stages.sample_first_level(self, code)
        discarded = stages.record_discards(self, functions)
        self.keep_functions({reach.prologue, *(each.id for each in functions)})

        void, triple = self.type(Op.TypeVoid), self.type(Op.TypeVector, self.uint, 3)
        invocation = self.variable(StorageClass.Input, triple)
        self.declare(Op.Decorate, invocation, Decoration.BuiltIn, BuiltIn.GlobalInvocationId)
        main = self.compute(Op.Function, void, 0, self.type(Op.TypeFunction, void))
        self.emit(Op.Label, self.new_id())
        passed = [each for each in self.overload.parameters if each.passed]
        locals = [self.local(each) for each in passed]
        ids = self.compute(Op.Load, triple, invocation)
        self.element = self.compute(Op.CompositeExtract, self.uint, ids, 0)
        counter, count = self.buffer("count of elements", np.dtype(np.uint32))
        limit = self.compute(Op.Load, self.uint, self.address(counter, self.uint, self.number(0)))
        inside = self.compute(Op.ULessThan, self.boolean, self.element, limit)
        end = self.begin_if(inside)
        self.call(reach, list(zip(passed, locals, strict=True)), discarded)
        self.end_if(end)
        self.emit(Op.Return)
        self.emit(Op.FunctionEnd)

        interface = self.variables() if self.version >= 0x10400 else [invocation]
        name = string_words(self.overload.name)
        self.declare(Op.EntryPoint, ExecutionModel.GLCompute, main, *name, *interface)
        self.declare(Op.ExecutionMode, main, ExecutionMode.LocalSize, GROUP_SIZE, 1, 1)
        for extension, capabilities in (_NARROW[size] for size in sorted(self.narrow)):
            self.declare(Op.Extension, *string_words(extension))
            for capability in capabilities:
                self.declare(Op.Capability, capability)
        ports = self.arguments, self.resources, self.results
        return Entry(self.finish(), count, *ports)

    def begin_if(self, condition: int) -> int:
        then, end = self.new_id(), self.new_id()
        self.emit(Op.SelectionMerge, end, 0)
        self.emit(Op.BranchConditional, condition, then, end)
        self.emit(Op.Label, then)
        return end

    def end_if(self, end: int) -> None:
        self.emit(Op.Branch, end)
        self.emit(Op.Label, end)

    def local(self, parameter: Parameter) -> int:
        """The variable behind a parameter, or 0 if it needs none."""
        passed = parameter.passed
        assert passed
        pointee = passed.pointee if isinstance(passed, PointerType) else passed
        if parameter.type is None:
            id = self.variable(StorageClass.UniformConstant, pointee.id)
            self.name(id, f"argument {parameter.name}")
            self.resources[parameter.name] = self.bind(id)
            return id
        if not isinstance(passed, PointerType):
            return 0
        if passed.storage == StorageClass.Private:
            return self.variable(passed.storage, pointee.id)
        return self.compute(Op.Variable, passed.id, StorageClass.Function)

    def call(self, reach: _Reach, parameters: list[tuple[Parameter, int]], discarded: int) -> None:
        module, function = self.module, self.overload.function
        if (first := next((each for each in code_of(function) if each.line), None)) is not None:
            self.emit(Op.Line, first.file, first.line, 0)
        arguments = []
        for (name, _, direction, type, passed, _), variable in parameters:
            value = variable
            if type and direction != "out":
                value = self.read(name, type)
                if variable:
                    self.emit(Op.Store, variable, value)
            elif passed and not isinstance(passed, PointerType):
                value = variable = self.compute(Op.Load, passed.id, variable)
            arguments.append(variable or value)
        for name, id in _interface(module, reach.variables, StorageClass.Input).items():
            self.emit(Op.Store, id, self.read(name, module.variables[id].type.pointee))
        if reach.prologue:
            self.compute(Op.FunctionCall, self.type(Op.TypeVoid), reach.prologue)
        returns = function.type.result
        result = self.compute(Op.FunctionCall, returns.id, function.id, *arguments)

        changed = [(p.name, p.type, id) for p, id in parameters if p.type and p.direction != "in"]
        uses = [accesses(module, each.id) for each in reached(module, function.id)]
        for name, id in _interface(module, reach.variables, StorageClass.Output).items():
            if any("w" in each.get(id, "") for each in uses):
                changed.append((name, module.variables[id].type.pointee, id))
        if discarded:
            flag = self.compute(Op.Load, self.boolean, discarded)
            end = self.begin_if(self.compute(Op.LogicalNot, self.boolean, flag))
        if not isinstance(returns, VoidType):
            self.give("result", returns, result)
        for name, type, id in changed:
            self.give(name, type, self.compute(Op.Load, type.id, id))
        if discarded:
            self.end_if(end)
            self.give("discarded", BoolType(id=self.boolean), flag)

    def number(self, value: int) -> int:
        return self.constant(self.uint, value)

    def bind(self, variable: int) -> Binding:
        self.last_binding += 1
        self.declare(Op.Decorate, variable, Decoration.DescriptorSet, 0)
        self.declare(Op.Decorate, variable, Decoration.Binding, self.last_binding)
        return 0, self.last_binding

    def stored(self, dtype: np.dtype[Any]) -> int:
        """A bool is a byte, as in numpy."""
        if dtype.kind == "f":
            return self.type(Op.TypeFloat, 8 * dtype.itemsize)
        return self.type(Op.TypeInt, 8 * dtype.itemsize, dtype.kind == "i")

    def buffer(self, name: str, dtype: np.dtype[Any]) -> tuple[int, Binding]:
        """The name has a space in it, so that it is no uniform's."""
        scalar, scalars, block = self.stored(dtype), self.new_id(), self.new_id()
        self.narrow |= {dtype.itemsize} & _NARROW.keys()
        self.declare(Op.TypeRuntimeArray, scalars, scalar)
        self.declare(Op.TypeStruct, block, scalars)
        self.declare(Op.MemberName, block, 0, *string_words(name))
        self.declare(Op.Decorate, scalars, Decoration.ArrayStride, dtype.itemsize)
        self.declare(Op.Decorate, block, Decoration.Block)
        self.declare(Op.MemberDecorate, block, 0, Decoration.Offset, 0)
        variable = self.variable(StorageClass.StorageBuffer, block)
        return variable, self.bind(variable)

    def address(self, buffer: int, scalar: int, index: int) -> int:
        pointer = self.type(Op.TypePointer, StorageClass.StorageBuffer, scalar)
        return self.compute(Op.AccessChain, pointer, buffer, self.number(0), index)

    def port(self, name: str, type: Type, is_result: bool) -> dict[_Place, tuple[int, Leaf]]:
        """Declares a value's buffers, and gives the address of each of this element's scalars."""
        port, addresses = Port(name, dtype_of(type, self.rows_first), []), {}
        (self.results if is_result else self.arguments).append(port)
        for leaf in leaves(port.dtype):
            label = " ".join((name, *leaf.path))
            label = f"{label} of {self.overload.name}" if is_result else f"argument {label}"
            buffer, binding = self.buffer(label, leaf.dtype)
            port.bindings.append(binding)
            step = math.prod(leaf.shape) * (is_result or next(self.varying))
            first = self.compute(Op.IMul, self.uint, self.element, self.number(step))
            for offset, index in enumerate(np.ndindex(leaf.shape)):
                at = self.number(offset)
                at = self.compute(Op.IAdd, self.uint, first, at) if step else at
                addresses[leaf.path, index] = (
                    self.address(buffer, self.stored(leaf.dtype), at),
                    leaf,
                )
        return addresses

    def parts(self, type: Type, place: _Place, flip: bool) -> Iterator[tuple[Type, _Place, bool]]:
        """`flip` marks a matrix's column, whose row comes first in numpy's index."""
        path, index = place
        for at in range(child_count(type)):
            if isinstance(type, StructType):
                inner = (*path, type.member_name(at)), index
            else:
                inner = path, (*index[:-1], at, index[-1]) if flip else (*index, at)
            yield child_type(type, at), inner, isinstance(type, MatrixType) and not self.rows_first

    def read(self, name: str, type: Type) -> int:
        addresses = self.port(name, type, is_result=False)

        def load(type: Type, place: _Place, flip: bool) -> int:
            if place not in addresses or child_count(type):
                parts = [load(*part) for part in self.parts(type, place, flip)]
                return self.compute(Op.CompositeConstruct, type.id, *parts)
            address, leaf = addresses[place]
            stored = self.stored(leaf.dtype)
            value = self.compute(Op.Load, stored, address)
            if isinstance(type, BoolType):
                return self.compute(Op.INotEqual, type.id, value, self.constant(stored, 0))
            return value

        return load(type, ((), ()), False)

    def give(self, name: str, type: Type, value: int) -> None:
        addresses = self.port(name, type, is_result=True)

        def store(value: int, type: Type, place: _Place, flip: bool) -> None:
            for at, part in enumerate(self.parts(type, place, flip)):
                store(self.compute(Op.CompositeExtract, part[0].id, value, at), *part)
            if place in addresses and not child_count(type):
                address, leaf = addresses[place]
                if isinstance(type, BoolType):
                    byte = self.stored(leaf.dtype)
                    one, zero = self.constant(byte, 1), self.constant(byte, 0)
                    value = self.compute(Op.Select, byte, value, one, zero)
                self.emit(Op.Store, address, value)

        store(value, type, ((), ()), False)
