"""Image shapes, views, samplers and transfers, from Python and from a scene."""

import pickle
import struct

import numpy as np
import PIL.Image
import pytest

import kazanpy as kz
from tests.api.doors import OUTPUT, Doors

RAMP = (np.arange(24).reshape(6, 2, 2, 1) * 10 / 255).tolist()
"""Six planes of 2x2, with 0, 10, 20 and so on in red."""
RED, BLUE = (struct.pack("<HHI", color, 0, 0) for color in (0xF800, 0x001F))
BC1 = "BC1_RGBA_UNORM_BLOCK"


@pytest.fixture
def doors(tmp_path):
    return Doors(tmp_path)


def looks_up(type, expression, layout=""):
    declaration = f"layout({layout}binding = 0) uniform {type} t;"
    return f"{declaration}\n{OUTPUT}void main() {{ color = {expression}; }}"


LOOKUPS = {
    "1D": ("sampler1D", "texture(t, 0.75)", {"pixels": [RAMP[0][1]]}, 30),
    "array": ("sampler2DArray", "texture(t, vec3(0.25, 0.75, 2))", {"pixels": RAMP}, 100),
    "3D": ("sampler3D", "texture(t, vec3(0.25, 0.25, 0.5))", {"size": [2, 2, 6]}, 100),
    "cube": ("samplerCube", "texture(t, vec3(0.5, 0.5, 1))", {}, 170),
    "swizzle": ("sampler2DArray", "texture(t, vec3(0.25, 0.25, 1)).gggg", {"swizzle": "0r01"}, 40),
    "reduction": ("sampler2DArray", "texture(t, vec3(0.5, 0.5, 1))", {"reduction": "max"}, 70),
    "unnormalized": (
        "sampler2D",
        "textureLod(t, vec2(1.5, 0.5), 0)",
        {"pixels": RAMP[1], "unnormalized": True, "address_mode": "clamp_to_edge"},
        50,
    ),
    "anisotropy": (  # Without it, the long axis would pick the 1x1 level, and blur in row 1.
        "sampler2D",
        "textureGrad(t, vec2(0.25), vec2(2, 0), vec2(0, 0.25))",
        {"pixels": [[[0.2], [0.2]], [[1], [1]]], "max_anisotropy": 16},
        51,
    ),
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_lookups(doors, name):
    type, expression, keys, expected = LOOKUPS[name]
    frag, keys = looks_up(type, expression), {"pixels": RAMP} | keys
    assert doors.scene({"frag": frag}, textures={"t": keys})[3, 3, 0] == expected
    pixels = np.array(keys.pop("pixels"), float)
    if "size" in keys:
        image = kz.Image(keys.pop("size"))
        image.write(pixels)
    else:
        image = kz.Image.from_array(pixels)
    draw = {"frag": frag, "uniforms": {"t": kz.Texture(image, **keys)}}
    assert doors.python(draw)[3, 3, 0] == expected


def test_a_wrong_shape_is_explained(doors):
    frag = looks_up("samplerCube", "texture(t, vec3(1))")
    with pytest.raises(kz.UsageError, match=r"`t` \(samplerCube\).*six square `layers`"):
        doors.python_draw(frag=frag, uniforms={"t": kz.Image((4, 4))})


@pytest.mark.parametrize(
    ("frag", "samples", "expected"),
    [
        (looks_up("subpassInput", "0.2 * subpassLoad(t)", "input_attachment_index = 0, "), 1, 51),
        (
            looks_up("sampler2DMS", "texelFetch(t, ivec2(0), 0) - texelFetch(t, ivec2(0), 1)"),
            4,
            255,
        ),
    ],
    ids=["input attachment", "multisampled"],
)
def test_reading_an_earlier_pass(doors, frag, samples, expected):
    image = kz.render(doors.python_draw(sample_mask=1), color=kz.Image((8, 8), samples=samples))
    assert doors.python({"frag": frag, "uniforms": {"t": image}})[3, 3, 0] == expected
    first = {"color": "t", "draws": [doors.draw(sample_mask=1)]}
    passes = [first, {"draws": [doors.draw(frag=frag)]}]
    assert doors.file(textures={"t": {"samples": samples}}, passes=passes)[3, 3, 0] == expected


def test_mipmaps_of_a_render_target(doors):
    frag, quarter = looks_up("sampler2D", "textureLod(t, vec2(0), 3)"), {"scissor": [0, 0, 4, 4]}
    image = kz.render(doors.python_draw(**quarter), color=kz.Image((8, 8), mipmaps=True))
    image.generate_mipmaps()
    assert np.asarray(image.view(level=3)).tolist() == [[[64] * 4]]
    passes = [{"color": "t", "draws": [doors.draw(**quarter)]}, {"draws": [doors.draw(frag=frag)]}]
    assert doors.file(textures={"t": {"mipmaps": True}}, passes=passes)[3, 3, 0] == 64


def test_a_pass_may_read_another_level_of_its_image(doors):
    image = kz.Image.from_array(np.full((8, 8, 4), 51, np.uint8))
    frag = looks_up("sampler2D", "2 * texture(t, vec2(0))")
    draw = doors.python_draw(frag=frag, uniforms={"t": image.view(level=0)})
    assert (np.asarray(kz.render(draw, color=image.view(level=1))) == 102).all()
    with pytest.raises(kz.UsageError, match="samples an image"):
        kz.render(draw, color=image)


def test_views_share_memory():
    image = kz.Image((2, 2), layers=6, mipmaps=True)
    part = image.view(layer=(2, 3)).view(layer=1)
    part.clear([1, 0, 0, 0])
    assert np.asarray(image)[:, 1, 1, 0].tolist() == [0, 0, 0, 255, 0, 0]
    assert np.asarray(part.view(level=1, format="R32_UINT")).tolist() == [[255]]
    assert np.array_equal(pickle.loads(pickle.dumps(part)), part)
    with pytest.raises(kz.UsageError, match="`layer` must be from 0 to 5"):
        image.view(layer=6)


def test_compressed_blocks(doors, tmp_path):
    frag = looks_up("sampler2D", "texelFetch(t, ivec2(gl_FragCoord.xy), 0)")
    expected = [[255, 0, 0, 255]] * 4 + [[0, 0, 255, 255]] * 4
    image = kz.Image((8, 8), format=BC1)
    image.write((RED + BLUE) * 2)
    assert (doors.python({"frag": frag, "uniforms": {"t": image}}) == expected).all()

    header = struct.pack(
        "<4s7I44x2I4s20x5I", b"DDS ", 124, 0x21007, 8, 8, 0, 0, 2, 32, 4, b"DXT1", *[0] * 5
    )
    (tmp_path / "t.dds").write_bytes(header + (RED + BLUE) * 2 + BLUE)
    textures = {"t": {"file": "t.dds", "format": BC1}}
    assert (doors.scene({"frag": frag}, textures=textures) == expected).all()
    assert bytes(np.asarray(kz.Image.open(tmp_path / "t.dds", format=BC1).view(level=1))) == BLUE
    with pytest.raises(kz.UsageError, match="is BC1, not BC3"):
        kz.Image.open(tmp_path / "t.dds", format="BC3_UNORM_BLOCK")


def test_layers_from_files(doors, tmp_path):
    for name in ("red", "blue"):
        PIL.Image.new("RGB", (2, 2), name).save(tmp_path / f"{name}.png")
    frag = looks_up("sampler2DArray", "textureLod(t, vec3(1), 1)")
    pixels = doors.scene({"frag": frag}, textures={"t": {"file": ["red.png", "blue.png"]}})
    assert (pixels == [0, 0, 255, 255]).all()


PLANE = np.array([[40, 50], [60, 70]])
TRANSFERS = {
    "copy": ({"region": [1, 0, 1, 2], "offset": [7, 6]}, np.pad(PLANE[:, 1:], ((6, 0), (7, 0)))),
    "blit": (
        {"target_region": [8, 0, -8, 8], "filter": "nearest"},
        np.kron(PLANE[:, ::-1], np.ones((4, 4))),
    ),
}


@pytest.mark.parametrize("kind", TRANSFERS)
def test_transfers(doors, kind):
    keys, expected = TRANSFERS[kind]
    source, target = kz.Image.from_array(RAMP[1], format="R8G8B8A8_UNORM"), kz.Image((8, 8))
    getattr(source, f"{kind}_to")(target, **keys)
    assert (np.asarray(target)[..., 0] == expected).all()
    pixels = doors.file(textures={"t": {"pixels": RAMP[1]}}, passes=[{kind: "t"} | keys])
    assert (pixels[..., 0] == expected).all()
    with pytest.raises(kz.UsageError):
        getattr(source, f"{kind}_to")(target, region=[0, 0, 3, 3])


def test_a_copy_resolves(doors):
    many, one = kz.Image((8, 8), samples=4), kz.Image((8, 8))
    kz.render(doors.python_draw(sample_mask=1), color=many).copy_to(one)
    assert np.asarray(many)[:, 0, 0, 0].tolist() == [255, 0, 0, 0]
    assert (np.asarray(one) == 64).all()


def test_a_multisampled_pass_over_the_slices_of_a_volume(doors):
    volume = kz.Image((8, 8, 2))
    volume.write(np.broadcast_to(np.array([0.2, 0.4])[:, None, None], (2, 8, 8)))
    kz.render(doors.python_draw(scissor=[0, 0, 4, 8]), color=volume, samples=2)
    assert np.asarray(volume)[:, 0, [0, 7], 0].tolist() == [[255, 51], [102, 102]]


def test_depth_and_stencil_clear_apart():
    image = kz.Image((2, 2), format="D32_SFLOAT_S8_UINT")
    stencil = image.view(format="S8_UINT")
    stencil.clear(7)
    image.clear(0.25)
    assert (np.asarray(image) == 0.25).all()
    assert (np.asarray(stencil) == 7).all()


def test_a_border_of_any_colour(doors):
    frag = looks_up("sampler2D", "texture(t, vec2(-1))")
    border = {"address_mode": "clamp_to_border", "border_color": [0.2, 0.4, 0.6]}
    textures = {"t": {"pixels": RAMP[0], **border}}
    assert (doors.scene({"frag": frag}, textures=textures) == [51, 102, 153, 255]).all()
