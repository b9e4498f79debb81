"""A block's members need values only if a shader uses them."""

import numpy as np
import pytest

import kazanpy as kz

VERTEX = """#version 450
layout(binding = 0) uniform Shared { mat4 view; float depth; vec4 tint; float spare[3]; };
layout(push_constant) uniform Pushed { vec2 offset; float size; float alpha; };
void main() {
    gl_Position = vec4(vec2(gl_VertexIndex % 2, gl_VertexIndex / 2) * size - 1, depth, 1);
}"""
FRAGMENT = """#version 450
layout(binding = 0) uniform Shared { mat4 view; float depth; vec4 tint; float spare[3]; };
layout(push_constant) uniform Pushed { vec2 offset; float size; float alpha; };
layout(location = 0) out vec4 color;
void main() { color = vec4(tint.rgb, alpha); }"""
USED = {"depth": 0.5, "tint": [0, 1, 0, 0], "size": 4, "alpha": 0.2}


def draw(uniforms):
    shaders = kz.Shader.from_glsl(VERTEX, "vertex"), kz.Shader.from_glsl(FRAGMENT, "fragment")
    return kz.Draw(kz.Pipeline(*shaders), {}, count=3, uniforms=uniforms)


@pytest.mark.parametrize("more", [{}, {"offset": [1, 2], "Shared": {"spare": [1, 2, 3]}}])
def test_stages_share_blocks_of_which_each_uses_a_part(more):
    assert (np.asarray(kz.render(draw(USED | more), size=(2, 2))) == [0, 255, 0, 51]).all()


@pytest.mark.parametrize("name", USED)
def test_a_member_that_any_stage_uses_is_demanded(name):
    with pytest.raises(kz.UsageError, match=f"`{name}`.*has no value"):
        draw({key: value for key, value in USED.items() if key != name})


def test_a_value_for_an_unused_member_is_still_checked():
    with pytest.raises(kz.UsageError, match="offset"):
        draw(USED | {"offset": [1, 2, 3]})


def test_a_scene_needs_no_camera_for_an_unused_view(tmp_path):
    (tmp_path / "a.vert").write_text(VERTEX)
    (tmp_path / "a.frag").write_text(FRAGMENT)
    (tmp_path / "scene.toml").write_text("""
        version = 1
        size = [2, 2]
        [[draws]]
        shaders = ["a.vert", "a.frag"]
        count = 3
        uniforms = { depth = 0.5, tint = [0, 1, 0, 0], size = 4, alpha = 0.2 }
    """)
    assert (np.asarray(kz.load_scene(tmp_path / "scene.toml").render())[..., 1] == 255).all()


def test_a_dispatch_with_arrays_of_blocks_and_a_length():
    shader = kz.Shader.from_glsl(
        """#version 450
        layout(binding = 0) buffer Out { vec4 header; float total; float counted[]; };
        layout(binding = 1) uniform In { float skipped; float term; } terms[2];
        void main() { total = terms[0].term + terms[1].term + counted.length(); }""",
        "compute",
    )
    uniforms = {"total": np.zeros((), np.float32), "terms": [{"term": 10}, {"term": 200}]}
    with pytest.raises(kz.UsageError, match=r"`counted`.*has no value"):
        kz.dispatch(shader, uniforms=uniforms)
    kz.dispatch(shader, uniforms=uniforms | {"counted": [0, 0, 0]})
    assert uniforms["total"] == 213


LOADED_WHOLE = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %in %out
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %In Block
OpMemberDecorate %In 0 Offset 0
OpMemberDecorate %In 1 Offset 4
OpDecorate %Out Block
OpMemberDecorate %Out 0 Offset 0
OpDecorate %out DescriptorSet 0
OpDecorate %out Binding 0
%void = OpTypeVoid
%bool = OpTypeBool
%true = OpConstantTrue %bool
%float = OpTypeFloat 32
%In = OpTypeStruct %float %float
%Out = OpTypeStruct %float
%to_In = OpTypePointer PushConstant %In
%to_Out = OpTypePointer StorageBuffer %Out
%in = OpVariable %to_In PushConstant
%out = OpVariable %to_Out StorageBuffer
%type = OpTypeFunction %void
%main = OpFunction %void None %type
%entry = OpLabel
%whole = OpLoad %In %in
{}
%second = OpCompositeExtract %float %copy 1
%result = OpCompositeConstruct %Out %second
OpStore %out %result
OpReturn
OpFunctionEnd
"""


def test_a_block_that_is_loaded_whole_is_followed_until_it_is_passed_on():
    def run(copy):
        shader, out = kz.Shader(kz.assemble(LOADED_WHOLE.format(copy))), np.zeros(1, np.float32)
        kz.dispatch(shader, uniforms={"push_constants": {"_1": 7}, 0: out})
        return out[0]

    assert run("%copy = OpCopyObject %In %whole") == 7
    for passed_on in (
        "%copy = OpSelect %In %true %whole %whole",
        "OpBranch %next\n%next = OpLabel\n%copy = OpPhi %In %whole %entry",
    ):
        with pytest.raises(kz.UsageError, match="has no value"):
            run(passed_on)
