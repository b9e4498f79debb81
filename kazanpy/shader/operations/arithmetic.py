"""Arithmetic, comparisons and logic. Nothing traps: x / 0 and x % 0 are both x for integers."""

import math
import operator
from functools import partial, reduce

from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.ops import (
    absolute,
    below,
    divide,
    floor,
    is_nan,
    remainder,
    select,
    trunc,
)
from kazanpy.shader.floats import Rule, add, componentwise, fusing, subtract, whole
from kazanpy.spirv.grammar import Op


def _signed_modulo(x: Value, y: Value) -> Value:
    """Takes the sign of y."""
    rest = remainder(x, y)
    return select((rest != 0) & (rest ^ y < 0), rest + y, rest)


ARITHMETIC: dict[Op, Rule] = {
    Op.SNegate: componentwise(operator.neg),
    Op.IAdd: componentwise(operator.add),
    Op.ISub: componentwise(operator.sub),
    Op.IMul: componentwise(operator.mul),
    Op.SDiv: componentwise(divide),
    Op.UDiv: componentwise(partial(divide, signed=False)),
    Op.SRem: componentwise(remainder),
    Op.SMod: componentwise(_signed_modulo),
    Op.UMod: componentwise(partial(remainder, signed=False)),
    Op.FNegate: componentwise(operator.neg),
    Op.FAdd: fusing(componentwise(add), componentwise(operator.add)),
    Op.FSub: fusing(componentwise(subtract), componentwise(operator.sub)),
    Op.FMul: componentwise(operator.mul),
    Op.FDiv: componentwise(operator.truediv),
    # Not fused: where the quotient rounds up to a whole number, that would give the wrong sign.
    Op.FRem: componentwise(lambda x, y: x - y * trunc(x / y)),
    Op.FMod: componentwise(lambda x, y: x - y * floor(x / y)),
}

COMPARISONS: dict[Op, Rule] = {
    Op.IEqual: componentwise(operator.eq),
    Op.INotEqual: componentwise(operator.ne),
    Op.SLessThan: componentwise(operator.lt),
    Op.SLessThanEqual: componentwise(operator.le),
    Op.SGreaterThan: componentwise(operator.gt),
    Op.SGreaterThanEqual: componentwise(operator.ge),
    Op.ULessThan: componentwise(below),
    Op.ULessThanEqual: componentwise(lambda x, y: ~below(y, x)),
    Op.UGreaterThan: componentwise(lambda x, y: below(y, x)),
    Op.UGreaterThanEqual: componentwise(lambda x, y: ~below(x, y)),
    Op.FOrdEqual: componentwise(operator.eq),
    Op.FOrdNotEqual: componentwise(lambda x, y: (x < y) | (x > y)),
    Op.FOrdLessThan: componentwise(operator.lt),
    Op.FOrdLessThanEqual: componentwise(operator.le),
    Op.FOrdGreaterThan: componentwise(operator.gt),
    Op.FOrdGreaterThanEqual: componentwise(operator.ge),
    Op.FUnordEqual: componentwise(lambda x, y: ~((x < y) | (x > y))),
    Op.FUnordNotEqual: componentwise(operator.ne),
    Op.FUnordLessThan: componentwise(lambda x, y: ~(x >= y)),
    Op.FUnordLessThanEqual: componentwise(lambda x, y: ~(x > y)),
    Op.FUnordGreaterThan: componentwise(lambda x, y: ~(x <= y)),
    Op.FUnordGreaterThanEqual: componentwise(lambda x, y: ~(x < y)),
    Op.IsNan: componentwise(is_nan),
    Op.IsInf: componentwise(lambda x: absolute(x) == math.inf),
}

LOGIC: dict[Op, Rule] = {
    Op.LogicalEqual: componentwise(lambda x, y: ~(x ^ y)),
    Op.LogicalNotEqual: componentwise(operator.xor),
    Op.LogicalAnd: componentwise(operator.and_),
    Op.LogicalOr: componentwise(operator.or_),
    Op.LogicalNot: componentwise(operator.invert),
    Op.Any: whole(partial(reduce, operator.or_)),
    Op.All: whole(partial(reduce, operator.and_)),
}
