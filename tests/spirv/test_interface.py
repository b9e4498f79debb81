import pytest

from kazanpy.errors import InterfaceError
from kazanpy.spirv.grammar import BuiltIn
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from tests.spirv.modules import glsl_stage, named, shader


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "layout(location=1, component=2) out float b; layout(location=1) out vec2 a;",
            [("a", 1, 0, 2, (), 0), ("b", 1, 2, 1, (), 0)],
        ),
        (
            "layout(location=2) out mat2x3 m;",
            [("m[0]", 2, 0, 3, (0,), 0), ("m[1]", 3, 0, 3, (1,), 0)],
        ),
        (
            "layout(location=0, component=1) out vec2 a[2];",
            [("a[0]", 0, 1, 2, (0,), 0), ("a[1]", 1, 1, 2, (1,), 0)],
        ),
        (
            "layout(location=0) out dvec3 d; layout(location=1, component=2) out double e;",
            [("d", 0, 0, 2, (), 0), ("d", 1, 0, 1, (), 2), ("e", 1, 2, 1, (), 0)],
        ),
        (
            "struct S { dvec4 d; float f[1]; }; layout(location=3) out S s;",
            [("s.d", 3, 0, 2, (0,), 0), ("s.d", 4, 0, 2, (0,), 2), ("s.f[0]", 5, 0, 1, (1, 0), 0)],
        ),
        (
            "layout(location=4) out B { vec2 a; layout(location=1) vec3 b; float c; };",
            [("b", 1, 0, 3, (1,), 0), ("c", 2, 0, 1, (2,), 0), ("a", 4, 0, 2, (0,), 0)],
        ),
    ],
)
def test_locations_and_components(source, expected):
    slots = glsl_stage(source).outputs.slots
    assert [(s.name, s.location, s.component, s.count, s.path, s.first) for s in slots] == expected


def test_interpolation_and_dual_source():
    stage = glsl_stage(
        """layout(location=0) centroid in vec2 a; layout(location=1) flat in mat2 b;
        layout(location=3) in B { noperspective sample float c; float d; } block;
        layout(location=0, index=1) out vec4 second; layout(location=0, index=0) out vec4 first;""",
        "frag",
    )
    assert [(s.interpolation.name, s.centroid, s.sample) for s in stage.inputs.slots] == [
        ("PERSPECTIVE", True, False),
        ("FLAT", False, False),
        ("FLAT", False, False),
        ("NO_PERSPECTIVE", False, True),
        ("PERSPECTIVE", False, False),
    ]
    assert [(s.name, s.index) for s in stage.outputs.slots] == [("first", 0), ("second", 1)]


def test_built_ins_are_kept_apart():
    stage = glsl_stage("void main() { gl_PointSize = gl_VertexIndex; }")
    assert stage.inputs.slots == stage.outputs.slots == ()
    assert stage.inputs.builtins[BuiltIn.VertexIndex].path == ()
    size = stage.outputs.builtins[BuiltIn.PointSize]
    assert (size.path, str(size.type)) == ((1,), "float")


def test_the_per_vertex_array_takes_no_locations():
    stage = glsl_stage(
        """layout(vertices = 3) out; layout(location=0) in vec2 a[];
        layout(location=0) out vec3 b[]; layout(location=1) patch out float c[2];
        layout(location=3) patch out P { float d; } p;
        void main() { gl_TessLevelOuter[0] = gl_in[gl_InvocationID].gl_Position.x; }""",
        "tesc",
    )
    assert [(s.name, s.location, s.path, s.patch) for s in stage.outputs.slots] == [
        ("b", 0, (), False),
        ("c[0]", 1, (0,), True),
        ("c[1]", 2, (1,), True),
        ("p.d", 3, (0,), True),
    ]
    assert stage.outputs.arrayed == {named(stage.module, "b")}
    assert stage.inputs.arrayed == {named(stage.module, "a"), named(stage.module, "gl_in")}
    assert stage.inputs.builtins[BuiltIn.Position].path == (0,)
    assert str(stage.outputs.builtins[BuiltIn.TessLevelOuter].type) == "float[4]"


AT = "Decorate %v Decoration.Location 0;"
COMPONENT = AT + "Decorate %v Decoration.Component"
MORE_TYPES = """
%s = TypeStruct %vec4 %float; %address = TypePointer StorageClass.PhysicalStorageBuffer %float
%many = Constant %int 2000000000; %huge = TypeArray %float %many; %open = TypeRuntimeArray %float
%dvec3 = TypeVector %double 3; %mats = TypeArray %mat2 %two
"""


@pytest.mark.parametrize(
    ("type", "notes", "message"),
    [
        ("%vec2", "", r"vertex output `v` \(vec2\) in bad.vert has no Location"),
        ("%s", "MemberDecorate %s 1 Decoration.Location 0", r"`v._0` \(vec4\) .* has no Location"),
        (
            "%s",
            "MemberDecorate %s 0 Decoration.Location 0",
            r"`v._1` \(float\) .* has no Location",
        ),
        ("%vec3", f"{COMPONENT} 2", "does not fit at Component 2.* Use Component 0 or 1"),
        ("%float", f"{COMPONENT} 4", "does not fit at Component 4"),
        ("%double", f"{COMPONENT} 1", "Use Component 0 or 2"),
        ("%dvec3", f"{COMPONENT} 2", r"Use Component 0\."),
        ("%mat2", f"{COMPONENT} 0", "has a Component, which only scalars"),
        ("%mats", f"{COMPONENT} 2", "has a Component, which only scalars"),
        ("%s", f"{COMPONENT} 0", "has a Component, which only scalars"),
        ("%mat4", "Decorate %v Decoration.Location 6", r"overlaps `v\[3\]` \(location 9, vec4\)"),
        ("%dvec3", "Decorate %v Decoration.Location 8", "overlaps .* at location 9, component 1"),
        ("%s", "MemberDecorate %s 0 Decoration.BuiltIn 0", "mixes built-ins with .* `_1`"),
        ("%address", AT, "is a pointer"),
        ("%bool", AT, "not made of numbers"),
        ("%huge", AT, "locations end at"),
        ("%open", AT, "has no length"),
    ],
)
def test_malformed_interfaces_are_explained(type, notes, message):
    data = shader(
        notes=f"""Name %v "v"; {notes}; Decorate %w Decoration.Location 9
        Decorate %w Decoration.Component 1""",
        declarations=f"""{MORE_TYPES}
        %p = TypePointer StorageClass.Output {type}; %v = Variable %p StorageClass.Output
        %q = TypePointer StorageClass.Output %float; %w = Variable %q StorageClass.Output""",
        interface="%v %w",
    )
    with pytest.raises(InterfaceError, match=message):
        Stage(read_module(data, "bad.vert"))
