import pytest

from kazanpy.errors import SpirvError, UsageError
from kazanpy.spirv.grammar import ExecutionModel, Op
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from tests.spirv.modules import glsl_stage, named, shader

SIZED = """layout(constant_id = 1) const int N = 2; layout(constant_id = 2) const float K = 1;
layout(location = 0) out float values[N * 2]; void main() { values[0] = K; }"""


def function(name, body=""):
    return f"%{name} = Function %void 0 %fn; %{name}_ = Label; {body}; Return; FunctionEnd;"


def test_resources_have_vulkans_kinds_and_are_sorted():
    stage = glsl_stage(
        """#extension GL_EXT_nonuniform_qualifier : require
        layout(set = 1, binding = 0) uniform sampler s;
        layout(binding = 1) uniform sampler2DArrayShadow c[3];
        layout(binding = 2) uniform texture2D t[];
        layout(binding = 3, r32i) uniform iimage3D i;
        layout(binding = 4) uniform samplerBuffer ub;
        layout(binding = 5, r32f) uniform imageBuffer sb;
        layout(binding = 6) uniform U { int u; };
        layout(binding = 7) buffer S { float x[]; } b;
        layout(binding = 8, input_attachment_index = 0) uniform subpassInput a;
        layout(binding = 9) uniform sampler2D unused;
        float read() { return texture(sampler2D(t[u], s), vec2(0)).x + subpassLoad(a).x; }
        void main() { b.x[0] = read() + texture(c[0], vec4(0)) + imageLoad(i, ivec3(0)).x
            + texelFetch(ub, 0).x + imageLoad(sb, 0).x; }""",
        "frag",
    )
    assert [(r.name, r.block_name, r.kind, r.count, str(r.type)) for r in stage.resources] == [
        ("c", "", 1, 3, "sampler2DArrayShadow"),
        ("t", "", 2, None, "texture2D"),
        ("i", "", 3, 1, "iimage3D"),
        ("ub", "", 4, 1, "samplerBuffer"),
        ("sb", "", 5, 1, "imageBuffer"),
        ("", "U", 6, 1, "U"),
        ("b", "S", 7, 1, "S"),
        ("a", "", 10, 1, "subpassInput"),
        ("s", "", 0, 1, "sampler"),
    ]


def test_a_literal_is_not_a_use():
    literals = "; ".join(f"%x{n} = CompositeExtract %int %two {n}" for n in range(1, 40))
    declarations = "%p = TypePointer StorageClass.Private %int; %v = Variable %p 6"
    assert not Stage(read_module(shader("", declarations, literals))).used_variables


def test_choosing_among_entry_points():
    module = read_module(
        shader(
            notes='EntryPoint ExecutionModel.Fragment %fs "shade"; Name %v "v"',
            declarations="%p = TypePointer StorageClass.Private %int; %v = Variable %p 6",
            functions=function("fs", "%r = FunctionCall %void %f") + function("f", "Store %v %two"),
        )
    )
    vertex, fragment = Stage(module, "main"), Stage(module, model=ExecutionModel.Fragment)
    assert (vertex.opcodes, vertex.used_variables) == ({Op.Return}, set())
    assert fragment.opcodes == {Op.Return, Op.FunctionCall, Op.Store}
    assert fragment.used_variables == {named(module, "v")}
    assert vertex.key != fragment.key
    with pytest.raises(UsageError, match=r"Choose one of `main` \(vertex\), `shade` \(fragment\)"):
        Stage(module)
    with pytest.raises(UsageError, match="no vertex entry point `shade`"):
        Stage(module, "shade", ExecutionModel.Vertex)


def test_recursion_is_refused_and_deep_calls_are_not():
    def chain(count, last):
        calls = [f"%r{n} = FunctionCall %void %f{n + 1}" for n in range(count)] + [last]
        functions = "".join(function(f"f{n}", call) for n, call in enumerate(calls))
        notes = 'Name %f0 "a"; Name %f1 "b"'
        return read_module(shader(notes, "", "%r = FunctionCall %void %f0", functions))

    assert len(Stage(chain(1200, "")).functions) == 1202
    with pytest.raises(SpirvError, match=r"`a` calls `b` calls `a`|`b` calls `a` calls `b`"):
        Stage(chain(1, "%again = FunctionCall %void %f0"))


def test_specialization_changes_interfaces_and_the_key():
    default, by_name = glsl_stage(SIZED), glsl_stage(SIZED, specialization={"N": 3})
    assert (len(default.outputs.slots), len(by_name.outputs.slots)) == (4, 6)
    assert by_name.key == glsl_stage(SIZED, specialization={1: b"\3\0\0\0"}).key != default.key
    assert glsl_stage(SIZED, specialization={"N": 2, 77: 0}).key == default.key
    assert len(Stage(by_name.module, specialization={"K": 2.0}).outputs.slots) == 6
    with pytest.raises(UsageError, match=r"no specialization constant `M`\. It has .*`N` \(id 1\)"):
        glsl_stage(SIZED, specialization={"M": 3})


def test_workgroup_size():
    source = "layout(local_size_x_id = 0, local_size_y = 3) in;"
    assert glsl_stage(source, "comp", specialization={0: 8}).workgroup_size == (8, 3, 1)
    by_id = shader(
        "ExecutionModeId %main ExecutionMode.LocalSizeId %two %two %two", model="GLCompute"
    )
    assert Stage(read_module(by_id)).workgroup_size == (2, 2, 2)
    assert glsl_stage("").workgroup_size is None


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        ("Decorate %v Decoration.DescriptorSet 0", "`v` in shader has no Binding"),
        (
            "Decorate %v Decoration.DescriptorSet 0; Decorate %v Decoration.Binding 0",
            "block `v` in shader: `S.x` needs an Offset",
        ),
    ],
)
def test_undecorated_buffers(notes, message):
    names = 'Name %v "v"; Name %s "S"; MemberName %s 0 "x";'
    declarations = (
        "%s = TypeStruct %int; %p = TypePointer StorageClass.Uniform %s; %v = Variable %p 2"
    )
    with pytest.raises(SpirvError, match=message):
        Stage(read_module(shader(names + notes, declarations, "%x = Load %s %v")))
