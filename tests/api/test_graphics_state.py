"""Each piece of graphics state, from Python and from a scene."""

import numpy as np
import pytest

import kazanpy as kz
from tests.api.doors import OUTPUT, SCREEN, Doors, at


@pytest.fixture
def doors(tmp_path):
    return Doors(tmp_path)


@pytest.fixture(params=["python", "scene"])
def render(request, doors):
    return getattr(doors, request.param)


def shows(expression, declarations=""):
    return f"{declarations}\n{OUTPUT}void main() {{ color = vec4({expression}); }}"


def screen(z):
    return [[x, y, z] for x, y, _ in SCREEN]


def picture(*parts):
    red = np.zeros((8, 8))
    for part, value in zip(parts[::2], parts[1::2], strict=True):
        red[part] = value
    return red


S = np.s_
ALL, LEFT, RIGHT = S[:], S[:, :4], S[:, 4:]
LEFT_STRIP, RIGHT_STRIP = (at((x, 0), (x, 8), (x + 2, 0), (x + 2, 8)) for x in (0, 6))
STRIPS = {"position": LEFT_STRIP + RIGHT_STRIP, "topology": "triangle_strip"}
ROW = at((0, 2.5), (8, 2.5))
PASSES_ON = """layout(location = 0) in vec3 position; layout(location = 1) in vec4 value;
layout(location = 0) out vec4 v;
void main() { v = value; gl_Position = vec4(position + vec3(gl_InstanceIndex / 2., 0, 0), 1); }"""
VALUES = {"vert": PASSES_ON, "frag": shows("v", "layout(location = 0) in vec4 v;")}
TESSELLATED = {
    "tesc": """layout(vertices = 1) out; void main() {
        gl_TessLevelOuter = float[](1, 1, 1, 1); gl_TessLevelInner = float[](1, 1); }""",
    "tese": """layout(quads, ccw) in;
        void main() { gl_Position = vec4(gl_TessCoord.xy * vec2(1, 2) - 1, 0, 1); }""",
    "position": at((0, 0)),
    "patch_control_points": 1,
}
TO_EACH = """layout(triangles, invocations = 2) in; layout(triangle_strip, max_vertices = 3) out;
void main() { for (int i = 0; i < 3; i++) {
    gl_Position = gl_in[i].gl_Position; gl_%s = gl_InvocationID; EmitVertex(); } }"""
TWO_SOURCES = f"""{OUTPUT} layout(location = 0, index = 1) out vec4 second;
void main() {{ color = vec4(1); second = vec4(0.2); }}"""
NEAR = {"depth_test": True, "frag": shows("0")}
MARK = {
    "write_mask": "",
    "scissor": [0, 0, 4, 8],
    "stencil": {"pass_op": "replace", "reference": 3},
}

