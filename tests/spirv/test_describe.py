import json

from kazanpy.spirv.describe import describe, describe_link
from kazanpy.spirv.describe_text import format_description, format_link
from kazanpy.spirv.link import link
from tests.spirv.modules import glsl_stage

FRAGMENT = """
layout(constant_id = 2) const float GAIN = 0.5;
struct Light { vec3 color; float range; };
layout(binding = 0) uniform Scene { layout(row_major) mat4 view; Light lights[2]; } scene;
layout(set = 1, binding = 3) uniform sampler2D maps[2];
layout(push_constant) uniform Push { int mode; };
layout(location = 1, component = 2) noperspective in vec2 uv;
layout(location = 0) out vec4 color;
void main() { color = scene.view * texture(maps[mode], uv) * gl_FragCoord * GAIN; }
"""


def test_a_module():
    description = json.loads(json.dumps(describe(glsl_stage(FRAGMENT, "frag").module)))
    assert format_description(description).splitlines() == [
        "test.frag: SPIR-V 1.3",
        "  capabilities: Shader",
        "  specialization constants",
        "    id 2  float  GAIN  = 0.5",
        "",
        "fragment entry point `main`",
        "  modes: OriginUpperLeft",
        "  inputs",
        "    location 1.zw  vec2  uv         noperspective",
        "    built-in       vec4  FragCoord",
        "  outputs",
        "    location 0.xyzw  vec4  color",
        "  set 0, binding 0: uniform buffer, Scene scene (96 bytes)",
        "    offset 0   mat4      view             matrix stride 16, row-major",
        "    offset 64  Light[2]  lights           array stride 16",
        "    offset 64  vec3      lights[0].color",
        "    offset 76  float     lights[0].range",
        "  set 1, binding 3: combined image sampler, sampler2D maps[2]",
        "  push constants: Push (4 bytes)",
        "    offset 0  int  mode",
    ]


def test_a_link():
    vertex = glsl_stage(
        "layout(location=0) out vec3 n; layout(location=1, component=2) out vec2 t;"
    )
    description = describe_link(link([glsl_stage(FRAGMENT, "frag"), vertex]))
    assert format_link(json.loads(json.dumps(description))).splitlines() == [
        "linked: test.vert (vertex) -> test.frag (fragment)",
        "  vertex to fragment",
        "    location 1.zw   vec2 t  ->  vec2 uv",
        "    location 0.xyz  vec3 n  ->  (not read)",
    ]
