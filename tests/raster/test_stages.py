"""Geometry and tessellation shaders, against the same primitives worked out in numpy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from kazanpy.device.standalone import compile_stage
from kazanpy.errors import LimitError, LinkError, UsageError
from tests.cpus import on_every_cpu
from tests.drawing import (
    ADD,
    ATTRIBUTES,
    RGBA32,
    attach,
    draw,
    draw_pixels,
    pipeline,
    random_triangles,
    render,
    stage,
)

VERTEX = """
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 value;
layout(location = 0) out vec4 given;
void main() { gl_Position = position; given = value; }
"""
FRAGMENT = """
layout(location = 0) flat in vec4 made;
layout(location = 0) out vec4 color;
void main() { color = made; }
"""
PIXEL = """
vec4 pixel(int x, int y) { return vec4((vec2(x, y) + 0.5) / 32 - 1, 0, 1); }
"""
"""The centre of a pixel of a 64x64 target."""
SMOOTH = FRAGMENT.replace("flat ", "")
PATCHES = d.Topology.PATCH_LIST


def staged(*, vert=VERTEX, frag=FRAGMENT, tesc=None, tese=None, geom=None, **state):
    sources = {"vert": vert, "tesc": tesc, "tese": tese, "geom": geom, "frag": frag}
    stages = [stage(source, kind) for kind, source in sources.items() if source]
    return d.GraphicsPipeline(stages, d.PipelineState(attributes=ATTRIBUTES, **state))


def geometry(takes, gives, most, body, declarations=""):
    return f"""
    layout({takes}) in;
    layout({gives}, max_vertices = {most}) out;
    layout(location = 0) in vec4 given[];
    layout(location = 0) out vec4 made;
    {PIXEL} {declarations}
    void put(vec4 position, vec4 value) {{ gl_Position = position; made = value; EmitVertex(); }}
    void main() {{ {body} }}
    """


def control(vertices, body, declarations=""):
    return f"""
    layout(vertices = {vertices}) out;
    layout(location = 0) in vec4 given[];
    layout(location = 0) out vec4 controlled[];
    {declarations}
    #define ID gl_InvocationID
    void levels(float n) {{
        gl_TessLevelOuter = float[](n, n, n, n);
        gl_TessLevelInner = float[](n, n);
    }}
    void main() {{ {body} }}
    """


def evaluation(modes, body, declarations="", output="made"):
    return f"""
    layout({modes}) in;
    layout(location = 0) in vec4 controlled[];
    layout(location = 0) out vec4 {output};
    {PIXEL} {declarations}
    void main() {{ {body} }}
    """


def numbered(pipeline, count, **options):
    """Draws vertices whose values are their numbers."""
    values = np.arange(count)[:, None]
    return render([draw(pipeline, np.zeros((count, 4)), values, **options)])


COPY = "for (int i = 0; i < gl_in.length(); i++) put(gl_in[i].gl_Position, given[i]);"


@pytest.mark.parametrize("count", [1, 17, 5000])
def test_a_geometry_shader_that_copies_changes_nothing(count):
    points = random_triangles(np.random.default_rng(count), count, 64, 64, 9)
    values, state = np.arange(3 * count)[:, None], {"cull_mode": d.CullMode.BACK}
    copying = staged(geom=geometry("triangles", "triangle_strip", 3, COPY), **state)
    found = render([draw_pixels(copying, points, values)])
    assert_array_equal(found, render([draw_pixels(pipeline(**state), points, values)]))


STRIPS = ["triangle_strip", "line_strip"]


@pytest.mark.parametrize("gives", STRIPS)
def test_strips_keep_winding_and_provoking_vertex(gives):
    """Each lane ends its strips at other places, and emits more than it may."""
    body = """
    int n = gl_PrimitiveIDIn;
    for (int i = 0; i < n % 13; i++) {
        if (i == n % 7) EndPrimitive();
        put(pixel((n * 7 + i * i * 5) % 64, (n * 11 + i * 23) % 64), vec4(n * 16 + i));
    }"""
    state, draws = {"cull_mode": d.CullMode.BACK, "colors": ADD}, []
    for n in range(40):
        for strip in np.split(np.arange(min(n % 13, 10)), [n % 7]):
            points = np.stack([(n * 7 + strip**2 * 5) % 64, (n * 11 + strip * 23) % 64], -1)
            positions = np.c_[(points + 0.5) / 32 - 1, 0 * strip, 0 * strip + 1]
            if len(strip):
                plain = pipeline(topology=d.Topology[gives.upper()], **state)
                draws.append(draw(plain, positions, n * 16 + strip[:, None]))
    source = geometry("points", gives, 10, body)
    found = numbered(staged(geom=source, topology=d.Topology.POINT_LIST, **state), 40)
    assert found.any()
    assert_array_equal(found, render(draws))


def test_invocations_come_in_order_and_arms_emit_apart():
    body = """
    int n = gl_PrimitiveIDIn, i = gl_InvocationID;
    if ((n + i) % 3 == 0) put(pixel(n, i), vec4(1)); else put(pixel(n, i), given[0] + 2);
    put(pixel(n / 4, 8), vec4(n * 5 + i));"""
    source = geometry("points, invocations = 5", "points", 2, body)
    found = numbered(staged(geom=source, topology=d.Topology.POINT_LIST), 64)[..., 0]
    i, n = np.mgrid[:5, :64]
    assert_array_equal(found[:5], np.where((n + i) % 3, n + 2, 1))
    assert_array_equal(found[8, :16], np.arange(16) * 20 + 19)


@pytest.mark.parametrize(
    ("topology", "takes", "count", "expected"),
    [
        ("LINE_STRIP_WITH_ADJACENCY", "lines_adjacency", 5, [(0, 1, 2, 3), (1, 2, 3, 4)]),
        ("TRIANGLE_FAN", "triangles", 4, [(1, 2, 0), (2, 3, 0)]),
        ("TRIANGLE_LIST_WITH_ADJACENCY", "triangles_adjacency", 6, [range(6)]),
        (
            "TRIANGLE_STRIP_WITH_ADJACENCY",
            "triangles_adjacency",
            10,
            [(0, 1, 2, 6, 4, 3), (2, 5, 6, 8, 4, 0), (4, 2, 6, 9, 8, 7)],
        ),
    ],
)
def test_adjacent_vertices_arrive(topology, takes, count, expected):
    body = """
    for (int i = 0; i <= gl_in.length(); i++) {
        int corner = (i + gl_PrimitiveIDIn) % (gl_in.length() + 1);
        put(pixel(corner, gl_PrimitiveIDIn), given[corner] + 1);
    }"""
    state = staged(geom=geometry(takes, "points", 7, body), topology=d.Topology[topology])
    rows, columns = np.shape(expected)
    found = numbered(state, count)[:rows, : columns + 1, 0] - 1
    assert_array_equal(found, np.c_[expected, np.zeros(rows)])  # past the last corner is zero


def test_layer_viewport_point_size_and_primitive_id():
    body = """
    gl_Layer = gl_InvocationID; gl_ViewportIndex = 1 - gl_InvocationID;
    gl_PrimitiveID = 7 + gl_InvocationID; gl_PointSize = 2 + 2 * gl_InvocationID;
    put(vec4(0, 0, 0, 1), vec4(0));"""
    state = staged(
        geom=geometry("points, invocations = 2", "points", 1, body),
        frag=FRAGMENT.replace("= made", "= vec4(gl_PrimitiveID, gl_Layer, gl_ViewportIndex, 1)"),
        topology=d.Topology.POINT_LIST,
    )
    image, expected = d.Image(RGBA32, 16, 8, layers=2), np.zeros((2, 8, 16, 4))
    dynamic = d.DynamicState(viewports=(d.Viewport(0, 0, 8, 8), d.Viewport(8, 0, 8, 8)))
    draws = [draw(state, np.zeros(4), dynamic=dynamic)]
    d.submit([d.RenderPass(colors=[attach(image, (0, 0, 0, 0))], draws=draws, layers=2)])
    expected[0, 3:5, 11:13], expected[1, 2:6, 2:6] = (7, 0, 1, 1), (8, 1, 0, 1)
    assert_array_equal([image.texels(layer=layer) for layer in range(2)], expected)


def test_wide_and_nested_inputs_by_dynamic_index():
    block = "Block { float a; dvec3 b[2]; mat2 c; }"
    vertex = f"""
    layout(location = 1) out {block} block;
    {VERTEX.replace("main", "usual")}
    void main() {{
        usual();
        block.a = value.x;
        block.b = dvec3[](dvec3(1, 2, 3) + value.x, dvec3(4, 5, 6) + value.x);
        block.c = mat2(1, 2, 3, 4) * value.x;
    }}"""
    body = """
    int n = gl_PrimitiveIDIn;
    vec2 column = block[n % 2].c[n / 2 % 2];
    put(pixel(n, 0), vec4(block[1].a, block[n % 2].b[n / 3 % 2][n % 3], column));"""
    source = geometry("lines", "points", 1, body, f"layout(location = 1) in {block} block[];")
    found = numbered(staged(vert=vertex, geom=source, topology=d.Topology.LINE_LIST), 80)
    n = np.arange(40)
    value, column = 2 * n + n % 2, n // 2 % 2 * 2
    expected = [2 * n + 1, value + 1 + n % 6, (column + 1) * value, (column + 2) * value]
    assert_array_equal(found[0, :40].T, expected)


@pytest.mark.parametrize(("given", "made"), [(1, 1), (3, 3), (4, 7), (32, 16), (5, 17), (32, 32)])
def test_invocations_read_each_other_after_a_barrier(given, made):
    body = f"""
    controlled[ID] = given[ID % gl_PatchVerticesIn] + ID;
    barrier();
    vec4 other = controlled[{made - 1} - ID];
    if (ID == {made - 1}) for (int i = 0; i < {made}; i++) total += controlled[i].x;
    barrier();
    controlled[ID] = vec4(other.x, total, gl_PrimitiveID, never[ID % 2]);
    levels(1); gl_TessLevelOuter[1] = 32;"""
    shown = """
    int i = int(round(gl_TessCoord.x * 32));
    gl_Position = pixel(i, gl_PrimitiveID);
    made = i < gl_PatchVerticesIn ? controlled[i] : vec4(total, gl_TessLevelOuter[i % 2], 0, 0);"""
    shared = "layout(location = 1) patch {} float total;"
    state = staged(
        tesc=control(made, body, shared.format("out") + "layout(location=2) patch out vec2 never;"),
        tese=evaluation("isolines, point_mode", shown, shared.format("in")),
        topology=PATCHES,
        patch_control_points=given,
    )
    found = numbered(state, 37 * given + given - 1)
    patch, i = np.mgrid[:37, :made]
    first = patch * given + i % given + i
    total = first.sum(1, keepdims=True) + 0 * i
    assert_array_equal(found[:37, :made], np.stack([first[:, ::-1], total, patch, 0 * i], -1))
    assert_array_equal(found[:37, made, :2], np.c_[total[:, 0], [32 if made % 2 else 1] * 37])
    assert not found[37:].any()


GRID = control(
    1,
    """
    int n = int(given[0].x);
    vec2 at = vec2(n % 8, n / 8);
    controlled[ID] = at.xyxy;
    vec4 x = at.x + vec4(0, 0.5, 1, 0.5), y = at.y + vec4(0.5, 0, 0.5, 1);
    for (int i = 0; i < 4; i++) gl_TessLevelOuter[i] = 1 + mod(x[i] * 7.3 + y[i] * 3.1, 20);
    gl_TessLevelInner = float[](n + 1, 64 - n);""",
)
SHEET = """
vec2 at = (controlled[0].xy + gl_TessCoord.xy) / 4 - 1;
gl_Position = vec4(at * 1.25 + sin(at.yx * 5) / 16, 0, 1);
"""


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("spacing", ["equal", "fractional_even", "fractional_odd"])
def test_patches_meet_without_cracks_or_overlaps(spacing, copied):
    output = "given" if copied else "made"
    state = staged(
        tesc=GRID,
        tese=evaluation(f"quads, {spacing}_spacing", f"{SHEET} {output} = vec4(1);", "", output),
        geom=geometry("triangles", "triangle_strip", 3, COPY) if copied else None,
        topology=PATCHES,
        patch_control_points=1,
        colors=ADD,
    )
    assert_array_equal(numbered(state, 64, instance_count=2), 2)


TRIANGLES = (
    control(
        3,
        "gl_out[ID].gl_Position = gl_in[ID].gl_Position; controlled[ID] = given[ID];"
        "levels(given[0].w);",
    ),
    """
    #define MIX(a, b, c) (gl_TessCoord.x * a + gl_TessCoord.y * b + gl_TessCoord.z * c)
    gl_Position = MIX(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position);
    made = MIX(controlled[0], controlled[1], controlled[2]);""",
)
CLOCKWISE = [(-1, -1, 0, 1), (3, -1, 0, 1), (-1, 3, 0, 1)]


@pytest.mark.parametrize("level", [0, 1, 5, 64])
@pytest.mark.parametrize("origin", ["UPPER_LEFT", "LOWER_LEFT"])
@pytest.mark.parametrize("order", ["cw", "ccw"])
def test_winding_and_discarded_patches(order, origin, level):
    """The domain's corners (0, 0), (1, 0) and (0, 1) go clockwise if its origin is upper left, and
    so do the patch's corners that they become."""
    state = staged(
        tesc=TRIANGLES[0],
        tese=evaluation(f"triangles, {order}", "\n" + TRIANGLES[1]),
        frag=SMOOTH,
        topology=PATCHES,
        domain_origin=type(d.PipelineState().domain_origin)[origin],
        cull_mode=d.CullMode.BACK,
    )
    values = np.c_[np.array(CLOCKWISE)[:, :3], [level] * 3]
    found = render([draw(state, CLOCKWISE, values)])
    y, x = (np.mgrid[:64, :64] + 0.5) / 32 - 1
    shows = level > 0 and (order == "ccw") == (origin == "UPPER_LEFT")
    assert_allclose(found, np.stack([x, y, 0 * x, 0 * x + level], -1) * shows, atol=2e-4)