CASES = {
    "points": ([{"position": at((1.5, 2.5)), "topology": "point_list"}], {}, (S[2, 1], 255)),
    "wide lines": (
        [{"position": ROW, "topology": "line_strip", "line_width": 3}],
        {},
        (S[1:4], 255),
    ),
    "adjacency": (
        [{"position": [*at((0, 0)), *ROW, *at((0, 0))], "topology": "line_list_with_adjacency"}],
        {},
        (S[2], 255),
    ),
    **{
        f"restart in {type}": (
            [
                STRIPS
                | {"indices": [0, 1, 2, 3, -1, 4, 5, 6, 7], "primitive_restart": True}
                | {"mesh": {"index_type": type}}
            ],
            {},
            (S[:, [0, 1, 6, 7]], 255),
        )
        for type in ("uint8", "uint16", "uint32")
    },
    "vertex offset": (
        [STRIPS | {"indices": [0, 1, 2, 3], "vertex_offset": 4}],
        {},
        (S[:, 6:], 255),
    ),
    "multi draw": (
        [STRIPS | {"indirect": [[4, 1, 0, 0], [4, 1, 4, 0]]}],
        {},
        (S[:, [0, 1, 6, 7]], 255),
    ),
    "indexed indirect": (
        [STRIPS | {"indices": [0, 1, 2, 3], "indirect": [4, 1, 0, 4, 0]}],
        {},
        (S[:, 6:], 255),
    ),
    "divisor": (
        [
            VALUES
            | {"position": LEFT_STRIP, "topology": "triangle_strip"}
            | {"instance_attributes": {"value": [0.2, 1]}, "divisors": {"value": 2}}
        ],
        {},
        (LEFT, 51, RIGHT, 255),
    ),
    "vertex format": (  # 0.3 is nearest to 9 / 31
        [
            VALUES
            | {"attributes": {"value": [[0.3, 0, 0]] * 3}}
            | {"formats": {"value": "R5G6B5_UNORM_PACK16"}}
        ],
        {},
        (ALL, 74),
    ),
    "polygon mode": (
        [{"position": at((0.5, 0.5), (0.5, 5.5), (3.5, 0.5)), "polygon_mode": "point"}],
        {},
        (S[[0, 5, 0], [0, 0, 3]], 255),
    ),
    "discard": ([{"rasterizer_discard": True}], {}, ()),
    "patches": ([TESSELLATED], {}, (LEFT, 255)),
    "upper left origin": ([TESSELLATED | {"cull_mode": "back"}], {}, (LEFT, 255)),
    "lower left origin": (
        [TESSELLATED | {"cull_mode": "back", "domain_origin": "lower_left"}],
        {},
        (),
    ),
    "depth clamp": ([{"position": screen(2), "depth_clamp": True}], {}, (ALL, 255)),
    "depth bias": (
        [NEAR, {"depth_test": True, "depth_bias": {"constant": -4}}],
        {},
        (ALL, 255),
    ),
    "depth bounds": (
        [NEAR | {"scissor": [0, 0, 4, 8]}, {"depth_bounds": [0.4, 0.6]}],
        {},
        (LEFT, 255),
    ),
    "viewports": (
        [
            {"geom": TO_EACH % "ViewportIndex", "viewport": [[0, 0, 2, 8], [6, 8, 2, -8, 0, 1]]}
            | {"scissor": [0, 0, 8, 4]}
        ],
        {},
        (S[:4, [0, 1, 6, 7]], 255),
    ),
    "stencil": ([MARK, {"stencil": {"compare": "equal", "reference": 3}}], {}, (LEFT, 255)),
    "stencil by face": (
        [
            {"stencil": [{"compare": "never"}, {}], "scissor": [0, 0, 4, 8]},
            {"stencil": [{}, {"compare": "never"}], "scissor": [4, 0, 4, 8]},
        ],
        {},
        (RIGHT, 255),
    ),
    "stencil clear": (
        [MARK, {"stencil": {"compare": "equal", "reference": 5}}],
        {"clear_stencil": 5},
        (RIGHT, 255),
    ),
    "resolve": (
        [{"position": at((0, 0), (0, 8), (2.5, 0), (2.5, 8)), "topology": "triangle_strip"}],
        {"samples": 4},
        (S[:, :2], 255, S[:, 2], 127.5),
    ),
    "sample mask": ([{"sample_mask": 1}], {"samples": 4}, (ALL, 64)),
    "sample shading": (  # One of the four standard positions is right of 0.8.
        [{"frag": shows("fract(gl_FragCoord.x) > 0.8"), "sample_shading": 1}],
        {"samples": 4},
        (ALL, 64),
    ),
    "alpha to coverage": (
        [{"frag": shows("1, 1, 1, gl_FragCoord.x < 4"), "alpha_to_coverage": True}],
        {"samples": 4},
        (LEFT, 255),
    ),
    "alpha to one": (
        [{"frag": shows("1, 1, 1, 0"), "alpha_to_one": True, "blend": "alpha"}],
        {"samples": 4},
        (ALL, 255),
    ),
    "dual source": ([{"frag": TWO_SOURCES, "blend": {"src_color": "src1_color"}}], {}, (ALL, 51)),
    "logic op": ([{"logic_op": "xor"}], {"clear_color": [0.2, 0, 0]}, (ALL, 255 ^ 51)),
}


@pytest.mark.parametrize("name", CASES)
def test_state(render, name):
    draws, options, expected = CASES[name]
    np.testing.assert_allclose(render(*draws, **options)[..., 0], picture(*expected), atol=0.5)


def test_layers(doors):
    draw = {"geom": TO_EACH % "Layer", "frag": shows("0.2 + 0.2 * gl_Layer")}
    image = kz.render(doors.python_draw(**draw), color=kz.Image((8, 8), layers=3))
    assert np.asarray(image)[:, 3, 3, 0].tolist() == [51, 102, 0]
    textures = {"both": {"layers": 2}, "second": {"view": "both", "layer": 1}}
    passes = [{"color": "both", "draws": [doors.draw(**draw)]}, {"copy": "second"}]
    assert (doors.file(textures=textures, passes=passes) == 102).all()


