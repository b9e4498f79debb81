"""Pointers, arrays and records. Nothing here checks bounds: that is the caller's business."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from kazanpy.jit.kinds import FLOATS, I8, I32, I64, INTEGERS, LANES, PTR, Kind
from kazanpy.jit.ops import resize
from kazanpy.jit.program import current, has_feature
from kazanpy.jit.value import (
    FALSE,
    TRUE,
    Operand,
    Value,
    as_value,
    broadcast,
    constant,
    declare_call,
    effect,
    emit,
    pure,
)

ADDRESS = np.dtype(np.uint64)
"""In a record, a field of this type is a pointer. Use int64 for a 64-bit number."""


@cache
def _offsetting(lanes: int, step: Kind, step_lanes: int) -> tuple[int, str]:
    text = f"getelementptr i8, {PTR.type(lanes)} {{0}}, {step.type(step_lanes)} {{1}}"
    return max(lanes, step_lanes), text


class Pointer:
    """An address, or one for each lane. Adding counts bytes; an I32 offset is signed.

    Memory behind a `steady` pointer can always be read, and does not change while the kernel runs,
    so loads from it are shared and leave loops like any arithmetic.
    """

    def __init__(self, address: Value, *, steady: bool = False) -> None:
        self.address = address
        self.steady = steady

    def __add__(self, offset: Operand) -> Pointer:
        address, step = self.address, as_value(offset)
        if step.lanes == 1 and step.constant == 0:
            return self
        lanes, text = _offsetting(address.lanes, step.kind, step.lanes)
        return Pointer(pure(PTR, lanes, text, (address, step)), steady=self.steady)

    @property
    def is_null(self) -> Value:
        return self.address == 0

    def as_steady(self) -> Pointer:
        return Pointer(self.address, steady=True)

    def _read(self, kind: Kind, lanes: int, text: str, operands: Sequence[Value]) -> Value:
        return (pure if self.steady else emit)(kind, lanes, text, operands)

    def load(self, kind: Kind, lanes: int = 1, mask: Value = TRUE) -> Value:
        """`lanes` consecutive values, or one from each lane's own address. Lanes outside the mask
        touch no memory, and read zero."""
        if not self.address.uniform:
            return self._masked_load("gather", kind, self.address.lanes, mask)
        if mask.constant != 1:
            return self._masked_load("load", kind, lanes, mask)
        return self._read(
            kind, lanes, f"load {kind.type(lanes)}, ptr {{0}}, align 1", [self.address]
        )

    def _masked_load(self, how: str, kind: Kind, lanes: int, mask: Value) -> Value:
        operands = [self.address, broadcast(mask, lanes), constant(kind, 0, lanes)]
        name = f"llvm.masked.{how}.{kind.suffix(lanes)}.{PTR.suffix(self.address.lanes)}"
        return self._read(kind, lanes, declare_call(name, kind.type(lanes), operands), operands)

    def store(self, value: Value, mask: Value = TRUE) -> None:
        """The inverse of `load`. Where lanes share an address, the highest lane wins."""
        if self.address.uniform and mask.constant == 1:
            # LLVM turns a stored blend into AVX's masked store, which is very slow on AMD's CPUs.
            blends = value.op == "select" and not value.uniform and not has_feature("avx512f")
            text = f"store {'volatile ' * blends}{value.type} {{1}}, ptr {{0}}, align 1"
            effect(text, [self.address, value])
            return
        lanes = max(self.address.lanes, value.lanes, mask.lanes)
        how = "store" if self.address.uniform else "scatter"
        operands = [broadcast(value, lanes), self.address, broadcast(mask, lanes)]
        name = f"llvm.masked.{how}.{value.kind.suffix(lanes)}.{PTR.suffix(self.address.lanes)}"
        effect(declare_call(name, "void", operands), operands)

    def load_pointer(self) -> Pointer:
        """The pointer stored here. It is as steady as this one."""
        return Pointer(self.load(PTR), steady=self.steady)

    def load_atomic(self, kind: Kind) -> Value:
        """Sees other threads' stores, and orders nothing."""
        text = f"load atomic {kind}, ptr {{0}} monotonic, align {kind.size}"
        return effect(text, [self.address], kind)

    def atomic(self, operation: str, value: Value) -> Value:
        """One of LLVM's `atomicrmw` operations, such as "add" or "umin". Gives the old value."""
        text = f"atomicrmw {operation} ptr {{0}}, {value.type} {{1}} seq_cst"
        return effect(text, [self.address, value], value.kind)

    def compare_exchange(self, expected: Value, value: Value) -> Value:
        """Stores `value` if `expected` is there, atomically. Gives the old value."""
        kind = value.kind
        text = f"cmpxchg ptr {{0}}, {kind} {{1}}, {kind} {{2}} seq_cst seq_cst"
        pair = effect(text, [self.address, expected, value], Kind(f"{{{kind}, i1}}", 0))
        return emit(kind, 1, f"extractvalue {{{{{kind}, i1}}}} {{0}}, 0", [pair])

    def prefetch(self) -> None:
        operands = [self.address, *(constant(I32, n) for n in (0, 3, 1))]  # read, keep, data
        effect(declare_call("llvm.prefetch.p0", "void", operands), operands)

    def fill(self, byte: int, size: Operand) -> None:
        operands = [self.address, constant(I8, byte), resize(as_value(size), I64), FALSE]
        effect(declare_call("llvm.memset.p0.i64", "void", operands), operands)

    def copy_from(self, source: Pointer, size: Operand) -> None:
        operands = [self.address, source.address, resize(as_value(size), I64), FALSE]
        effect(declare_call("llvm.memmove.p0.p0.i64", "void", operands), operands)


