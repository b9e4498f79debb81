"""Image instructions reach the sampler with the right operands and descriptors."""

import numpy as np
import pytest

from kazanpy.device import CombinedImageSampler, CompareOp, Filter, Image, Sampler
from kazanpy.errors import UsageError
from tests.shader.running import run

NEAREST = dict.fromkeys(["mag_filter", "min_filter", "mipmap_mode"], Filter.NEAREST)
UV = "vec2 uv = gl_FragCoord.xy / 8;"
Y, X = np.mgrid[:4, :8]


def texel(x, y, level=0):
    size = 8 >> level
    return 100 * level + 10 * (y % size) + x % size


def numbered(format="R32_SFLOAT", scale=1):
    image = Image(format, 8, 8, levels=4)
    for level in range(4):
        y, x = np.mgrid[: 8 >> level, : 8 >> level]
        image.texels(level)[...] = texel(x, y, level) * scale
    return image.view()


def plain(format, value):
    image = Image(format, 1, 1)
    image.write((value, 0, 0, 1))
    return CombinedImageSampler(image.view(), Sampler())


LOOKUPS = {
    "texture(it, uv).x": texel(X, Y),
    "texture(it, uv * 2 - 0.0625).x": texel(X, Y, 1),
    "texture(it, uv, 2).x": texel(X // 4, Y // 4, 2),
    "textureLod(it, uv, X & 1).x": np.where(X & 1, texel(X // 2, Y // 2, 1), texel(X, Y)),
    "textureGrad(it, uv, vec2(0.5, 0), vec2(0)).x": texel(X // 4, Y // 4, 2),
    "textureOffset(it, uv, ivec2(1, -2)).x": texel(X + 1, Y - 2),
    "textureLodOffset(it, uv, 1, ivec2(1, 0)).x": texel(X // 2 + 1, Y // 2, 1),
    "textureProj(it, vec3(uv * 4, 4)).x": texel(X, Y),
    "textureProj(it, vec4(uv * 4, 9, 4)).x": texel(X, Y),
    "textureProjGradOffset(it, vec3(uv, 1), vec2(0), vec2(0), ivec2(0, 1)).x": texel(X, Y + 1),
    "texelFetch(it, ivec2(X, Y), 1).x": np.where(X < 4, texel(X, Y, 1), 0),
    "texelFetchOffset(it, ivec2(X, Y), 0, ivec2(0, 2)).x": texel(X, Y + 2),
    "textureGather(it, uv + 0.0625)[Y]": texel(X + (Y % 3 > 0), Y + (Y < 2)),
    "textureGather(it, uv, 3).x + textureGather(it, uv, 1).y": 1,
    "textureGatherOffset(it, uv + 0.0625, ivec2(Y, -9)).w": texel(X + Y, Y - 9),
    "textureGatherOffsets(it, uv + 0.0625, ivec2[](ivec2(0), ivec2(1), ivec2(2), ivec2(3)))[Y]": (
        texel(X + Y, 2 * Y)
    ),
    "textureQueryLod(it, uv * 4).x": 2,
    "textureQueryLod(it, uv * 32)[X & 1]": np.where(X & 1, 5, 3),
    "textureQueryLod(it, uv / 2)[X & 1]": -(X & 1),
    "textureSize(it, Y).x": 8 >> Y,
    "textureQueryLevels(it)": 4,
}


@pytest.mark.parametrize("lookup", LOOKUPS)
def test_texture_functions(lookup):
    bound = [CombinedImageSampler(numbered(), Sampler(**NEAREST))]
    image = run(
        f"{UV} result.x = {lookup};", "layout(binding = 0) uniform sampler2D it;", bound=bound
    )
    assert (image[..., 0] == LOOKUPS[lookup]).all()


def test_shadow_lookups():
    sampler = Sampler(**NEAREST, compare=CompareOp.LESS)
    body = """vec3 at = vec3(uv, 14.5 / 512);
        result = vec4(texture(it, at), textureLod(it, at, 0),
        textureProj(it, vec4(at, 1) * 4), textureOffset(it, at, ivec2(0)));"""
    bound = [CombinedImageSampler(numbered("D32_SFLOAT", 1 / 512), sampler)]
    image = run(UV + body, "layout(binding = 0) uniform sampler2DShadow it;", bound=bound)
    assert (image == (texel(X, Y) > 14.5)[..., None]).all()


def test_shadow_gathers_and_projections():
    sampler = Sampler(**NEAREST, compare=CompareOp.LESS)
    body = """vec4 four = textureGather(it, uv + 0.0625, 14.5 / 512);
        result = vec4(four.xyz, textureProjLod(it, vec4(uv, 14.5 / 512, 1) * 2, 0));"""
    bound = [CombinedImageSampler(numbered("D32_SFLOAT", 1 / 512), sampler)]
    image = run(UV + body, "layout(binding = 0) uniform sampler2DShadow it;", bound=bound)
    corners = [texel(X + x, Y + y) for x, y in ((0, 1), (1, 1), (1, 0), (0, 0))]
    assert (image == (np.stack(corners, -1) > 14.5)).all()


def test_separate_samplers_through_a_call():
    declarations = """
        layout(binding = 0) uniform texture2D picture; layout(binding = 1) uniform sampler how[2];
        float look(texture2D t, sampler s) {
            return textureLod(sampler2D(t, s), vec2(1 / 8.0), 0).x;
        }"""
    body = """result = vec4(look(picture, how[0]), look(picture, how[1]),
        look(picture, how[nonuniformEXT(X)]), texelFetch(picture, ivec2(2), 0).x);"""
    image = run(body, declarations, bound=[numbered(), [Sampler(**NEAREST), Sampler()]])
    assert image[0, :3].tolist() == [[11, 5.5, 11, 22], [11, 5.5, 5.5, 22], [11, 5.5, 0, 22]]


@pytest.mark.parametrize("size", ["", "5"])
def test_arrays_of_mixed_and_null_descriptors(size):
    bound = [plain("R32_SFLOAT", 7), plain("R8G8B8A8_UNORM", 1), None, plain("R16_SFLOAT", 3)]
    bound.append(plain("R32_SFLOAT", 9))
    body = """result = vec4(0);
        result.x = texture(all[nonuniformEXT(X - 1)], vec2(0.5)).x;
        for (int i = 0; i < X; i++) result.y += textureLod(all[i], vec2(0.5), 0).x;
        if (Y > 0) result.z = textureSize(all[nonuniformEXT(X - 1)], 0).x;"""
    image = run(body, f"layout(binding = 0) uniform sampler2D all[{size}];", bound=[bound])
    assert (image[..., 0] == [0, 7, 1, 0, 3, 9, 0, 0]).all()
    assert (image[..., 1] == [0, 7, 8, 8, 11, 20, 20, 20]).all()
    assert (image[..., 2] == (Y > 0) * np.array([0, 1, 1, 0, 1, 1, 0, 0])).all()


def test_a_null_texture_reads_as_zero():
    body = "result = texture(it, vec2(X)) + texelFetch(it, ivec2(0), 0) + textureSize(it, 0).x;"
    assert (run(body, "layout(binding = 0) uniform sampler2D it;", bound=[None]) == 0).all()


def test_integer_textures():
    bound = [CombinedImageSampler(numbered("R16_SINT", -1), Sampler(**NEAREST))]
    declarations = "layout(binding = 0) uniform isampler2D it;"
    image = run(f"{UV} result = texture(it, uv);", declarations, "ivec4", bound=bound)
    assert (image[..., 0] == -texel(X, Y)).all()
    assert (image[..., 1:] == [0, 0, 1]).all()


def test_input_attachments():
    declarations = "layout(input_attachment_index = 0, binding = 0) uniform subpassInput it[2];"
    body = "result = vec4(subpassLoad(it[0]).x, subpassLoad(it[nonuniformEXT(X & 1)]).xzw);"
    image = run(body, declarations, bound=[[numbered(), numbered("D32_SFLOAT", 1 / 512)]])
    assert (image[..., 0] == texel(X, Y)).all()
    assert (image[..., 1] == texel(X, Y) / np.where(X & 1, 512, 1)).all()
    assert (image[..., 2:] == [0, 1]).all()


def test_multisampled_input_attachments():
    source = Image("R32_SINT", 8, 4, samples=4)
    source.texels()[...] = values = np.arange(128).reshape(4, 4, 8)
    declarations = "layout(input_attachment_index = 0, binding = 0) uniform isubpassInputMS it;"
    image = run("result = subpassLoad(it, X & 3);", declarations, "ivec4", bound=[source.view()])
    assert (image[..., 0] == values[X & 3, Y, X]).all()


def test_cube_arrays():
    cubes = Image("D32_SFLOAT", 2, 2, layers=12)
    for layer in range(12):
        cubes.write([layer / 16], 0, layer)
    declarations = """layout(binding = 0) uniform samplerCubeArray it;
        layout(binding = 1) uniform samplerCubeArrayShadow shadow;"""
    body = """vec4 at = vec4(0, 0, 0, Y); at[X / 2 % 3] = 1 - X % 2 * 2;
        result = vec4(texture(it, at).x * 16, texture(shadow, at, 0.5), textureSize(it, 0).yz);"""
    samplers = Sampler(), Sampler(compare=CompareOp.LESS)
    image = run(body, declarations, bound=[CombinedImageSampler(cubes.view(), s) for s in samplers])
    layer = X % 6 + 6 * (Y > 0)
    assert (image[..., 0] == layer).all()
    assert (image[..., 1] == (layer > 8)).all()
    assert (image[..., 2:] == 2).all()


def test_a_cube_sampler_needs_six_faces():
    declarations, bound = "layout(binding = 0) uniform samplerCube it;", [plain("R8_UNORM", 0)]
    with pytest.raises(UsageError, match=r"`it`.*six square layers"):
        run("result = texture(it, vec3(1));", declarations, bound=bound)


def test_shaders_cannot_write_compressed_texels():
    declarations = "layout(binding = 0) writeonly uniform image2D it;"
    bound = [Image("BC7_UNORM_BLOCK", 8, 8).view()]
    with pytest.raises(UsageError, match="cannot write to BC7"):
        run("imageStore(it, ivec2(X, Y), vec4(1));", declarations, bound=bound)
