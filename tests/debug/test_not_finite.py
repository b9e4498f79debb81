"""NaN and infinity are traced to the instruction that made them."""

import numpy as np
import pytest

import kazanpy as kz
from tests.debug.bugs import VERTEX, check_compute, draw, fragment, rendering, screen, shader


def test_normalize_of_zero():
    body = """vec2 away = floor(uv * 8.0) - vec2(5, 2);
        vec2 direction = normalize(away);
        float light = 0.5 * direction.x + 0.5;
        color = vec4(light, 0, 0, 1);"""
    [finding] = kz.check(rendering(draw(), draw(body))).findings
    assert (finding.kind, finding.count, finding.line.number) == ("nan", 1, 11)
    assert (finding.place.draw, finding.place.invocation) == (1, {"pixel": (5, 2), "primitive": 0})
    assert str(finding) == (
        "shader.frag:11: Normalize made a NaN, which reached output `color`\n"
        "    vec2 direction = normalize(away);\n"
        "    at passes[0].draws[1], shader.frag, pixel (5, 2), primitive 0"
    )


@pytest.mark.parametrize("threads", ["1", "5"])
def test_the_first_pixel_is_the_first_in_reading_order(monkeypatch, threads):
    monkeypatch.setenv("KAZANPY_THREADS", threads)
    body = "color = vec4(sqrt(199.0 - gl_FragCoord.x - gl_FragCoord.y));"
    [finding] = kz.check(rendering(draw(body), size=(200, 200))).findings
    assert finding.place.invocation["pixel"] == (199, 0)
    assert finding.count == 200 * 201 // 2


HELPERS = """struct Pair { float good, bad; };
    #line 3
    float root(float x) { return sqrt(x); }
    void twice(in float x, out float y) { y = 2.0 * x; }
    float kept; shared float common_value;"""

# Each makes a NaN on line 10 that goes nowhere, and then another that reaches the buffer.
DECOY = "float decoy = zero / zero;\n"
ROUTES = {
    "component": ("vec2 v = vec2(decoy, sqrt(zero - 1.0));\ndata[i] = (v * 2.0).y;", 11),
    "swizzle": ("vec3 v = vec3(log(zero - 1.0), 1, decoy);\nv = v.zyx; data[i] = v[2];", 11),
    "member": ("Pair p = Pair(decoy,\nsqrt(zero - 1.0)); data[i] = p.bad;", 12),
    "overwritten": ("float x = decoy;\nx = sqrt(zero - 1.0);\ndata[i] = x;", 12),
    "return": ("data[i] = 1.0 + root(zero - 1.0);", 3),
    "out parameter": ("float y = decoy; twice(sqrt(zero - 1.0),\ny); data[i] = y;", 11),
    "global": ("kept = decoy;\nkept = sqrt(zero - 1.0);\ndata[i] = kept;", 12),
    "branch": ("float x = decoy;\nif (i < 9) x = sqrt(zero - 1.0);\ndata[i] = x;", 12),
    "ternary": ("float x = sqrt(zero - 1.0);\ndata[i] = i > 9 ? decoy : x;", 11),
    "loop": (
        "float x = 1; for (int k = 0; k < i + 3; k++) {\nif (k == 1) x = sqrt(zero - 1.0);\n"
        "x = x * 2.0; }\ndata[i] = x;",
        12,
    ),
    "small array": ("float a[3]; a[0] = decoy;\na[1 + i % 2] = sqrt(zero - 1.0);\n"
                    "data[i] = a[1 + i % 2];", 12),
    "large array": ("float a[99]; a[0] = decoy;\na[9 + i] = sqrt(zero - 1.0);\n"
                    "data[i] = a[9 + i];", 12),
    "matrix": ("mat2 m = mat2(1);\nm[1][0] = sqrt(zero - 1.0);\ndata[i] = (m * vec2(1)).x;", 12),
    "double": ("double x = sqrt(double(zero) - 1.0);\ndata[i] = float(x * 2.0);", 11),
    "half": ("float16_t x = sqrt(float16_t(zero - 1.0));\ndata[i] = float(x + x);", 11),
    "barrier": ("float x = sqrt(zero - 1.0);\nbarrier();\ndata[i] = x;", 11),
}  # fmt: skip


@pytest.mark.parametrize("route", ROUTES)
def test_the_right_nan_is_followed(route):
    body, line = ROUTES[route]
    size = 40 if route == "barrier" else 4
    [finding] = check_compute(DECOY + body, HELPERS, size=size).findings
    assert (finding.kind, finding.line.number, finding.count) == ("nan", line, size)
    assert finding.message.endswith("made a NaN, which reached `data[...]`")


def test_each_invocation_has_its_own_origin():
    body = "float x = 1;\nif (i == 3) x = zero / zero;\nif (i == 1) x = log(zero);\ndata[i] = x;"
    findings = check_compute(body).findings
    assert [(f.kind, f.line.number, f.place.invocation["invocation"]) for f in findings] == [
        ("infinity", 12, (1, 0, 0)),
        ("nan", 11, (3, 0, 0)),
    ]


