"""Mistakes that other implementations have made in shaders."""

import numpy as np
import pytest

from kazanpy import device
from tests.shader.running import UNTOUCHED, assembled, floats, run

INT_MIN = -(2**31)
INTEGERS = "layout(binding = 0) buffer Data { int data[]; };"
FLOATS = "layout(binding = 0) buffer Data { float data[]; };"


def test_derivatives_survive_a_demoted_neighbour():
    image = run("""
        if (X % 2 == 0) demote;
        result = vec4(dFdx(3 * gl_FragCoord.x), dFdy(2 * gl_FragCoord.y), helperInvocationEXT(), 1);
    """)
    assert (image[:, 1::2] == [3, 2, 0, 1]).all()
    assert (image[:, ::2] == UNTOUCHED).all()


def test_a_demoted_fragment_knows_that_it_is_a_helper():
    image = run("if (X % 2 == 0) demote; result.x = dFdx(float(gl_HelperInvocation));")
    assert (image[:, 1::2, 0] == -1).all()


@pytest.mark.parametrize("keyword", ["discard", "demote"])
def test_a_discarded_fragment_has_no_further_effects(keyword):
    data, depth = np.zeros((2, 8, 8), np.int32), device.Image("D32_SFLOAT", 8, 8)
    depth.texels()[...] = 1
    body = f"data[Y * 8 + X] += 1; if (X < 4) {keyword}; data[64 + Y * 8 + X] += 1; result.x = 1;"
    image = run(body, INTEGERS, size=(8, 8), bound=[data], depth=depth)
    kept = np.arange(8) >= 4
    assert (data[0] == 1).all()
    assert (data[1] == kept).all()
    assert (depth.texels() == np.where(kept, 0.5, 1)).all()
    assert (image[..., 0] == np.where(kept, 1, UNTOUCHED)).all()


def test_helper_lanes_write_nothing():
    data = np.zeros((4, 4), np.int32)
    run("data[Y * 4 + X] = int(dFdx(gl_FragCoord.x));", INTEGERS, size=(3, 3), bound=[data])
    assert (data == np.pad(np.ones((3, 3)), (0, 1))).all()


@pytest.mark.parametrize(
    ("layout", "type", "column"),
    [
        ("std140, row_major", "mat3", [1, 5, 9]),
        ("std140", "mat2", [4, 5]),
        ("std430", "mat2", [2, 3]),
        ("scalar", "mat3", [3, 4, 5]),
        ("scalar, row_major", "mat2x3", [1, 3, 5]),
    ],
)
def test_matrix_layout(layout, type, column):
    block = f"layout(binding = 0, {layout}) buffer Data {{ {type} m; }};"
    body = f"{type} copy = m; result = vec4(m[1][X], copy[1][X], m[Y][X], (m[Y] * 1.0)[X]);"
    image = run(body, block, size=(len(column), 2), bound=[np.arange(16, dtype=np.float32)])
    assert (column == image[1].T).all()


@pytest.mark.parametrize("index", ["X * 2", "given"])
def test_division_never_traps(index):
    data = np.array([7, 0, INT_MIN, 0, INT_MIN, -1, -7, 2], np.int32)
    declarations = INTEGERS + "layout(push_constant) uniform Push { int given; };"
    body = f"""int x = data[{index}], y = data[{index} + 1];
        result = ivec4(x / y, uint(x) / uint(y), 0, 0);
        if (y != 0 || X > 99) result.z = 14 / y;"""
    expected = [[7, 7, 0], [INT_MIN, INT_MIN, 0], [INT_MIN, 0, -14], [-3, 2**31 - 4, 7]]
    for x, row in enumerate(expected):
        image = run(body, declarations, "ivec4", bound=[data], push=np.array([2 * x], np.int32))
        assert image[0, x, :3].tolist() == row


def test_modulo_takes_the_right_sign():
    data = np.array([-1, 100, 1, -100], np.float32)
    image = run("result.x = mod(data[2 * X], data[2 * X + 1]);", FLOATS, bound=[data])
    assert image[0, :2, 0].tolist() == [99, -99]
    body = """%r = SRem %int %x %y; %m = SMod %int %x %y
        %a = ConvertSToF %float %r; %b = ConvertSToF %float %m
        %v = CompositeConstruct %vec4 %a %b %a %b; Store %result %v"""
    assert assembled("%x = Constant %int -1; %y = Constant %int 768", body)[:2] == [-1, 767]


def test_phis_are_copied_at_once():
    constants = "%i0 = Constant %int 0; %i1 = Constant %int 1; %i3 = Constant %int 3"
    body = """Branch %head; %head = Label
        %a = Phi %float %f1 %entry %b %again; %b = Phi %float %f2 %entry %a %again
        %i = Phi %int %i0 %entry %next %again; %more = SLessThan %bool %i %i3
        LoopMerge %end %again 0; BranchConditional %more %again %end
        %again = Label; %next = IAdd %int %i %i1; Branch %head
        %end = Label; %v = CompositeConstruct %vec4 %a %b %a %b; Store %result %v"""
    assert assembled(floats(f1=1, f2=2) + constants, body)[:2] == [2, 1]


def test_long_loops_run_to_their_end():
    image = run("result = vec4(0); for (int i = X; i < 100000; i++) result.x++;")
    assert (image[..., 0] == 100_000 - np.arange(8)).all()


def test_tanh_saturates():
    image = run("result.x = tanh(data[X]);", FLOATS, bound=[np.array([1000, -1000], np.float32)])
    assert image[0, :2, 0].tolist() == [1, -1]


def test_shuffle_of_unequal_vectors():
    body = """%a = CompositeConstruct %vec3 %f1 %f1 %f2
        %b = CompositeConstruct %vec4 %f3 %f1 %f1 %f4
        %v = VectorShuffle %vec4 %a %b 6 3 2 0; Store %result %v"""
    assert assembled(floats(f1=1, f2=2, f3=3, f4=4), body) == [4, 3, 2, 1]