def test_same_bytes_on_any_threads_and_cpu(monkeypatch):
    body = f"{SHEET} given = vec4(at, gl_TessCoord.xy); gl_Position.xy *= gl_Position.yx;"
    state = staged(
        tesc=GRID,
        tese=evaluation("quads, fractional_odd_spacing", body, "", "given"),
        geom=geometry("triangles", "line_strip", 3, COPY),
        frag=SMOOTH,
        topology=PATCHES,
        patch_control_points=1,
    )
    first = on_every_cpu(lambda: numbered(state, 64))
    assert first.any()
    for threads in "1", "5":
        monkeypatch.setenv("KAZANPY_THREADS", threads)
        assert_array_equal(numbered(state, 64), first)


COUNTER = "layout(binding = {}) buffer Counter {{ uint count; }};"


def test_every_stage_runs_when_the_rasterizer_discards():
    add = "atomicAdd(count, 1u);"
    state = staged(
        tesc=control(3, f"{add} levels(4);", COUNTER.format(0)),
        tese=evaluation("quads", add, COUNTER.format(1), "given"),
        geom=geometry("triangles", "points", 3, add + COPY, COUNTER.format(2)),
        frag=None,
        topology=PATCHES,
        rasterizer_discard=True,
    )
    counts = [np.zeros(1, np.uint32) for _ in range(3)]
    bindings = {(0, i): [d.Buffer(each)] for i, each in enumerate(counts)}
    assert not numbered(state, 60, bindings=bindings).any()
    assert [each[0] for each in counts] == [20 * 3, 20 * 25, 20 * 32]


