import numpy as np
import pytest

from kazanpy.errors import SpirvError, UsageError
from kazanpy.spirv.layout import Placed, check_layout
from kazanpy.spirv.packing import pack
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.types import ArrayType, FloatType, MatrixType, Member, StructType, VectorType
from tests.spirv.modules import glsl, leaves, named

FLOAT = FloatType(32)


def block(members, layout="std430"):
    source = f"""struct Light {{ vec3 color; float gain; ivec2 cell; }};
    layout(binding = 0, {layout}) buffer B {{ {members} }} b;"""
    module = read_module(glsl(source, "comp"))
    return module.types[named(module, "B")]


def floats(data):
    return np.frombuffer(data, "<f4").tolist()


@pytest.mark.parametrize(
    ("size", "stride", "row_major", "column"),
    [(4, 16, True, [1, 5, 9, 13]), (2, 16, False, [4, 5]), (2, 8, False, [2, 3])],
)
def test_column_one_of_counting_floats(size, stride, row_major, column):
    matrix = Placed(MatrixType(VectorType(FLOAT, size), size), 0, stride, row_major)
    assert [offset // 4 for _, offset in leaves(matrix.child(1))] == column


@pytest.mark.parametrize(
    ("layout", "offsets", "size"),
    [
        ("std140", [0, 16, 32, 64], 96),
        ("std430", [0, 16, 28, 40], 56),
        ("scalar", [0, 4, 16, 24], 40),
    ],
)
def test_standard_layouts(layout, offsets, size):
    placed = Placed(block("float a; vec3 b; float c[2]; mat2 d;", layout))
    assert [placed.child(index).offset for index in range(4)] == offsets
    assert placed.size == size


def test_majorness_reaches_through_arrays_and_stops_at_other_members():
    placed = Placed(block("layout(row_major) mat2x3 m[2]; vec2 v;"))
    offsets = dict(leaves(placed))
    assert offsets[0, 1, 1, 2] == 24 + 2 * 8 + 4  # the second matrix, row 2, column 1
    assert (offsets[1, 0], offsets[1, 1]) == (48, 52)


@pytest.mark.parametrize(
    ("member", "missing"),
    [
        (Member(FLOAT), "Offset"),
        (Member(ArrayType(FLOAT, 2, None), offset=0), "ArrayStride"),
        (Member(MatrixType(VectorType(FLOAT, 2), 2), offset=0), "MatrixStride"),
    ],
)
def test_missing_layout(member, missing):
    with pytest.raises(SpirvError, match=missing):
        check_layout(Placed(StructType((member,))), set())


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("std430", [1, 3, 5, 0, 2, 4, 6, 0]),
        ("scalar", [1, 3, 5, 2, 4, 6]),
        ("std430, row_major", [1, 2, 3, 4, 5, 6]),
        ("std140, row_major", [1, 2, 0, 0, 3, 4, 0, 0, 5, 6, 0, 0]),
    ],
)
def test_a_numpy_matrix_is_the_same_matrix_in_every_layout(layout, expected):
    assert floats(pack(block("mat2x3 m;", layout), {"m": [[1, 2], [3, 4], [5, 6]]})) == expected


def test_structs_pack_from_dicts_tuples_and_structured_arrays():
    fields = {"names": ["color", "gain", "cell"], "formats": ["3<f4", "<f4", "2<i4"]}
    expected = np.array(
        [((1, 2, 3), 4, (5, -6)), ((7, 8, 9), 10, (11, 12))], {**fields, "itemsize": 32}
    )
    padded = b"".join(each.tobytes()[:24] + bytes(8) for each in expected)
    loose = np.zeros(2, [("gain", "f8"), ("cell", "i8", 2), ("color", "f8", 3)])
    for name in fields["names"]:
        loose[name] = expected[name]
    dicts = [{name: each[name] for name in fields["names"]} for each in expected]
    tuples = [tuple(each.values()) for each in dicts]
    for value in (dicts, tuples, loose, list(loose), np.array(dicts)):
        assert pack(block("Light lights[2];"), {"lights": value}) == padded
        assert pack(block("Light lights[];"), value) == padded


def test_runtime_arrays_end_on_a_whole_stride():
    type = block("float a; vec3 points[];")
    assert (
        floats(pack(type, {"a": 9, "points": np.ones((2, 3))})) == [9, 0, 0, 0] + [1, 1, 1, 0] * 2
    )
    assert floats(pack(type, {"a": 9, "points": []})) == [9, 0, 0, 0]


def test_scalars_of_every_width():
    type = block("uint64_t a[2]; double b; bool c; float16_t d; int8_t e;")
    data = pack(type, {"a": [2**64 - 1, 1], "b": 0.1, "c": True, "d": 1, "e": -1.0})
    assert (
        data == b"\xff" * 8 + b"\1" + bytes(7) + np.float64(0.1).tobytes() + b"\1\0\0\0\0\x3c\xff"
    )


@pytest.mark.parametrize(
    ("members", "value", "message"),
    [
        ("vec4 color;", {"colour": 1}, "`B` has no member `colour`. Did you mean `color`"),
        ("int a; vec2 b;", {"a": 1}, r"needs a value for `b` \(vec2\)"),
        ("int a; vec2 b;", 3, "a dict with the keys `a`, `b`"),
        ("vec4 v;", {"v": [1, 2, 3]}, r"`B.v` \(vec4\) needs shape \(4,\), .* shape \(3,\)"),
        ("vec4 v;", {"v": 1}, "given one number"),
        ("vec2 v;", {"v": [1, [2, 3]]}, "ragged"),
        ("mat2x3 m;", {"m": np.ones((2, 3))}, r"shape \(3, 2\), indexed \[row, column\]"),
        ("float x;", {"x": "1"}, "needs numbers, but was given '1'"),
        ("int x;", {"x": 1.5}, "whole numbers"),
        ("int x;", {"x": np.nan}, "whole numbers"),
        ("int x;", {"x": 2**70}, "over 64 bits"),
        ("uint x;", {"x": -1}, "from 0 to 4294967295, but was given -1"),
        ("Light l[2];", {"l": [{}]}, "2 elements, but was given 1"),
        ("Light l[1];", {"l": [{"color": 1, "gain": 1, "cell": 1}]}, r"`B.l\[0\].color`"),
        ("Light l[];", np.ones((4, 3)), "a dict with the keys"),
    ],
)
def test_wrong_values_are_explained(members, value, message):
    with pytest.raises(UsageError, match=message):
        pack(block(members), value)