def test_multiview(doors):
    frag = shows("0.2 + 0.2 * gl_ViewIndex", "#extension GL_EXT_multiview : require")
    assert doors.python({"frag": frag}, view_mask=0b101)[:, 3, 3, 0].tolist() == [51, 0, 153]
    textures = {"all": {"layers": 3}, "third": {"view": "all", "layer": 2}}
    passes = [{"color": "all", "view_mask": 4, "draws": [doors.draw(frag=frag)]}, {"copy": "third"}]
    assert (doors.file(textures=textures, passes=passes) == 153).all()


def test_a_multisampled_pass_keeps_what_its_images_hold(doors):
    color, depth = kz.Image((8, 8)), kz.Image((8, 8), format="D24_UNORM_S8_UINT")
    color.clear([0.2, 0, 0])
    kz.render(doors.python_draw(**MARK), color=color, depth=depth)
    marked = doors.python_draw(stencil={"compare": "equal", "reference": 3}, depth_test=True)
    kz.render(marked, color=color, depth=depth, samples=4)
    assert (np.asarray(color)[..., 0] == picture(LEFT, 255, RIGHT, 51)).all()
    assert (np.asarray(depth.view(format="S8_UINT")) == picture(LEFT, 3)).all()
    np.testing.assert_allclose(np.asarray(depth) / 2**24, picture(LEFT, 0.5, RIGHT, 1), atol=1e-6)


def test_queries(doors):
    passed = np.zeros(1, np.uint64)
    doors.python({"query": passed, "scissor": [0, 0, 3, 2]}, samples=4)
    assert passed[0] == 24
    reads = shows("n / 255.", "layout(binding = 0) buffer Count { uint n; };")
    passes = [
        {"draws": [doors.draw(query="passed", scissor=[0, 0, 3, 2])]},
        {"draws": [doors.draw(frag=reads, uniforms={"Count": "passed"})]},
    ]
    assert (doors.file(buffers={"passed": 2}, passes=passes) == 6).all()


def test_a_compute_pass_fills_indirect_commands(doors):
    source = "layout(binding = 0) buffer Command { uvec4 words; }; void main() { words.z = 4; }"
    passes = [
        {"shader": doors.shader("comp", source), "groups": 1, "uniforms": {"Command": "command"}},
        {"draws": [doors.draw(**STRIPS, indirect="command")]},
    ]
    red = doors.file(buffers={"command": [4, 1, 0, 0]}, passes=passes)[..., 0]
    assert (red == picture(S[:, 6:], 255)).all()


def test_stored_vertex_values_are_taken_as_they_are(doors):
    words = np.full(3, 0b11_0000000000_1111111111_0000000000, np.uint32)
    keys = {"attributes": {"value": words}, "formats": {"value": "A2B10G10R10_UNORM_PACK32"}}
    assert (doors.python(VALUES | keys) == [0, 255, 0, 255]).all()


@pytest.mark.parametrize("key", ["Counts", "counts"])
def test_shaders_write_to_arrays_unless_they_are_read_only(doors, key):
    frag = "layout(binding = 0) buffer Counts { uint counts[]; };"
    frag += "void main() { atomicAdd(counts[0], 1); }"
    counts = np.zeros(1, np.uint32)
    doors.python({"frag": frag, "uniforms": {key: counts}})
    assert counts[0] == 64
    counts.flags.writeable = False
    with pytest.raises(kz.UsageError, match="read-only"):
        doors.python_draw(frag=frag, uniforms={key: counts})


@pytest.mark.parametrize(
    ("draw", "options", "message"),
    [
        ({"stencil": {"referense": 1}}, {}, "Did you mean `reference`"),
        ({"stencil": {"reference": 256}}, {}, "from 0 to 255"),
        ({"depth_bounds": [0.6, 0.4]}, {}, "must rise"),
        ({"line_width": 0}, {}, "above 0"),
        ({"indirect": [3, 1, 0]}, {}, "takes rows of count"),
        ({"indirect": [3, 1, 0, 0], "count": 3}, {}, "leave them out"),
        ({"indices": [0, 1, 2], "vertex_offset": 1}, {}, "has 2"),
        ({"formats": {"position": "R8_UINT"}}, {}, "cannot read R8_UINT"),
        ({"divisors": {"position": 2}}, {}, "belongs in `instance_attributes`"),
        ({}, {"samples": 3}, "must be one of"),
    ],
)
def test_refusals(render, draw, options, message):
    with pytest.raises((kz.UsageError, kz.SceneError), match=message):
        render(draw, **options)
