"""A module whose result would be a guess is invalid. One that needs a feature is unsupported."""

import numpy as np
import pytest

import kazanpy as kz
from kazanpy.device.standalone import compile_stage
from kazanpy.errors import SpirvError, UnsupportedError
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from tests.spirv.modules import assemble, glsl, shader

BLOCK = glsl("""layout(binding = 0) uniform U { mat2 m; float a[2]; float last; };
layout(binding = 1) uniform sampler2D picture;
layout(location = 3) out vec4 color;
void main() { color = textureLod(picture, m[0], a[1]) * last; gl_PointSize = 1; }""")


def compiled(data, **options):
    compile_stage(Stage(read_module(data), **options))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Offset 64", "Offset 48", "`last`, at Offset 48, overlaps `a`"),
        ("Offset 64", "Offset 66", "multiple of 4"),
        ("ArrayStride 16", "ArrayStride 0", "`a` has a stride of 0"),
        ("MatrixStride 16", "MatrixStride 4", "at least 8"),
        ("ColMajor", "NonWritable", "RowMajor or a ColMajor"),
        ("ColMajor", "ColMajor\nOpMemberDecorate %U 0 RowMajor", "both ColMajor and RowMajor"),
        ("ColMajor", "ColMajor\nOpMemberDecorate %U 3 RowMajor", "no such member"),
        ("OpDecorate %U Block", "", "needs a Block"),
        ("Location 3", "Location 3\nOpDecorate %color Location 2", "another Location"),
        ("Location 3", "Location 3\nOpDecorate %U Flat", "cannot be decorated Flat"),
        ("Location 3", "Location 3\nOpDecorate %picture Location 1", "UniformConstant storage"),
        ("Location 3", "Location 3\nOpDecorate %color SpecId 1", "cannot be decorated SpecId"),
        ("BuiltIn PointSize", "BuiltIn FragDepth", "FragDepth as an output"),
        ("OpSource", "OpExecutionMode %main PointMode\nOpSource", "another stage's"),
        ("OpSource", "OpExecutionMode %color PointMode\nOpSource", "not an entry point"),
        ("Logical GLSL450", "Physical32 OpenCL", "OpenCL"),
        ("2D 0 0 0 1", "2D 0 7 0 1", "Arrayed"),
    ],
)
def test_contradictions(old, new, message):
    text = kz.disassemble(BLOCK, names=True)
    compiled(kz.assemble(text))
    with pytest.raises(SpirvError, match=message):
        compiled(kz.assemble(text.replace(old, new, 1)))


UNIFORM = """Decorate %s Decoration.Block; MemberDecorate %s 0 Decoration.Offset 0
Decorate %u Decoration.Binding 0; Decorate %u Decoration.DescriptorSet 0"""
VALUES = """%s = TypeStruct %int; %p = TypePointer StorageClass.Uniform %s; %zero = Constant %int 0
%u = Variable %p StorageClass.Uniform; %pi = TypePointer StorageClass.Uniform %int
%pc = TypePointer StorageClass.PushConstant %int; %c = Variable %pc StorageClass.PushConstant
%yes = ConstantTrue %bool; %f = ConstantNull %float; %v = ConstantNull %vec2
%image = TypeImage %float Dim.D2 0 0 0 1 0; %sampled = TypeSampledImage %image; %t = Undef %sampled
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%x = Load %int %c", "push constant .* is a int. Make it a member of a block"),
        ("%x = AccessChain %pi %u %zero; Store %x %two", "uniform block"),
        ("%x = AccessChain %pi %u %zero; %y = AtomicIIncrement %int %x %two %zero", "uniform b"),
        ("ControlBarrier %two %two %zero", "no workgroup"),
        ("BranchConditional %yes %a %b; %a = Label; Return; %b = Label", "OpSelectionMerge"),
        ("SelectionMerge %b 0; Switch %two %b 1 %a 1 %b; %a = Label; Return; %b = Label", "same"),
        ("%x = ImageSampleExplicitLod %vec4 %t %v 6 %f %v %v", "in two ways"),
        ("%x = ImageSampleExplicitLod %vec4 %t %v 3 %f %f", "cannot have a Bias"),
    ],
)
def test_meaningless_code(body, message):
    with pytest.raises(SpirvError, match=message):
        compiled(shader(UNIFORM, VALUES, body))


def test_a_block_behind_an_address_is_checked():
    source = """#extension GL_EXT_buffer_reference : require
    layout(buffer_reference) buffer R { vec4 a; vec4 b; };
    layout(push_constant) uniform P { R r; }; void main() { gl_Position = r.b; }"""
    with pytest.raises(SpirvError, match="overlaps"):
        compiled(kz.assemble(kz.disassemble(glsl(source)).replace("Offset 16", "Offset 8")))


def test_a_constant_is_no_built_in():
    with pytest.raises(SpirvError, match="only WorkgroupSize"):
        compiled(
            shader(
                "Decorate %c Decoration.BuiltIn BuiltIn.InstanceIndex",
                "%pair = TypeVector %int 2; %c = ConstantComposite %pair %two %two",
            )
        )


def declaring(features, data):
    return data[:20] + assemble(features)[20:] + data[20:]


PARTITIONED = shader(
    declarations="%three = Constant %int 3; %ballot = TypeVector %uint 4; %b = Undef %ballot",
    body="%x = GroupNonUniformIAdd %int %three 8 %two %b",
)


@pytest.mark.parametrize(
    ("features", "data", "message"),
    [
        ("Capability 5297", PARTITIONED, "capability GroupNonUniformPartitioned"),
        ("Capability 60000", shader("Decorate %two 60001"), "capability 60000"),
        ('Extension "SPV_EXT_new"', shader() + (1 << 16 | 60000).to_bytes(4, "little"), "EXT_new"),
    ],
    ids=["known", "newer capability", "newer instruction"],
)
def test_what_a_declared_feature_may_allow_is_unsupported(features, data, message):
    with pytest.raises(SpirvError):
        compiled(data)
    with pytest.raises(UnsupportedError, match=message):
        compiled(declaring(features, data))


@pytest.mark.parametrize("length", ["ROWS / 4", "ROWS - 2"])
def test_lengths_are_judged_after_specialization(length):
    data = glsl(
        f"""layout(constant_id = 0) const int ROWS = 1;
        layout(binding = 0) buffer Out {{ float result[]; }};
        shared float part[{length}];
        void main() {{ part[1] = 2.0; barrier(); result[0] = part[1]; }}""",
        "comp",
    )
    result = np.zeros(1, np.float32)
    kz.dispatch(kz.Shader(data, constants={"ROWS": 8}), uniforms={"result": result})
    assert result[0] == 2
    with pytest.raises(SpirvError, match=r"at least 1\. Set the specialization constants"):
        kz.Shader(data)
