"""Subgroup operations under divergent masks, against numpy."""

import numpy as np
import pytest

from tests.cpus import assert_same_bits, on_every_cpu
from tests.shader.computing import EXTENSIONS, compute, dispatch
from tests.shader.running import glsl, run, shade

LANE = np.arange(16)
MASKS = [0xFFFF, 0x0001, 0x8000, 0, 0x5A5A, 0x0FF0, 0xB7E6, 0x1248]
ACTIVE = (np.array(MASKS)[:, None] >> LANE & 1).astype(bool)
TYPES = {
    **{f"int{8 * size}_t": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}_t": f"u{size}" for size in (1, 2, 4, 8)},
    **{f"float{8 * size}_t": f"f{size}" for size in (2, 4, 8)},
    "bool": "?",
}


def check(type, x, expressions):
    """Each expression of `x` and `lane` against its function of one subgroup's x and mask."""
    stored, dtype = ("uint8_t", "u1") if type == "bool" else (type, x.dtype)
    declarations = f"""layout(binding = 0) buffer A {{ uint masks[]; }};
        layout(binding = 1) buffer B {{ {stored} given[]; }};
        layout(binding = 2) buffer C {{ {stored} made[]; }};"""
    stores = "".join(f"made[{n * x.size} + i] = {stored}({e});" for n, e in enumerate(expressions))
    body = f"""uint lane = gl_SubgroupInvocationID; {type} x = {type}(given[i]);
        if ((masks[i / 16] >> lane & 1) != 0) {{ {stores} }}"""
    module = compute(body, declarations)

    def made():
        results = np.zeros((len(expressions), *x.shape), dtype)
        dispatch(module, np.uint32(MASKS), x.astype(dtype), results, groups=len(MASKS))
        return results

    for actual, (text, reference) in zip(on_every_cpu(made), expressions.items(), strict=True):
        for row, active, result in zip(x, ACTIVE, actual, strict=True):
            expected = np.where(active, reference(row, active), 0) if active.any() else 0 * LANE
            np.testing.assert_array_equal(result, expected.astype(dtype), text)


def numbers(dtype):
    """Floats whose sums and products are exact in any order, with NaN in the inactive lanes."""
    random, dtype = np.random.default_rng(1), np.dtype(dtype)
    if dtype.kind == "f":
        choices = random.choice([-2, -1, -0.5, 0.5, 1, 2], ACTIVE.shape)
        return np.where(ACTIVE, choices, np.nan).astype(dtype)
    if dtype.kind == "b":
        return random.random(ACTIVE.shape) < 0.7
    return np.frombuffer(random.bytes(ACTIVE.size * dtype.itemsize), dtype).reshape(ACTIVE.shape)


def monoids(dtype):
    if dtype.kind == "b":
        return {"And": (np.logical_and, 1), "Or": (np.logical_or, 0), "Xor": (np.logical_xor, 0)}
    low, high = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    found = {"Add": (np.add, 0), "Mul": (np.multiply, 1)}
    found |= {"Min": (np.minimum, high), "Max": (np.maximum, low)}
    if dtype.kind != "f":
        found |= {"And": (np.bitwise_and, ~dtype.type(0)), "Or": (np.bitwise_or, 0)}
        found |= {"Xor": (np.bitwise_xor, 0)}
    return found


SOURCES = {  # whether lane `other` counts for lane `own`
    "subgroup{}(x)": lambda own, other: other >= 0,
    "subgroupInclusive{}(x)": lambda own, other: other <= own,
    "subgroupExclusive{}(x)": lambda own, other: other < own,
    "subgroupClustered{}(x, 4)": lambda own, other: other // 4 == own // 4,
}


def combined(function, identity, counts):
    return lambda x, active: np.array(
        [
            function.reduce(x[active & counts(i, LANE)], dtype=x.dtype, initial=identity)
            for i in LANE
        ]
    )


@pytest.mark.parametrize("type", TYPES)
def test_arithmetic(type):
    x = numbers(TYPES[type])
    expressions = {
        form.format(name): combined(*monoid, counts)
        for name, monoid in monoids(x.dtype).items()
        for form, counts in SOURCES.items()
    }
    check(type, x, expressions)


def from_lanes(source):
    source = source + 0 * LANE
    return lambda x, active: np.where((source >> 4 == 0) & active[source % 16], x[source % 16], 0)