def fence() -> None:
    effect("fence acq_rel")


def ticks() -> Value:
    """An I64 that grows steadily, at a rate that depends on the CPU."""
    return effect(declare_call("llvm.readcyclecounter", "i64", []), [], I64)


def stack(size: int) -> Pointer:
    """`size` bytes of the kernel's stack frame, aligned to 64 and not cleared."""
    function = current.function
    name = function.name("%stack")
    function.allocations.append((name, size))
    return Pointer(Value(PTR, 1, name))


def table(data: bytes) -> Pointer:
    """Constant bytes that are part of the kernel."""
    unit = current.function.unit
    if data not in unit.globals:
        escaped = "\\" + data.hex("\\")
        unit.globals[data] = (
            f"@table{len(unit.globals)} = private constant "
            f'[{len(data)} x i8] c"{escaped}", align 64'
        )
    return Pointer(Value(PTR, 1, unit.globals[data].partition(" ")[0]), steady=True)


class Array:
    """Elements of one numpy dtype. A varying index gathers or scatters."""

    def __init__(self, pointer: Pointer, dtype: Any) -> None:
        self.pointer = pointer
        self.dtype: np.dtype[Any] = np.dtype(dtype)

    def at(self, index: Operand) -> Pointer:
        size = self.dtype.itemsize
        return self.pointer + (index * size if type(index) is int else as_value(index) * size)

    def __getitem__(self, index: Operand) -> Any:
        """A Value, or a Pointer, Array or Record, as the dtype says."""
        return _read(self.at(index), self.dtype)

    def __setitem__(self, index: Operand, value: Operand | Pointer) -> None:
        _write(self.at(index), self.dtype, value)

    def vector(self, first: Operand = 0, lanes: int = LANES) -> Value:
        """Consecutive elements, one in each lane."""
        return self.at(first).load(_kind(self.dtype), lanes)


def spill(value: Value) -> Array:
    """A vector's lanes, on the stack, where a loop can read any one of them with a plain load."""
    lanes = max(value.lanes, LANES)
    memory = stack(value.kind.size * lanes)
    memory.store(broadcast(value, lanes))
    return Array(memory, f"{'f' if value.kind.is_float else 'i'}{value.kind.size}")


class Record:
    """A numpy structured dtype in native memory. Its fields are attributes."""

    pointer: Pointer
    dtype: np.dtype[Any]

    def __init__(self, pointer: Pointer, dtype: np.dtype[Any]) -> None:
        self.__dict__.update(pointer=pointer, dtype=dtype)

    def _field(self, name: str) -> tuple[Pointer, np.dtype[Any]]:
        fields = self.dtype.fields
        if not fields or name not in fields:
            raise AttributeError(name)
        field = fields[name]
        return self.pointer + field[1], field[0]

    def at(self, name: str) -> Pointer:
        return self._field(name)[0]

    def __getattr__(self, name: str) -> Any:
        """A Value, or a Pointer, Array or Record, as the field's dtype says."""
        return _read(*self._field(name))

    def __setattr__(self, name: str, value: Operand | Pointer) -> None:
        _write(*self._field(name), value)


@cache
def _kind(dtype: np.dtype[Any]) -> Kind:
    if dtype == ADDRESS:
        return PTR
    return (FLOATS if dtype.kind == "f" else INTEGERS)[8 * dtype.itemsize]


def _read(pointer: Pointer, dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype:
        element, shape = dtype.subdtype
        return Array(pointer, (element, shape[1:]))
    if dtype.fields:
        return Record(pointer, dtype)
    kind = _kind(dtype)
    return pointer.load_pointer() if kind is PTR else pointer.load(kind)


def _write(pointer: Pointer, dtype: np.dtype[Any], value: Operand | Pointer) -> None:
    """A varying value stored through a uniform pointer fills consecutive elements."""
    kind = _kind(dtype.base)
    stored = value.address if isinstance(value, Pointer) else as_value(value, kind)
    if stored.kind is not kind:
        raise TypeError(f"a field of {kind} cannot hold {stored.kind}")
    pointer.store(broadcast(stored, LANES) if dtype.shape == (LANES,) else stored)
