"""Each entry of the tables of pure operations, at each width, against numpy or Python integers."""

import itertools
import math

import numpy as np
import pytest

from kazanpy.jit.graph.kinds import BOOL, F32, I32, LANES, PTR
from kazanpy.jit.graph.value import TRUE, broadcast, constant
from kazanpy.jit.language.lanes import extract
from kazanpy.jit.running.kernel import emit_text
from kazanpy.shader.floats import scalar_of
from kazanpy.shader.operations.derivatives import DERIVATIVES
from kazanpy.shader.operations.glsl import GLSL_PURE
from kazanpy.shader.operations.pure_operations import PURE
from kazanpy.shader.values import Operation, from_storage, leaves, scalar_constant, to_storage
from kazanpy.spirv.grammar import GLSL, Op
from kazanpy.spirv.types import (
    ArrayType,
    BoolType,
    FloatType,
    IntType,
    MatrixType,
    StructType,
    VectorType,
)
from tests.cpus import assert_same_bits, on_every_cpu
from tests.lanewise import lanewise
from tests.operation_cases import CASES, ROWS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOAT = FloatType(32)


def rule_of(op):
    return GLSL_PURE[op] if isinstance(op, GLSL) else PURE[op]


def type_of(array):
    """Axis 0 counts invocations, and a matrix is indexed by column first."""
    kind, width = array.dtype.kind, 8 * array.itemsize
    type = {"b": BoolType(), "f": FloatType(width)}.get(kind) or IntType(width, kind == "i")
    for wrap, count in zip((VectorType, MatrixType), array.shape[:0:-1], strict=False):
        type = wrap(type, count)
    return type


def execute(op, arguments, like, literals=(), exact=False, lanes=LANES, alternate=False):
    """Runs an instruction. `like` has an array for each member of the result, to give its type.
    With `alternate`, every other scalar is made uniform."""
    types = [type_of(argument) for argument in arguments]
    result = type_of(like[0]) if len(like) == 1 else StructType(())

    def nested(values, scalar, shape):
        if shape:
            return tuple(nested(values, scalar, shape[1:]) for _ in range(shape[0]))
        bits = next(values)
        return bits != 0 if isinstance(scalar, BoolType) else from_storage(scalar, bits)

    def flattened(data, scalar, shape):
        if not shape:
            assert data.uniform or lanes > 1
            return [data if data.kind is BOOL else to_storage(scalar, data)]
        assert len(data) == shape[0]
        return [bits for part in data for bits in flattened(part, scalar, shape[1:])]

    def emit(*values):
        supply = (extract(x, 0) if alternate and i % 2 == 0 else x for i, x in enumerate(values))
        pairs = zip(types, arguments, strict=True)
        data = [nested(supply, scalar_of(type), array.shape[1:]) for type, array in pairs]
        made = rule_of(op)(Operation(result, data, types, literals, exact))
        members = zip([made] if len(like) == 1 else made, like, strict=True)
        return [x for m, a in members for x in flattened(m, scalar_of(type_of(a)), a.shape[1:])]

    columns = [c.view(f"i{c.itemsize}") for a in arguments for c in a.reshape(ROWS, -1).T]
    outputs = iter(lanewise(emit, *columns, lanes=lanes))
    stacks = [np.stack([next(outputs) for _ in range(a[0].size)], 1) for a in like]
    return [s.view(a.dtype).reshape(a.shape) for s, a in zip(stacks, like, strict=True)]


TABLED = [op for op in (*PURE, *GLSL_PURE) if isinstance(op, GLSL) or op not in DERIVATIVES]


@pytest.mark.parametrize("op", TABLED, ids=lambda op: op.name)
def test_operation(op):
    assert CASES[op.name, type(op)], "a new table entry needs a case"
    for one in CASES[op.name, type(op)]:
        check(op, one)


def check(op, one):
    random = np.random.default_rng(5)
    arguments = [make(random, one.dtype) for make in one.makers]
    if one.tolerance:
        ideal = one.reference(*(argument.astype("f8") for argument in arguments))
        expected = [ideal.astype(one.dtype)]
    else:
        ideal = one.reference(*arguments)
        expected = list(ideal) if isinstance(ideal, tuple) else [ideal]
    varying = on_every_cpu(lambda: execute(op, arguments, expected, one.literals))
    uniform = execute(op, arguments, expected, one.literals, lanes=1)
    for actual, scalar, wanted in zip(varying, uniform, expected, strict=True):
        assert_same_bits(scalar, actual)
        if one.tolerance:
            # A half is worked out as a single and rounded once, so it is off by one at most.
            error = float(np.finfo(one.dtype).eps) * (1 if one.dtype == "f2" else one.tolerance)
            np.testing.assert_allclose(actual, ideal, rtol=error, atol=error)
        else:
            assert_same_bits(actual, wanted)


def apply(op, *arguments, exact=False, result=FLOAT):
    return rule_of(op)(Operation(result, list(arguments), [result] * len(arguments), (), exact))