@pytest.mark.parametrize(
    "type", ["int8_t", "uint16_t", "int32_t", "uint64_t", "float16_t", "float64_t", "bool"]
)
def test_shuffles_read_zero_from_inactive_lanes(type):
    expressions = {
        "subgroupBroadcast(x, 5)": from_lanes(5),
        "subgroupBroadcastFirst(x)": lambda x, active: x[active][0],
        "subgroupShuffle(x, lane * 7 % 19)": from_lanes(LANE * 7 % 19),
        "subgroupShuffle(x, (i / 16 + lane) & 15)": lambda x, active: from_lanes(
            MASKS.index(active @ (1 << LANE)) + LANE & 15
        )(x, active),
        "subgroupShuffleXor(x, 9)": from_lanes(LANE ^ 9),
        "subgroupShuffleUp(x, 3)": from_lanes(LANE - 3),
        "subgroupShuffleDown(x, 2)": from_lanes(LANE + 2),
        "subgroupQuadBroadcast(x, 2)": from_lanes(LANE // 4 * 4 + 2),
        "subgroupQuadSwapHorizontal(x)": from_lanes(LANE ^ 1),
        "subgroupQuadSwapVertical(x)": from_lanes(LANE ^ 2),
        "subgroupQuadSwapDiagonal(x)": from_lanes(LANE ^ 3),
        "subgroupAllEqual(x)": lambda x, active: len(set(x[active])) == 1,
    }
    check(type, numbers(TYPES[type]), expressions)


def bits(lanes):
    return lanes @ (1 << LANE)


def test_votes_ballots_and_builtins():
    odd, wide = "subgroupBallot(x % 2 == 1)", "uvec4(0x70F30, 9, 9, 9)"
    expressions = {
        "subgroupElect()": lambda x, on: on.argmax() == LANE,
        "subgroupAll(x % 5 != 0)": lambda x, on: (x[on] % 5 != 0).all(),
        "subgroupAny(x % 5 == 0)": lambda x, on: (x[on] % 5 == 0).any(),
        "subgroupAllEqual(uvec2(7, lane / 12))": lambda x, on: len(set(LANE[on] // 12)) == 1,
        f"{odd}.x": lambda x, on: bits(on * x % 2),
        f"{odd}.y + {odd}.z + {odd}.w": lambda x, on: 0,
        "subgroupBallot(true).x": lambda x, on: bits(on),
        f"subgroupInverseBallot({wide})": lambda x, on: 0xF30 >> LANE & 1,
        f"subgroupBallotBitExtract({wide}, 15 - lane)": lambda x, on: 0xF30 >> 15 - LANE & 1,
        f"subgroupBallotBitCount({wide})": lambda x, on: 6,
        f"subgroupBallotInclusiveBitCount({odd})": lambda x, on: (on * x % 2).cumsum(),
        "subgroupBallotExclusiveBitCount(subgroupBallot(true))": lambda x, on: on.cumsum() - on,
        f"subgroupBallotFindLSB({wide})": lambda x, on: 4,
        f"subgroupBallotFindMSB({wide})": lambda x, on: 11,
        "subgroupAdd(uvec2(1, 3)).y": lambda x, on: 3 * on.sum(),
        "subgroupClusteredAdd(1, 1) + subgroupClusteredAdd(2, 16)": lambda x, on: 1 + 2 * on.sum(),
        "gl_SubgroupSize": lambda x, on: 16,
        "gl_SubgroupEqMask.x": lambda x, on: 1 << LANE,
        "gl_SubgroupLtMask.x": lambda x, on: (1 << LANE) - 1,
        "gl_SubgroupLeMask.x": lambda x, on: (2 << LANE) - 1,
        "gl_SubgroupGeMask.x": lambda x, on: 0x10000 - (1 << LANE),
        "gl_SubgroupGtMask.x + gl_SubgroupGtMask.w": lambda x, on: 0x10000 - (2 << LANE),
    }
    check("uint32_t", numbers("u4"), expressions)


def test_zeros_keep_their_sign_and_extremes_pass_over_nan():
    data = np.float32([np.nan, -0.0, 3, np.nan] * 16)
    body = """float x = a[i]; a[i] = subgroupAdd(a[17]); a[16 + i] = subgroupExclusiveAdd(a[17]);
        a[32 + i] = subgroupMin(x); a[48 + i] = subgroupMax(x);"""
    dispatch(compute(body, "layout(binding = 0) buffer A { float a[]; };"), data)
    assert_same_bits(data, np.float32([-0.0] * 16 + [0] + [-0.0] * 31 + [3] * 16))


RECONVERGENCE = {  # what `r` ends as, in lane i
    "for (uint k = 0; ; k++) if (k == i % 3) { r = HERE; break; }": lambda i: i % 3 == LANE % 3,
    "for (uint k = 0; k < i % 3; k++) {} r = HERE;": lambda i: LANE >= 0,
    "for (uint k = 0; k <= i % 3; k++) r = HERE;": lambda i: i % 3 <= LANE % 3,
    "for (uint k = 0; k < 2; k++, r = HERE) if (i > 4) continue;": lambda i: LANE >= 0,
    "switch (i % 4) { case 0: case 3: r = HERE; break; default: r = HERE; }": lambda i: (
        (i % 4 % 3 == 0) == (LANE % 4 % 3 == 0)
    ),
    "r = early(i);": lambda i: (i < 5) == (LANE < 5),
    "early(i); r = HERE;": lambda i: LANE >= 0,
    "while (true) if (subgroupBroadcastFirst(i / 4) == i / 4) { r = HERE; break; }": lambda i: (
        i // 4 == LANE // 4
    ),
    "if (i > 99) while (!subgroupAny(true)) r++; r = HERE;": lambda i: LANE >= 0,
}


@pytest.mark.parametrize("body", RECONVERGENCE)
@pytest.mark.parametrize("size", [16, 11])
def test_reconvergence_is_maximal(body, size):
    declarations = """#define HERE subgroupBallot(true).x
        layout(binding = 0) buffer A { uint a[]; };
        uint early(uint i) { if (i < 5) return HERE; return HERE; }"""
    data = np.zeros(size, np.uint32)
    dispatch(compute(f"uint r = 0; {body} a[i] = r;", declarations, size), data)
    assert data.tolist() == [bits(RECONVERGENCE[body](i) & (size > LANE)) for i in range(size)]


@pytest.mark.parametrize("size", [1, 4, 8, 24])
def test_a_subgroup_never_spans_workgroups(size):
    declarations = "layout(binding = 0) buffer A { uint a[]; };"
    local = np.arange(5 * size) % size
    for expression, expected in [
        ("subgroupAdd(1)", np.minimum(size - local // 16 * 16, 16)),
        ("gl_SubgroupInvocationID", local % 16),
        ("gl_SubgroupEqMask.x", 1 << local % 16),
        ("gl_SubgroupID + 10 * gl_NumSubgroups", local // 16 + 10 * -(-size // 16)),
    ]:
        data = np.zeros(5 * size, np.uint32)
        dispatch(compute(f"a[i] = {expression};", declarations, size), data, groups=5)
        assert data.tolist() == expected.tolist(), expression


def test_fragments_come_in_whole_quads_and_terminated_ones_leave():
    body = """if (X == 1) stop();
        uint lane = gl_SubgroupInvocationID;
        result = ivec4(lane & 3, subgroupShuffle(Y, lane ^ 2),
            subgroupClusteredAdd(1, 4), gl_SubgroupSize);"""
    image = run(body, EXTENSIONS + "void stop() { discard; }", "ivec4", size=(5, 3))
    y, x = np.mgrid[:3, :5]
    kept = x != 1
    assert (image[..., 0] == x % 2 + y % 2 * 2)[kept].all()
    assert (image[..., 1] == y ^ 1)[kept].all()
    assert (image[..., 3] == 16)[kept].all()
    assert (image[..., 2] == np.where(x == 0, 2, 4))[kept].all()


def test_a_vertex_subgroup_has_only_real_vertices():
    vertex = """layout(location = 0) flat out ivec4 counted;
    void main() {
        gl_Position = vec4((gl_VertexIndex & 1) * 4 - 1, (gl_VertexIndex & 2) * 2 - 1, 0.5, 1);
        counted = ivec4(subgroupAdd(1), subgroupMax(gl_VertexIndex), gl_SubgroupSize, 0);
    }"""
    fragment = """layout(location = 0) flat in ivec4 counted; layout(location = 0) out ivec4 result;
    void main() { result = counted; }"""
    image = shade(glsl(fragment), "ivec4", vertex=glsl(EXTENSIONS + vertex, "vert"))
    assert (image == [3, 2, 16, 0]).all()
