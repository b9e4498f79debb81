"""The pipelines whose compilation is timed, from small to very large."""

import random
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks.workloads import LIT, Frame, lit_frame, spirv, torus
from kazanpy.api.space import transform
from kazanpy.compilers import compile_glsl
from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage

SIZE = (64, 64)
"""Small, so that drawing adds next to nothing to the time of compiling."""

TEMPLATE = """#version 450
layout(location = 0) in vec3 world_position;
layout(location = 1) in vec3 world_normal;
layout(location = 0) out vec4 result;
void main() {{
    vec3 a = world_position, b = world_normal, c = a * b;
    {body}
    result = vec4(0.5 + 0.1 * (a + b + c), 1.0);
}}
"""

# Each reads the value that it replaces, so no compiler can drop an earlier statement.
STATEMENTS = (
    "{x} = {x} * {k} + {y} * {j};",
    "{x} = mix({x}, {y}.zxy, {k});",
    "{x} = normalize({x} + {k} * {y} + {j});",
    "{x} = clamp({x} + {k} * cross({y}, {z}), -1.0, 1.0);",
    "{x} = {k} * {x} + {j} * sin(dot({y}, {z}));",
    "if ({y}.x > {k}) {x} = {j} * {x} + {k} * {z}; else {x} = max({x}, {j} * {y});",
    "for (int i = 0; i < 8 && {x}.y < {k}; i++) {x} += {j} * abs({y});",
    "{x} = {k} * {x} + smoothstep(-{j}, {k}, {y});",
)


def generated_source(statement_count: int) -> str:
    """A fragment shader of vector arithmetic, branches and loops, the same on every run."""
    chance, lines = random.Random(statement_count), []
    for index in range(statement_count):
        x, y, z = chance.sample("abc", 3)
        k, j = (f"{chance.uniform(0.1, 0.5):.4f}" for _ in range(2))
        lines.append(STATEMENTS[index % len(STATEMENTS)].format(x=x, y=y, z=z, k=k, j=j))
    return TEMPLATE.format(body="\n    ".join(lines))


def _generated(statement_count: int) -> bytes:
    return compile_glsl(generated_source(statement_count), "frag")


PROGRAMS: dict[str, Callable[[], bytes]] = {
    "small": partial(_generated, 0),
    "lit": partial(spirv, "lit.frag"),
    "medium": partial(_generated, 40),
    "long": partial(_generated, 100),
    "large": partial(_generated, 200),
    "huge": partial(_generated, 1000),
}
"""Fragment shaders. Each follows lit.vert."""

TENFOLD = ("long", "huge")
"""The second has ten times the statements of the first."""


def link(modules: Sequence[bytes]) -> GraphicsPipeline:
    return GraphicsPipeline([Stage(read_module(module, "benchmark")) for module in modules], LIT)


def small_frame(pipeline: GraphicsPipeline) -> Frame:
    return lit_frame(SIZE, pipeline, torus(12, 6, 0.5), [(transform(), (0.9, 0.6, 0.3, 1))])