@pytest.mark.parametrize("op", TABLED, ids=lambda op: op.name)
def test_uniform_and_varying_operands_mix(op):
    one = CASES[op.name, type(op)][-1]
    random = np.random.default_rng(6)
    arguments = [make(random, one.dtype) for make in one.makers]
    like = one.reference(*(a.astype("f8") if one.tolerance else a for a in arguments))
    like = [like.astype(one.dtype)] if one.tolerance else like if type(like) is tuple else [like]
    parity = itertools.cycle([True, False])
    for argument in arguments:
        columns = argument.reshape(ROWS, -1)
        for column in range(columns.shape[1]):
            if next(parity):
                columns[:, column] = columns[0, column]
    mixed = execute(op, arguments, like, one.literals, alternate=True)
    for actual, wanted in zip(mixed, execute(op, arguments, like, one.literals), strict=True):
        assert_same_bits(actual, wanted)


@pytest.mark.parametrize("op", DERIVATIVES, ids=lambda op: op.name)
def test_derivatives(op):
    quads = np.random.default_rng(7).normal(size=(16, 2, 2)).astype("f4")  # quad, y, x
    across, down = (np.diff(quads, axis=axis).repeat(2, axis).ravel() for axis in (2, 1))
    expected = {"DPdx": across, "DPdy": down, "Fwid": np.abs(across) + np.abs(down)}[op.name[:4]]
    result = on_every_cpu(lambda: lanewise(lambda x: apply(op, x), quads.ravel()))
    assert_same_bits(result, expected)
    assert lanewise(lambda x: apply(op, x), np.float32([np.inf]), lanes=1) == 0


@pytest.mark.parametrize("lanes", [1, LANES])
@pytest.mark.parametrize("exact_product", [False, True])
@pytest.mark.parametrize("exact_sum", [False, True])
def test_products_fuse_unless_either_operation_is_exact(lanes, exact_product, exact_sum):
    def emit(x, one):
        x = extract(x, 0) if lanes == 1 else x
        apply(Op.FMul, x, x, exact=not exact_product)  # its twin must not decide for it
        square = apply(Op.FMul, x, x, exact=exact_product)
        sums = [(Op.FAdd, square, -one), (Op.FAdd, -one, broadcast(square, LANES))]
        sums += [(Op.FSub, square, one), (Op.FSub, one, square), (Op.FSub, square, square)]
        return [apply(*parts, exact=exact_sum) for parts in sums]

    results = on_every_cpu(lambda: lanewise(emit, np.float32([1 + 2**-13]), np.float32([1])))
    rest = 2**-12 if exact_product or exact_sum else 2**-12 + 2**-26
    assert np.ravel(results).tolist() == [rest, rest, rest, -rest, 0]


def test_exact_dot_products_round_each_step():
    x, y = np.random.default_rng(8).normal(size=(2, ROWS, 3)).astype("f4")
    expected = x[:, 0] * y[:, 0] + x[:, 1] * y[:, 1] + x[:, 2] * y[:, 2]
    assert_same_bits(execute(Op.Dot, [x, y], [expected], exact=True)[0], expected)
    assert (execute(Op.Dot, [x, y], [expected])[0] != expected).any()


def test_halves_round_after_each_operation():
    half = FloatType(16)
    x, y = np.random.default_rng(9).normal(size=(2, ROWS)).astype("f2")

    def emit(x, y):
        square = apply(GLSL.Pow, x, scalar_constant(half, 0x4000), result=half)
        return apply(Op.FAdd, square, y, result=half)

    result = on_every_cpu(lambda: lanewise(emit, x.astype("f4"), y.astype("f4")))
    assert_same_bits(result, (x * x + y).astype("f4"))


@pytest.mark.parametrize(
    ("op", "x", "y", "expected"),
    [
        (Op.FMod, -1.0, 100.0, 99),
        (Op.FMod, 1.0, -100.0, -99),
        (Op.SRem, -1, 768, -1),
        (Op.SDiv, 7, 0, 7),
        (Op.SDiv, -(2**31), 0, -(2**31)),
        (Op.SDiv, -(2**31), -1, -(2**31)),
        (Op.SMod, -(2**31), -1, 0),
    ],
)
def test_division_at_run_time_and_folded(op, x, y, expected):
    kind, dtype = (F32, "f4") if isinstance(x, float) else (I32, "i4")

    def emit(a, b):
        known = constant(kind, x), constant(kind, y)
        return [apply(op, a, b), apply(op, a, known[1]), apply(op, *known)]

    assert np.ravel(lanewise(emit, *np.array([[x], [y]], dtype))).tolist() == [expected] * 3


def test_a_constant_bound_drops_a_nan_from_either_side():
    def emit(x):
        zero = constant(F32, 0.0)
        return [apply(op, *xs) for op in (GLSL.FMin, GLSL.FMax) for xs in ((x, zero), (zero, x))]

    assert np.ravel(lanewise(emit, np.float32([math.nan]))).tolist() == [0] * 4


def test_select_asks_opaque_leaves_to_choose():
    class Handle:
        def select(self, condition, otherwise):
            return [self, condition, otherwise]

    def body(data):
        first, second, condition = Handle(), Handle(), data.load(I32) > 0
        array = ArrayType(FLOAT, 1)
        (choice,) = leaves(apply(Op.Select, condition, (first,), (second,), result=array))
        assert list(map(id, choice)) == [id(first), id(condition), id(second)]
        assert apply(Op.Select, TRUE, first, second) is first

    emit_text(body, [PTR])