def test_a_nan_that_is_stored_in_parts_is_one_finding():
    body = "vec2 v = normalize(vec2(zero));\ndata[2 * i] = v.x;\ndata[2 * i + 1] = v.y;"
    [finding] = check_compute(body, data=np.zeros(8)).findings
    assert (finding.line.number, finding.count) == (10, 4)


def test_an_infinity_that_becomes_nan_is_traced_to_its_start():
    [finding] = check_compute("float big = 1.0 / zero;\ndata[i] = big - big;").findings
    assert (finding.kind, finding.line.number) == ("nan", 10)
    assert "OpFDiv made an infinity, which became a NaN" in finding.message


def test_one_that_comes_from_outside_is_traced_to_where_it_is_read():
    [finding] = check_compute(
        "float x = data[i];\ndata[i] = x + 1;", data=[0, 1, np.nan, 3]
    ).findings
    assert (finding.line.number, finding.place.invocation) == (10, {"invocation": (2, 0, 0)})
    assert finding.message == "a NaN, read from `data[...]`, reached `data[...]`"

    picture = np.full((2, 2, 4), np.inf, np.float32)
    sampling = draw(
        "color = texelFetch(picture, ivec2(0), 0);",
        declarations="layout(binding = 0) uniform sampler2D picture;",
        uniforms={"picture": picture},
    )
    [finding] = kz.check(rendering(sampling)).findings
    assert finding.message == "an infinity, read from `picture`, reached output `color`"


@pytest.mark.parametrize(
    "body",
    [
        "float x = zero / zero; color = vec4(isnan(x) ? 0.0 : x);",
        "float nearest = 1.0 / zero; color = vec4(min(nearest, uv.x));",
        "color = vec4(zero / zero); if (uv.x > -1.0) discard;",
        "color = vec4(1); if (zero > 0.5) color = vec4(sqrt(-uv.x));",
        # Only helpers lie outside the small triangle.
        "color = vec4(sqrt(0.51 - uv.x - uv.y), dFdx(uv.x), zero, 1);",
    ],
)
def test_what_reaches_no_output_is_no_fault(body):
    corner = [[-1, -1, 0, 1], [-1, 0, 0, 1], [0, -1, 0, 1]]
    settings = "layout(push_constant) uniform Settings { float zero; };"
    harmless = draw(body, corner, settings, uniforms={"zero": 0})
    assert str(kz.check(rendering(harmless))) == "no faults found"


def test_a_vertex_shader_is_blamed_before_the_fragments_that_it_spoils():
    vertex = shader(VERTEX.replace("position.xy * 0.5", "sqrt(position.xy)"), "vertex")
    pipeline = kz.Pipeline(vertex, fragment("color = vec4(uv, 0, 1);"))
    position = np.vstack([abs(screen()), screen()])
    first, second = kz.check(rendering(kz.Draw(pipeline, {"position": position}))).findings
    assert (first.place.stage, first.place.invocation, first.count) == ("vertex", {"vertex": 3}, 3)
    assert first.message == "Sqrt made a NaN, which reached output `uv`"
    assert second.message == "a NaN, read from `uv`, reached output `color`"


def test_tessellation_and_geometry_stages():
    control = """#version 450
        layout(vertices = 3) out;
        void main() {
            gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
            gl_TessLevelOuter = float[](1, 1, 1, log(float(gl_PrimitiveID)));
            gl_TessLevelInner[0] = 1;
        }"""
    evaluation = """#version 450
        layout(triangles) in;
        void main() { gl_PointSize = 1.0 / gl_TessCoord.z;
            gl_Position = vec4(gl_TessCoord.xy, 0, 1); }"""
    geometry = """#version 450
        layout(triangles) in; layout(points, max_vertices = 2) out;
        void main() {
            gl_Position = vec4(sqrt(-1.0 - gl_in[0].gl_Position.x)); EmitVertex();
            gl_Position = vec4(1); EmitVertex();
        }"""
    texts = {"vert": VERTEX, "tesc": control, "tese": evaluation, "geom": geometry}
    pipeline = kz.Pipeline(*(shader(text, stage) for stage, text in texts.items()))
    findings = kz.check(rendering(kz.Draw(pipeline, {"position": screen()}))).findings
    assert [(f.place.stage, f.kind, f.line.number) for f in findings] == [
        ("tessellation control", "infinity", 5),
        ("tessellation evaluation", "infinity", 3),
        ("geometry", "nan", 4),
    ]


def test_a_module_with_no_lines_names_the_instruction():
    text = kz.disassemble(fragment("color = vec4(log(uv.x - 2.0));").spirv)
    kept = [line for line in text.splitlines() if "OpLine" not in line]
    pipeline = kz.Pipeline(shader(VERTEX, "vertex"), kz.Shader(kz.assemble("\n".join(kept))))
    [finding] = kz.check(rendering(kz.Draw(pipeline, {"position": screen()}))).findings
    assert finding.line.number is None and finding.message.startswith("Log (%")
