"""What the cases that draw meshes share: vertices on the grid, fragment stages and targets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.differential import tolerances
from benchmarks.differential.case import Choices, Output, stage
from kazanpy import device
from kazanpy.device import Attachment, BlendFactor, Image, LoadOp, Rect, Viewport
from kazanpy.spirv.stage import Stage
from kazanpy.texel.encoding.formats import FORMATS, Format

SIZE = (80, 72)
"""More than one tile each way."""
GRID = 16
"""Steps to a pixel: the least precision that Vulkan allows, and that of the sample positions."""
MARGIN = 7
"""Pixels inside the viewport's edges, by which instances, views and invocations may move."""
ATTRIBUTES = tuple(
    device.VertexAttribute(
        location=i, binding=0, format=FORMATS["R32G32B32A32_SFLOAT"], offset=16 * i
    )
    for i in range(3)
)
STRIDE = 48
CUT = Rect(9, 14, 43, 47)
"""A scissor that is smaller than the viewport, from the corner of that."""
PLACE = "gl_FragCoord / vec4(64, 64, 1, 1)"
ADDING = device.ColorState(blend=device.Blend(dst_color=BlendFactor.ONE, dst_alpha=BlendFactor.ONE))


def viewport(choose: Choices, name: str = "viewport") -> tuple[Viewport, Rect]:
    """With a scissor inside it. All have one size, so that all have the same grid."""
    x, y = choose.pick(f"{name}.x", [0, 7, 16]), choose.pick(f"{name}.y", [0, 3, 8])
    depths = choose.pick(f"{name}.depths", [(0, 1), (0, 1), (1, 0), (0.25, 0.75)])
    inner = CUT if choose.one_in(3, f"{name}.cut") else Rect(0, 0, 64, 64)
    scissor = inner._replace(x=x + inner.x, y=y + inner.y)
    if choose.one_in(3, f"{name}.flipped"):
        return Viewport(x, y + 64, 64, -64, *depths), scissor
    return Viewport(x, y, 64, 64, *depths), scissor


def push_constants() -> bytes:
    return np.array([0, 0, 2 / 64, 2 / 64], np.float32).tobytes()


def vertices(
    choose: Choices, count: int, depths: NDArray[Any], beyond: bool = False
) -> NDArray[Any]:
    """Rows of mesh.vert's three attributes. With `beyond`, some are outside the viewport."""
    random, rows = choose.random, np.zeros((count, 3, 4), np.float32)
    grid = choose.pick("grid", [GRID, GRID, 2])  # Half pixels put many centres on edges.
    margin = -40 if beyond else MARGIN
    pixels = random.integers(margin * grid, (64 - margin) * grid, (count, 2)) / grid
    w = random.choice([0.5, 1, 2, 4] if choose.one_in(2, "perspective") else [1], (count, 1))
    rows[:, 0] = np.column_stack([pixels / 32 - 1, depths, np.ones(count)]) * w
    rows[:, 1] = random.random((count, 4))
    rows[:, 2, 0] = random.integers(4, 32, count) / 4
    rows[:, 2, 1:3] = random.uniform((-0.5, -1), 1, (count, 2))
    return rows


def fragment_stage(
    choose: Choices, samples: int, fact: str, whole: bool = True, **flags: bool
) -> tuple[Stage, dict[str, Any]]:
    """Also gives the pipeline's multisample state.

    Unless primitives stay `whole`, a driver may share a pixel's samples among several invocations.
    """
    colors = ["varied"] * 4 + [
        PLACE,
        "interpolateAtOffset(varied, vec2(0.25, -0.125))",
    ]
    qualifiers = choose.pick("qualifiers", ["smooth", "noperspective"])
    state: dict[str, Any] = {}
    if samples > 1:
        state["sample_mask"] = choose.pick("sample_mask", [0xFF, 0xFF, 0xFF, 0x5B, 0xE6])
        state["alpha_to_coverage"] = choose.one_in(6, "alpha_to_coverage")
        state["alpha_to_one"] = choose.one_in(6, "alpha_to_one")
        if choose.one_in(3, "per_sample"):
            qualifiers += " sample"
            colors += ["vec4(gl_SamplePosition, gl_SampleID, 1) * varied"]
        colors += ["interpolateAtSample(varied, 2)", *["varied * gl_SampleMaskIn[0] / 256"] * whole]
    color = choose.pick("color", colors)
    if choose.made.get("per_sample"):
        # An input that is only declared need not turn sample shading on.
        implied = color == "varied" and choose.one_in(2, "implied")
        state["sample_shading"] = 0.0 if implied else 1.0
        # The specification does not move 1/w to the sample.
        color = color.replace("gl_FragCoord", "vec4(gl_FragCoord.xyz, 1)")
    defines: dict[str, str | int] = {
        "QUALIFIERS": qualifiers,
        "COLOR": color,
        "FACT": fact,
        "COVERS": state.get("alpha_to_coverage", False),
        "MASKS": samples > 1 and choose.one_in(5, "masks"),
        "DISCARDS": choose.one_in(5, "discards"),
    }
    return stage("mesh.frag", **defines, **({"EARLY": False, "WRITES_DEPTH": False} | flags)), state


def targets(
    choose: Choices, depth: Format, samples: int, layers: int = 1
) -> tuple[dict[str, Any], list[Output]]:
    """A pass's attachments, and what to compare. Vulkan shows samples only through a resolve."""
    outputs: list[Output] = []

    def pair(format: Format | str) -> tuple[Image, dict[str, Any]]:
        image = Image(format, *SIZE, layers=layers)
        if samples == 1:
            return image, {"view": image.view(), "load": LoadOp.CLEAR}
        drawn = Image(format, *SIZE, layers=layers, samples=samples)
        return image, {"view": drawn.view(), "resolve": image.view(), "load": LoadOp.CLEAR}

    attachments: dict[str, Any] = {"colors": []}
    for name, tolerance in (("color", tolerances.INTERPOLATED), ("facts", tolerances.FETCHED)):
        image, arguments = pair("R32G32B32A32_SFLOAT")
        attachments["colors"].append(Attachment(**arguments, clear=(0.5, 0.25, 0, 1)))
        outputs.append(Output(name, image, tolerance))
    image, arguments = pair(depth)
    if depth.has_depth:
        attachments["depth"] = Attachment(
            **arguments, clear=(choose.pick("clear_depth", [0, 0.5, 1]),)
        )
        outputs.append(Output("depth", image, tolerances.DEPTH))
    if depth.has_stencil:
        attachments["stencil"] = Attachment(
            **arguments, clear=(choose.pick("clear_stencil", [0, 1, 90, 254]),)
        )
        outputs.append(Output("stencil", image))
    return attachments, outputs
