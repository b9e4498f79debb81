"""Dual-source and independent blending, and logic operations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from tests.drawing import ADD, RGBA32, SCREEN, attach, blending, draw, fragment, pipeline, render

F = d.BlendFactor
SOURCE, STORED = np.array([0.2, 0.4, 0.6, 0.8]), np.array([0.8, 0.6, 0.2, 0.4])
SECOND = np.array([0.5, 1.5, 0.25, 0.75])


@pytest.mark.parametrize(("format", "most"), [(RGBA32, np.inf), ("R8G8B8A8_UNORM", 1)])
@pytest.mark.parametrize(
    "factors", [(F.SRC1_COLOR, F.ONE_MINUS_SRC1_ALPHA), (F.SRC1_ALPHA, F.ONE_MINUS_SRC1_COLOR)]
)
def test_dual_source(factors, format, most):
    shader = fragment(
        "color = constant; second = vec4(0.5, 1.5, 0.25, 0.75);",
        "layout(location = 0, index = 1) out vec4 second;",
    )
    command = draw(pipeline(shader, colors=blending(*factors)), SCREEN, SOURCE)
    found = render([command], 1, 1, format, tuple(STORED))[0, 0] / (255 if most == 1 else 1)
    second = np.minimum(SECOND, most)
    ours, theirs = (second if "COLOR" in each.name else second[3] for each in factors)
    assert_allclose(found, SOURCE * ours + STORED * (1 - theirs), atol=0.51 / 255)


def drawn_to(images, **state):
    outputs = "".join(f"layout(location = {i}) out vec4 color{i};" for i in (1, 2))
    shader = fragment("color = color1 = color2 = constant;", outputs)
    command = draw(pipeline(shader, **state), SCREEN, SOURCE)
    d.submit(
        [d.RenderPass(colors=[attach(each, tuple(STORED)) for each in images], draws=[command])]
    )
    return [each.read()[0, 0] for each in images]


def test_each_attachment_has_its_own_blend():
    masked = d.ColorState(write_mask=d.ColorComponent.G)
    colors = (*ADD, masked, *blending(F.DST_COLOR, F.ZERO))
    found = drawn_to([d.Image(RGBA32, 1, 1) for _ in range(3)], colors=colors)
    assert_allclose(found, [SOURCE + STORED, (0.8, 0.4, 0.2, 0.4), SOURCE * STORED], rtol=1e-6)


def test_logic_turns_blending_off_and_passes_floats_and_srgb_by():
    images = [d.Image(each, 1, 1) for each in ("R8G8B8A8_UNORM", RGBA32, "R8G8B8A8_SRGB")]
    found = drawn_to(images, colors=ADD * 3, logic_op=d.LogicOp.XOR)
    assert_array_equal(images[0].texels()[0, 0], (51 ^ 204, 102 ^ 153, 153 ^ 51, 204 ^ 102))
    assert_allclose(found[1:], [SOURCE, SOURCE], atol=0.004)


LOGIC = {
    "CLEAR": lambda s, t: s & 0,
    "AND": lambda s, t: s & t,
    "AND_REVERSE": lambda s, t: s & ~t,
    "COPY": lambda s, t: s,
    "AND_INVERTED": lambda s, t: ~s & t,
    "NO_OP": lambda s, t: t,
    "XOR": lambda s, t: s ^ t,
    "OR": lambda s, t: s | t,
    "NOR": lambda s, t: ~(s | t),
    "EQUIVALENT": lambda s, t: ~(s ^ t),
    "INVERT": lambda s, t: ~t,
    "OR_REVERSE": lambda s, t: s | ~t,
    "COPY_INVERTED": lambda s, t: ~s,
    "OR_INVERTED": lambda s, t: ~s | t,
    "NAND": lambda s, t: ~(s & t),
    "SET": lambda s, t: s | ~s,
}


@pytest.mark.parametrize("op", d.LogicOp)
def test_logic_operations(op):
    shader = fragment("color = ivec4(constant);").replace("out vec4", "out ivec4")
    colors = (d.ColorState(write_mask=d.ColorComponent(0b1011)),)
    source, stored = np.int16([12, -300, 5, 0x7F0F]), np.int16([10, 999, -6, -0x3334])
    command = draw(pipeline(shader, colors=colors, logic_op=op), SCREEN, source)
    found = render([command], 1, 1, "R16G16B16A16_SINT", tuple(stored.tolist()))
    assert_array_equal(found[0, 0], np.where([1, 1, 0, 1], LOGIC[op.name](source, stored), stored))
