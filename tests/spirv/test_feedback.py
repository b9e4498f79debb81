import pytest

from kazanpy.errors import InterfaceError
from kazanpy.shader.operations.effects import effects_of
from kazanpy.spirv.feedback import captures, emitted_streams
from kazanpy.spirv.grammar import BuiltIn
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from tests.spirv.modules import glsl_stage, shader


def test_a_struct_is_packed_with_its_doubles_aligned():
    stage = glsl_stage(
        """struct S { float a; dvec3 d; float z; };
        layout(location = 1, xfb_buffer = 2, xfb_offset = 8, xfb_stride = 96) out S s[2];
        layout(location = 0) out float not_captured;"""
    )
    one = [(8, 1, 0), *((16 + 4 * i, 2 + i // 4, i % 4) for i in range(6)), (40, 4, 0)]
    expected = one + [(offset + 40, location + 4, part) for offset, location, part in one]
    assert [(c.offset, c.location, c.component) for c in captures(stage)] == expected
    assert {(c.stream, c.buffer, c.stride, c.builtin) for c in captures(stage)} == {
        (0, 2, 96, None)
    }


def test_blocks_built_ins_and_streams():
    stage = glsl_stage(
        """layout(points) in; layout(points, max_vertices = 4) out;
        layout(location = 3, xfb_buffer = 1, stream = 2, xfb_stride = 16) out B {
            vec2 skipped; layout(xfb_offset = 4) float x;
        } b[2];
        layout(xfb_buffer = 0) out gl_PerVertex {
            vec4 gl_Position; layout(xfb_offset = 0) float gl_ClipDistance[2];
        };
        void main() { gl_Position = vec4(0); EmitStreamVertex(2); EmitVertex(); }""",
        "geom",
    )
    assert captures(stage) == (
        (0, 0, 0, 8, BuiltIn.ClipDistance, 0, 0),
        (0, 0, 4, 8, BuiltIn.ClipDistance, 0, 1),
        (2, 1, 4, 16, None, 4, 0),
        (2, 2, 4, 16, None, 6, 0),
    )
    assert emitted_streams(stage) == {0, 2}


def test_an_output_past_the_stride_is_refused():
    decorations = ["Location 0", "XfbBuffer 0", "Offset 4", "XfbStride 8"]
    notes = ";".join(f"Decorate %v Decoration.{each}" for each in decorations)
    variable = "%p = TypePointer StorageClass.Output %vec2; %v = Variable %p StorageClass.Output"
    assert captures(Stage(read_module(shader(notes, variable, interface="%v")))) == ()
    data = shader("ExecutionMode %main ExecutionMode.Xfb;" + notes, variable, interface="%v")
    with pytest.raises(InterfaceError, match="offset 8, past its XfbStride of 8"):
        captures(Stage(read_module(data)))


def test_effects_that_the_rasterizer_must_honour():
    stage = glsl_stage(
        """#extension GL_ARB_shader_stencil_export : require
        #extension GL_ARB_post_depth_coverage : require
        #extension GL_ARB_fragment_shader_interlock : require
        layout(post_depth_coverage) in; layout(sample_interlock_unordered) in;
        void main() {
            beginInvocationInterlockARB(); gl_FragStencilRefARB = 1; endInvocationInterlockARB();
        }""",
        "frag",
    )
    effects = effects_of(stage)
    assert (effects.writes_stencil, effects.post_depth_coverage, effects.interlocks) == (True,) * 3
