"""Scripts as people save and type them."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest

from kazanpy.amber import junit
from kazanpy.amber.outcome import Outcome, Status
from kazanpy.amber.runner import run_script
from kazanpy.amber.suite import find_scripts
from tests.saving import COMPOSED, DECOMPOSED, SAVED_AS, save

AMBER = rf"""#!amber
SHADER vertex corners PASSTHROUGH
SHADER fragment paint GLSL FILE "{COMPOSED}\tint.frag"
BUFFER gain DATA_TYPE vec2<float> STD140 SIZE 1 FILE TEXT "{COMPOSED}\numbers.txt"
BUFFER texels FORMAT R8G8B8A8_UNORM FILE PNG "{COMPOSED}\\a.png"
BUFFER frame FORMAT B8G8R8A8_UNORM
SAMPLER plain MAG_FILTER nearest ADDRESS_MODE_U clamp_to_edge
PIPELINE graphics pipeline
  ATTACH corners
  ATTACH paint
  FRAMEBUFFER_SIZE 4 4
  POLYGON_MODE fill
  BLEND
    SRC_COLOR_FACTOR one
    DST_COLOR_FACTOR one
    COLOR_OP add
  END
  BIND BUFFER gain AS uniform DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER texels AS combined_image_sampler SAMPLER plain DESCRIPTOR_SET 0 BINDING 1
  BIND BUFFER frame AS color LOCATION 0
END
CLEAR_COLOR pipeline 0 0 255 255
CLEAR pipeline
RUN pipeline DRAW_RECT POS 0 0 SIZE 4 4
EXPECT frame IDX 0 0 SIZE 4 4 EQ_RGB 255 0 255
"""
FRAGMENT = """#version 450
layout(location = 0) out vec4 color;
layout(binding = 0) uniform Gain { vec2 gain; };
layout(binding = 1) uniform sampler2D texels;
void main() { color = vec4(gain, 0, 1) * texture(texels, vec2(0)); }
"""
VKSCRIPT = """[require]
fbsize 4 4
framebuffer R8G8B8A8_UNORM
[vertex shader passthrough]
[fragment shader]
#version 450
layout(location = 0) out vec4 color;
void main() { color = vec4(1); }
[test]
  cullMode VK_CULL_MODE_NONE
  colorWriteMask VK_COLOR_COMPONENT_R_BIT | VK_COLOR_COMPONENT_B_BIT
  blendEnable true
  dstColorBlendFactor VK_BLEND_FACTOR_ONE
  clear color 0 1 0 0
  clear
  draw rect -1 -1 2 2
  probe all rgba 1 1 1 0
"""
RESPELLED = {
    "vertex corners PASSTHROUGH": "VK_SHADER_STAGE_VERTEX_BIT corners passthrough",
    "fragment paint GLSL": "Fragment paint glsl",
    "vec2<float> STD140 SIZE 1 FILE TEXT": "VEC2<Float> std140 SIZE 1.0 FILE text",
    "FORMAT B8G8R8A8_UNORM": "FORMAT vk_format_b8g8r8a8_unorm",
    "nearest": "VK_FILTER_NEAREST",
    "clamp_to_edge": "VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE",
    "graphics": "GRAPHICS",
    " fill": " VK_POLYGON_MODE_FILL",
    " one": " ONE",
    " add": " vk_blend_op_add",
    "AS uniform": "AS Uniform",
    "4 4": "4.0 4.0",
    "VK_CULL_MODE_NONE": "none",
    "VK_COLOR_COMPONENT_R_BIT": "r",
    "true": "VK_TRUE",
    "VK_BLEND_FACTOR_ONE": "One",
    "[fragment shader]": "[Fragment\tShader]",
    "rgba 1": "RGBA\N{NO-BREAK SPACE}1",
}


def outcomes(folder, scripts, encode=str.encode):
    named = {f"{DECOMPOSED}/tint.frag": FRAGMENT, f"{DECOMPOSED}/numbers.txt": "1\n0\n"}
    save(folder, named | dict(zip(("a.AMBER", "b.VkScript"), scripts, strict=True)), encode)
    PIL.Image.fromarray(np.full((1, 1, 4), 255, np.uint8)).save(folder / DECOMPOSED / "a.PNG")
    return [run_script(path, 60)[:2] for path in find_scripts(folder)]


@pytest.mark.parametrize("way", SAVED_AS)
def test_saved(tmp_path, way):
    assert outcomes(tmp_path, [AMBER, VKSCRIPT], SAVED_AS[way]) == [(Status.PASS, "")] * 2


def test_enums_in_any_case_with_or_without_the_prefix(tmp_path):
    scripts = [AMBER, VKSCRIPT]
    for old, new in RESPELLED.items():
        assert old in "".join(scripts)
        scripts = [each.replace(old, new) for each in scripts]
    assert outcomes(tmp_path, scripts) == [(Status.PASS, "")] * 2


def test_names_keep_their_case_and_integers_their_wholeness(tmp_path):
    scripts = [AMBER.replace("ATTACH paint", "ATTACH Paint"), VKSCRIPT.replace("4 4", "4.5 4")]
    (_, name), (_, number) = outcomes(tmp_path, scripts)
    assert name.startswith("line 10: unknown shader `Paint`")
    assert number.startswith("line 2: expected a whole number")


def test_names_stay_text_in_junit():
    name = "<a b='\"'>&]]>\x1b\x00\udcff\uffff é"
    xml = junit.report({Path(name, name): Outcome(Status.FAIL, name, "ScriptError")})
    (case,) = ElementTree.fromstring(xml).iter("testcase")
    shown = "<a b='\"'>&]]>" + r"\x1b\x00\udcff\uffff é"
    assert (case.get("classname"), case[0].get("message"), case[0].text) == (shown,) * 3
