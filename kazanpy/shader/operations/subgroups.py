"""Subgroup operations. A subgroup is the 16 lanes, and its active invocations are `shader.mask`.

An inactive lane may hold anything, so it is replaced before lanes meet: by the identity in
arithmetic, and by zero in shuffles. Lanes combine in one order on every CPU. Helper invocations
take part, as maximal reconvergence requires.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from kazanpy.errors import SpirvError, UnsupportedError
from kazanpy.jit.graph.kinds import I32, I64, LANES, Kind
from kazanpy.jit.graph.value import Value, broadcast, constant
from kazanpy.jit.language import lanes, ops
from kazanpy.jit.language.lanes import LANE, any_lane, mask_bits, shuffle
from kazanpy.jit.language.ops import below, bitcast, resize, select, to_bits
from kazanpy.shader.context import Handler, Shader
from kazanpy.shader.floats import Vector, ignoring_nan, is_half, rounded_to_half
from kazanpy.shader.memory.pointers import as_index
from kazanpy.shader.operations.conversions import join_bits, split_bits
from kazanpy.shader.values import Data, each, kind_of, leaves
from kazanpy.spirv.grammar import BuiltIn, GroupOperation, Op, Scope
from kazanpy.spirv.module import Instruction

_ALL = (1 << LANES) - 1
_ZERO = constant(I32, 0)


def _ballot(bits: Value) -> Data:
    return bits, _ZERO, _ZERO, _ZERO


_MASKS: dict[BuiltIn, Callable[[int, int], bool]] = {
    BuiltIn.SubgroupEqMask: operator.eq,
    BuiltIn.SubgroupGeMask: operator.ge,
    BuiltIn.SubgroupGtMask: operator.gt,
    BuiltIn.SubgroupLeMask: operator.le,
    BuiltIn.SubgroupLtMask: operator.lt,
}


def _mask(builtin: BuiltIn) -> Value:
    relation, every = _MASKS[builtin], range(LANES)
    return constant(I32, [sum(relation(bit, own) << bit for bit in every) for own in every])


BUILTINS: dict[BuiltIn, Callable[[], Data]] = {
    BuiltIn.SubgroupSize: lambda: constant(I32, LANES),
    BuiltIn.SubgroupLocalInvocationId: lambda: LANE,
    **{builtin: partial(lambda it: _ballot(_mask(it)), builtin) for builtin in _MASKS},
}
"""Those that every stage has."""


def _operands(shader: Shader, instruction: Instruction) -> tuple[int, ...]:
    """All after the scope."""
    if shader.value(instruction.operands[0]).constant != Scope.Subgroup:
        raise SpirvError("Vulkan allows it only with the Subgroup scope.")
    return instruction.operands[1:]


def _rule(function: Callable[..., Data]) -> Handler:
    """The handler for a function of the active lanes and the operands' values."""
    return lambda shader, instruction: function(
        shader.mask, *map(shader.value, _operands(shader, instruction))
    )


def _unscoped(function: Callable[..., Data]) -> Handler:
    """Like `_rule`, for the instructions that name no scope."""
    return lambda shader, instruction: function(
        shader.mask, *map(shader.value, instruction.operands)
    )


def _first(active: Value) -> Value:
    return ops.trailing_zeros(mask_bits(active))


def _permute(x: Value, source: Value) -> Value:
    """By words, for which CPUs have an instruction."""
    if isinstance(source.constant, tuple):
        return shuffle(x, [lane % LANES for lane in source.constant])
    if x.kind.bits == 64:
        words = [lanes.permute(word, source) for word in split_bits(to_bits(x), I32)]
        return bitcast(join_bits(words, I64), x.kind)
    if x.kind.bits < 32:
        return resize(lanes.permute(resize(x, I32), source), x.kind)
    return lanes.permute(x, source)


def _read(active: Value, data: Data, source: Value) -> Data:
    """Each lane's copy of the data in lane `source`. A value that all lanes share is its own."""

    def read(x: Value) -> Value:
        if x.uniform:
            return x
        return select(below(source, LANES), _permute(select(active, x, 0), source), 0)

    return each(read, data)


def _reading(source: Callable[[Value], Value]) -> Handler:
    return _rule(lambda active, data, operand: _read(active, data, source(as_index(operand))))


def _read_first(active: Value, data: Data) -> Data:
    return _read(active, data, _first(active))


def _broadcast(active: Value, data: Data, id: Value) -> Data:
    """The lane's number is the same in all active lanes, even where the compiler cannot tell."""
    return _read(active, data, _read_first(active, as_index(id)))


