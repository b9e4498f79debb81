"""Values at which two nearly equal definitions of an instruction part."""

import numpy as np
import pytest

import kazanpy as kz
from tests.screen import glsl, paint

VALUES = [1, 0x80000000, 0xFFFFFFFE, 0x7FFFFFFF]


@pytest.mark.parametrize("memory", ["in_buffer", "in_group"])
@pytest.mark.parametrize(("function", "expected"), [("Min", np.min), ("Max", np.max)])
@pytest.mark.parametrize(("type", "dtype"), [("uint", np.uint32), ("int", np.int32)])
def test_atomic_extremes_heed_the_sign(type, dtype, function, expected, memory):
    source = f"""layout(local_size_x = 4) in;
    layout(binding = 0) buffer Given {{ {type} values[]; }};
    layout(binding = 1) buffer Found {{ {type} in_buffer, result; }};
    shared {type} in_group;
    void main() {{
        in_group = 5;
        barrier();
        atomic{function}({memory}, values[gl_LocalInvocationIndex]);
        barrier();
        result = {memory};
    }}"""
    values, found = np.array(VALUES, np.uint32).view(dtype), np.array([5, 0], dtype)
    kz.dispatch(glsl(source, "compute"), uniforms={"Given": values, "Found": found})
    assert found[1] == expected(values)


def test_faceforward_turns_a_normal_round_at_a_right_angle():
    normals = paint("vec4(faceforward(vec3(1, 2, 3), vec3(gl_FragCoord.x - 1.5), vec3(1)), 0)")
    assert normals[0, :3, :3].tolist() == [[1, 2, 3], [-1, -2, -3], [-1, -2, -3]]


def test_fine_derivatives_belong_to_their_own_row_and_column():
    area = "gl_FragCoord.x * gl_FragCoord.y"
    slopes = paint(f"vec4(dFdxFine({area}), dFdyFine({area}), fwidthFine({area}), 0)")
    y, x = np.mgrid[:4, :4] + 0.5
    np.testing.assert_array_equal(slopes[..., :3], np.stack([y, x, x + y], -1))


def test_quantizing_keeps_the_least_normal_half_and_flushes_what_is_under_it():
    source = """#extension GL_EXT_spirv_intrinsics : require
    spirv_instruction(id = 116) float quantize_to_f16(float x);
    layout(binding = 0) buffer Data { float values[]; };
    void main() { values[gl_WorkGroupID.x] = quantize_to_f16(values[gl_WorkGroupID.x]); }"""
    values = np.array([2**-14, -(2**-14), 2**-15], np.float32)
    kz.dispatch(glsl(source, "compute"), 3, uniforms={"values": values})
    assert values.tolist() == [2**-14, -(2**-14), 0]