TESSELLATED = {"tesc": TRIANGLES[0], "tese": evaluation("isolines", "", "", "given"), "frag": None}
COPIED = geometry("triangles", "points", 3, COPY)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"topology": PATCHES}, UsageError, "PATCH_LIST needs tessellation"),
        (TESSELLATED, UsageError, "use PATCH_LIST and not the topology TRIANGLE_LIST"),
        ({**TESSELLATED, "topology": PATCHES, "patch_control_points": 0}, LimitError, "1 to 32"),
        ({**TESSELLATED, "topology": PATCHES, "patch_control_points": 33}, LimitError, "1 to 32"),
        ({**TESSELLATED, "topology": PATCHES, "geom": COPIED}, LinkError, "gives lines"),
        ({"geom": COPIED, "topology": d.Topology.POINT_LIST}, LinkError, r"layout\(points\) in"),
    ],
)
def test_stages_must_suit_their_primitives(options, error, message):
    with pytest.raises(error, match=message):
        staged(**options)


@pytest.mark.parametrize(
    ("source", "kind"),
    [(COPIED, "geom"), (GRID, "tesc"), (evaluation("quads", SHEET), "tese")],
    ids=["geom", "tesc", "tese"],
)
def test_a_stage_compiles_alone(source, kind):
    assert "define i32 @kernel" in compile_stage(stage(source, kind), "llvm").text