def _cluster_size(given: Value | None) -> int:
    size = LANES if given is None else given.constant
    if not isinstance(size, int) or size < 1 or size.bit_count() != 1:
        raise SpirvError("the cluster size must be a constant power of two.")
    return min(size, LANES)


def _rotate(active: Value, data: Data, delta: Value, cluster: Value | None = None) -> Data:
    last = _cluster_size(cluster) - 1
    return _read(active, data, LANE & ~last | LANE + resize(delta, I32) & last)


def _vote(active: Value, condition: Value) -> Data:
    return _ballot(mask_bits(active & condition))


def _any(active: Value, condition: Value) -> Value:
    return any_lane(active & condition)


def _any_in_quad(active: Value, condition: Value) -> Value:
    votes = active & condition
    in_row = votes | lanes.quad_lane(votes, (1, 0, 3, 2))
    return in_row | lanes.quad_lane(in_row, (2, 3, 0, 1))


def _all(active: Value, condition: Value) -> Value:
    return ~any_lane(active & ~condition)


def _all_equal(active: Value, data: Data) -> Value:
    equal = each(operator.eq, data, _read_first(active, data))
    return _all(active, reduce(operator.and_, leaves(equal)))


def _has_bit(ballot: Vector, index: Value) -> Value:
    return below(index, LANES) & (ballot[0] >> index & 1 != 0)


def _of_ballot(function: Callable[[Value], Value]) -> Handler:
    """The handler for a number that comes from the bits that stand for lanes."""

    def handle(shader: Shader, instruction: Instruction) -> Value:
        bits = shader.value(_operands(shader, instruction)[-1])[0] & _ALL
        kind = kind_of(shader.module.types[instruction.type_id])
        return resize(function(bits), kind, signed=True)

    return handle


_COUNTED = {
    GroupOperation.Reduce: constant(I32, _ALL),
    GroupOperation.InclusiveScan: _mask(BuiltIn.SubgroupLeMask),
    GroupOperation.ExclusiveScan: _mask(BuiltIn.SubgroupLtMask),
}


def _bit_count(shader: Shader, instruction: Instruction) -> Data:
    counted = _COUNTED[GroupOperation(instruction.operands[1])]
    return _of_ballot(lambda bits: ops.count_ones(bits & counted))(shader, instruction)


class _Monoid(NamedTuple):
    combine: Callable[[Value, Value], Value]
    identity: Callable[[Kind], float]

    def padded(self, active: Value, x: Value) -> Value:
        return broadcast(select(active, x, self.identity(x.kind)), LANES)

    def shifted(self, x: Value, distance: int) -> Value:
        order = [lane - distance if lane >= distance else LANES for lane in range(LANES)]
        return shuffle(x, order, constant(x.kind, self.identity(x.kind)))

    def reduce(self, active: Value, x: Value) -> Value:
        return lanes.reduce(self.padded(active, x), self.combine)

    def inclusive(self, active: Value, x: Value) -> Value:
        x = self.padded(active, x)
        for step in range(LANES.bit_length() - 1):
            x = self.combine(self.shifted(x, 1 << step), x)
        return x

    def exclusive(self, active: Value, x: Value) -> Value:
        before = self.shifted(self.inclusive(active, x), 1)
        if x.kind.is_float and self.combine is operator.add:  # the sum of nothing is +0
            return select(_first(active) == LANE, 0.0, before)
        return before

    def clustered(self, size: int, active: Value, x: Value) -> Value:
        x = self.padded(active, x)
        for bit in (1 << step for step in range(size.bit_length() - 1)):
            # The lower lane is always on the left, so that a whole cluster gets the same bits.
            low, high = ([lane & ~bit | side for lane in range(LANES)] for side in (0, bit))
            x = self.combine(shuffle(x, low), shuffle(x, high))
        return x


