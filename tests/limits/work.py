"""Small jobs of each kind, which check their own results."""

from functools import cache
from pathlib import Path

import numpy as np

import kazanpy as kz

SOURCES = {
    # The triangle reaches far enough to need the clipper.
    "screen.vert": """void main() {
        gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 1e6 - 1, 0, 1); }""",
    "copy.frag": """layout(binding = 0) uniform sampler2D picture;
        layout(constant_id = 0) const int lift = 0;
        layout(location = 0) out vec4 color;
        void main() { color = texelFetch(picture, ivec2(gl_FragCoord.xy), 0) + lift / 255.0; }""",
    "times.comp": """layout(local_size_x = 16) in;
        layout(constant_id = 0) const int factor = 1;
        layout(binding = 0) buffer Numbers { int numbers[]; };
        void main() { numbers[gl_GlobalInvocationID.x] *= factor; }""",
}
PIXELS = np.random.default_rng(0).integers(0, 128, (70, 70, 4), np.uint8)
SCENE = """version = 1
size = [70, 70]
textures.picture.file = "picture.png"
[[draws]]
shaders = ["screen.vert.spv", "copy.frag.spv"]
count = 3
uniforms.picture = "picture"
"""


def write_files(folder):
    for name, source in SOURCES.items():
        shader = kz.Shader.from_glsl(f"#version 450\n{source}", name.split(".")[1])
        (folder / f"{name}.spv").write_bytes(shader.spirv)
    kz.Image.from_array(PIXELS).save(folder / "picture.png")
    (folder / "scene.toml").write_text(SCENE)
    return folder


def copying(lift=0, picture=PIXELS, **options):
    fragment = kz.Shader(Path("copy.frag.spv"), constants={"lift": lift})
    pipeline = kz.Pipeline(kz.Shader(Path("screen.vert.spv")), fragment)
    return kz.Draw(pipeline, uniforms={"picture": picture}, **options or {"count": 3})


def render(lift=0, draw=None):
    image = kz.render(draw or copying(lift), size=(70, 70))
    return np.array_equal(image, PIXELS + lift)


def dispatch(factor=3):
    numbers, shader = np.arange(4096, dtype=np.int32), Path("times.comp.spv")
    kz.dispatch(kz.Shader(shader, constants={"factor": factor}), 256, uniforms={"numbers": numbers})
    return np.array_equal(numbers, factor * np.arange(4096))


@cache
def functions():
    return kz.load_functions("int twice(int x) { return 2 * x; }")
