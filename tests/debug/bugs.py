"""Small programs with bugs planted in them."""

from functools import cache

import numpy as np

import kazanpy as kz

VERTEX = """#version 450
layout(location = 0) in vec4 position;
layout(location = 0) out vec2 uv;
void main() { uv = position.xy * 0.5 + 0.5; gl_Position = position; }
"""
SIZE = (8, 8)


@cache
def shader(text, stage):
    return kz.Shader.from_glsl(text, stage)


def fragment(body, declarations=""):
    """Line 1 of the body is line 10 of the shader."""
    head = "#version 450\n#extension GL_EXT_debug_printf : enable\n"
    ports = "layout(location = 0) in vec2 uv; layout(location = 0) out vec4 color;"
    return shader(
        f"{head}{declarations}\n{ports}\nvoid main() {{\n#line 10\n{body}\n}}", "fragment"
    )


def compute(body, declarations="", size=4):
    """`i` is the invocation, `zero` is 0.0, and line 1 of the body is line 10."""
    return shader(
        f"""#version 450
        #extension GL_EXT_debug_printf : enable
        #extension GL_EXT_shader_explicit_arithmetic_types : enable
        layout(local_size_x = {size}) in;
        layout(binding = 0) buffer Data {{ float data[]; }};
        layout(push_constant) uniform Settings {{ float zero; }};
        {declarations}
        void main() {{ int i = int(gl_GlobalInvocationID.x);
        #line 10
        {body}
        }}""",
        "compute",
    )


def check_compute(body, declarations="", *, size=4, groups=1, data=None, **uniforms):
    """Also makes sure that checking changes no result."""
    data = np.arange(size * groups, dtype=np.float32) if data is None else np.float32(data)
    plain, program = data.copy(), compute(body, declarations, size)
    kz.dispatch(program, groups, uniforms={"data": plain, "zero": 0} | uniforms)
    report = kz.check(
        lambda: kz.dispatch(program, groups, uniforms={"data": data, "zero": 0} | uniforms)
    )
    np.testing.assert_array_equal(data, plain)
    return report


def screen(z=0.5, w=1.0):
    """A counter-clockwise triangle that covers the view."""
    return np.array([[-1, -1, z, 1], [-1, 3, z, 1], [3, -1, z, 1]], np.float32) * w


def draw(body="color = vec4(1);", position=None, declarations="", state=None, **options):
    stages = [shader(VERTEX, "vertex"), *([fragment(body, declarations)] if body else [])]
    position = screen() if position is None else position
    return kz.Draw(kz.Pipeline(*stages, **state or {}), {"position": position}, **options)


def rendering(*draws, **options):
    return lambda: kz.render(draws, **{"size": SIZE} | options)