_MONOIDS = {
    Op.GroupNonUniformIAdd: _Monoid(operator.add, lambda _: 0),
    Op.GroupNonUniformFAdd: _Monoid(operator.add, lambda _: -0.0),  # +0 would turn -0 into +0
    Op.GroupNonUniformIMul: _Monoid(operator.mul, lambda _: 1),
    Op.GroupNonUniformFMul: _Monoid(operator.mul, lambda _: 1.0),
    Op.GroupNonUniformSMin: _Monoid(ops.minimum, lambda kind: (1 << kind.bits - 1) - 1),
    Op.GroupNonUniformUMin: _Monoid(ops.minimum_unsigned, lambda _: -1),
    Op.GroupNonUniformFMin: _Monoid(ignoring_nan(ops.minimum), lambda _: math.inf),
    Op.GroupNonUniformSMax: _Monoid(ops.maximum, lambda kind: 1 << kind.bits - 1),
    Op.GroupNonUniformUMax: _Monoid(ops.maximum_unsigned, lambda _: 0),
    Op.GroupNonUniformFMax: _Monoid(ignoring_nan(ops.maximum), lambda _: -math.inf),
    Op.GroupNonUniformBitwiseAnd: _Monoid(operator.and_, lambda _: -1),
    Op.GroupNonUniformBitwiseOr: _Monoid(operator.or_, lambda _: 0),
    Op.GroupNonUniformBitwiseXor: _Monoid(operator.xor, lambda _: 0),
    Op.GroupNonUniformLogicalAnd: _Monoid(operator.and_, lambda _: 1),
    Op.GroupNonUniformLogicalOr: _Monoid(operator.or_, lambda _: 0),
    Op.GroupNonUniformLogicalXor: _Monoid(operator.xor, lambda _: 0),
}


def _arithmetic(shader: Shader, instruction: Instruction) -> Data:
    monoid, (how, operand, *cluster) = _MONOIDS[instruction.op], _operands(shader, instruction)
    size = _cluster_size(shader.value(cluster[0]) if cluster else None)
    ways: dict[int, Callable[[Value, Value], Value]] = {
        GroupOperation.Reduce: monoid.reduce,
        GroupOperation.InclusiveScan: monoid.inclusive,
        GroupOperation.ExclusiveScan: monoid.exclusive,
        GroupOperation.ClusteredReduce: (
            partial(monoid.clustered, size) if size < LANES else monoid.reduce
        ),
    }
    if how not in ways:
        raise UnsupportedError(f"kazanpy does not support {GroupOperation(how).name}.")
    result = each(partial(ways[how], shader.mask), shader.value(operand))
    return each(rounded_to_half, result) if is_half(shader.module.type_of(operand)) else result


SUBGROUPS: dict[Op, Handler] = {
    Op.GroupNonUniformElect: _rule(lambda active: _first(active) == LANE),
    Op.GroupNonUniformAll: _rule(_all),
    Op.GroupNonUniformAny: _rule(_any),
    Op.GroupNonUniformAllEqual: _rule(_all_equal),
    Op.GroupNonUniformBroadcast: _rule(_broadcast),
    Op.GroupNonUniformBroadcastFirst: _rule(_read_first),
    Op.GroupNonUniformBallot: _rule(_vote),
    Op.GroupNonUniformInverseBallot: _rule(lambda _, ballot: _has_bit(ballot, LANE)),
    Op.GroupNonUniformBallotBitExtract: _rule(lambda _, ballot, i: _has_bit(ballot, as_index(i))),
    Op.GroupNonUniformBallotBitCount: _bit_count,
    Op.GroupNonUniformBallotFindLSB: _of_ballot(
        lambda bits: select(bits == 0, -1, ops.trailing_zeros(bits))
    ),
    Op.GroupNonUniformBallotFindMSB: _of_ballot(lambda bits: 31 - ops.leading_zeros(bits)),
    Op.GroupNonUniformShuffle: _reading(lambda id: id),
    Op.GroupNonUniformShuffleXor: _reading(lambda mask: LANE ^ mask),
    Op.GroupNonUniformShuffleUp: _reading(lambda delta: LANE - delta),
    Op.GroupNonUniformShuffleDown: _reading(lambda delta: LANE + delta),
    Op.GroupNonUniformQuadBroadcast: _reading(lambda index: LANE & ~3 | index & 3),
    Op.GroupNonUniformQuadSwap: _reading(lambda direction: LANE ^ direction + 1 & 3),
    Op.GroupNonUniformRotateKHR: _rule(_rotate),
    Op.GroupNonUniformQuadAnyKHR: _unscoped(_any_in_quad),
    Op.GroupNonUniformQuadAllKHR: _unscoped(lambda active, it: ~_any_in_quad(active, ~it)),
    **dict.fromkeys(_MONOIDS, _arithmetic),
    Op.SubgroupAllKHR: _unscoped(_all),
    Op.SubgroupAnyKHR: _unscoped(_any),
    Op.SubgroupAllEqualKHR: _unscoped(_all_equal),
    Op.SubgroupBallotKHR: _unscoped(_vote),
    Op.SubgroupFirstInvocationKHR: _unscoped(_read_first),
    Op.SubgroupReadInvocationKHR: _unscoped(_broadcast),
}
