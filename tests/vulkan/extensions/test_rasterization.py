"""The extensions that change how primitives become fragments, and what becomes of those."""

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import (
    ADD,
    AREA,
    DEPTH,
    DEPTH_STENCIL,
    GENERAL,
    GRAPHICS,
    PUSHED,
    SCREEN,
    SIZE,
    STENCIL,
    VIEWPORT,
    filled,
    whole,
    words,
)

needs = pytest.mark.extensions
DYNAMIC = "VK_EXT_extended_dynamic_state3"
OUT = "layout(location = 0) out vec4 color;"
ALWAYS = {"depthTestEnable": 1, "depthWriteEnable": 1, "depthCompareOp": VK.COMPARE_OP_ALWAYS}
FLAT = f"layout(location = 0) flat in int index; {OUT} void main() {{ color = vec4(index); }}"


def through(*points):
    """A vertex shader with a vertex at each of these places in the picture."""
    listed = ", ".join(f"vec2{point}" for point in points)
    return f"""layout(location = 0) flat out int index; void main() {{ index = gl_VertexIndex;
        gl_Position = vec4(vec2[]({listed})[index] / {SIZE / 2} - 1, 0, 1); }}"""


def topology(name):
    return {"pInputAssemblyState": {"topology": getattr(VK, f"PRIMITIVE_TOPOLOGY_{name}")}}


def rasterizing(kind, width=1, **members):
    return {"pRasterizationState": {"lineWidth": width, "pNext": struct(kind, **members)}}


def picture(gpu, pipeline, count=3, *, clear=0.0, prepare=lambda commands: None):
    color = gpu.image()
    with gpu.commands() as commands, commands.rendering(color, clear=clear):
        commands.BindPipeline(GRAPHICS, pipeline)
        prepare(commands)
        commands.push(1, 0)
        commands.Draw(count, 1, 0, 0)
    return gpu.read(color)


def depth_after(gpu, pipeline, *depths, prepare=lambda commands: None):
    """It starts at 0.5."""
    color, depth = gpu.image(), gpu.image(DEPTH_STENCIL)
    with gpu.commands() as commands, commands.rendering(color, depth):
        prepare(commands)
        for z in depths:
            commands.paint(1, z, pipeline)
    [found] = np.unique(gpu.read(depth, DEPTH))
    return found


def resolved(gpu, record, depth=None):
    color, mean = gpu.image(samples=4), gpu.image()
    with gpu.commands() as commands, commands.rendering(color, depth, resolve=mean):
        record(commands)
    return gpu.read(mean)


@needs("VK_EXT_provoking_vertex")
@pytest.mark.parametrize(
    ("name", "points", "expected"),
    [
        ("TRIANGLE_STRIP", [(0, 0), (8, 0), (0, 8), (8, 8)], [2, 3]),
        ("TRIANGLE_FAN", [(0, 8), (0, 0), (8, 0), (8, 8)], [2, 3]),
        ("LINE_LIST", [(0, 1.5), (8, 1.5), (0, 6.5), (8, 6.5)], [1, 3]),
    ],
)
def test_flat_values_come_from_the_last_vertex(gpu, name, points, expected):
    kind = "VkPipelineRasterizationProvokingVertexStateCreateInfoEXT"
    state = rasterizing(kind, provokingVertexMode=1)
    state["pRasterizationState"]["cullMode"] = VK.CULL_MODE_FRONT_BIT  # they run clockwise
    found = picture(gpu, gpu.graphics(FLAT, through(*points), **topology(name), **state), 4)
    assert [found[1, 1], found[6, 6]] == expected


@needs("VK_EXT_depth_clip_enable", "VK_EXT_depth_clip_control", "VK_KHR_depth_clamp_zero_one")
@needs(DYNAMIC)
def test_depth_clipping_has_a_switch_and_a_choice_of_near_plane(gpu):
    states = "DEPTH_CLIP_ENABLE_EXT DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT"
    pipeline = gpu.graphics(depth=ALWAYS, dynamic=states)
    cases = [(1, 0, -0.5, 0.5), (0, 0, 1.5, 1), (1, 1, -0.5, 0.25), (1, 1, -1.5, 0.5)]
    for clips, as_opengl, z, expected in cases:

        def prepare(commands, clips=clips, as_opengl=as_opengl):
            commands.SetDepthClipEnableEXT(clips)
            commands.SetDepthClipNegativeOneToOneEXT(as_opengl)

        assert depth_after(gpu, pipeline, z, prepare=prepare) == expected


@needs("VK_EXT_depth_range_unrestricted")
def test_unrestricted_depths_keep_their_order_below_zero(gpu):
    viewports = {"pViewports": [(*VIEWPORT[:4], -8, 8)], "pScissors": [AREA]}
    less = ALWAYS | {"depthCompareOp": VK.COMPARE_OP_LESS}
    pipeline = gpu.graphics(depth=less, pViewportState=viewports)
    assert depth_after(gpu, pipeline, 0.375, 0.125, 0.25) == -6


@needs("VK_EXT_depth_clamp_control")
def test_depth_is_clamped_to_a_range_of_its_own(gpu):
    state = {"pRasterizationState": {"lineWidth": 1, "depthClampEnable": 1}}
    pipeline = gpu.graphics(depth=ALWAYS, dynamic="DEPTH_CLAMP_RANGE_EXT", **state)

    def prepare(commands):
        commands.SetDepthClampRangeEXT(1, {"minDepthClamp": 0.125, "maxDepthClamp": 0.25})

    assert depth_after(gpu, pipeline, 0.75, prepare=prepare) == 0.25


@needs("VK_EXT_depth_bias_control")
def test_a_bias_counts_what_it_is_told_to_until_the_older_call(gpu):
    state = {"pRasterizationState": {"lineWidth": 1, "depthBiasEnable": 1}}
    pipeline = gpu.graphics(depth=ALWAYS, dynamic="DEPTH_BIAS", **state)

    def biased(representation, factor, *, again=False):
        def prepare(commands):
            kind = "VkDepthBiasRepresentationInfoEXT"
            choice = struct(kind, depthBiasRepresentation=representation, depthBiasExact=1)
            commands.SetDepthBias2EXT({"depthBiasConstantFactor": factor, "pNext": choice})
            if again:
                commands.SetDepthBias(factor, 0, 0)

        return depth_after(gpu, pipeline, 0.25, prepare=prepare) - 0.25

    assert biased(2, 0.125) == 0.125
    assert biased(1, 1024) == 1024 * 2.0**-24
    assert biased(2, 1024, again=True) == 1024 * 2.0**-25


def lines(mode, width=1, **members):
    mode = getattr(VK, f"LINE_RASTERIZATION_MODE_{mode}")
    kind = "VkPipelineRasterizationLineStateCreateInfo"
    return topology("LINE_STRIP") | rasterizing(kind, width, lineRasterizationMode=mode, **members)


@needs("VK_KHR_line_rasterization")
def test_a_bresenham_strip_has_each_pixel_once_and_not_its_last(gpu):
    vertex = through((0.5, 0.5), (5.5, 2.5), (6.5, 7.5))
    found = picture(gpu, gpu.graphics(vertex=vertex, blend=ADD, **lines("BRESENHAM")))
    pixels = [(x, round(x * 2 / 5)) for x in range(5)]
    pixels += [(5 + round(y / 5), 2 + y) for y in range(5)]
    np.testing.assert_array_equal(found, filled(0, *((1, x, y, 1, 1) for x, y in pixels)))


@needs("VK_EXT_line_rasterization")
@pytest.mark.parametrize("mode", ["RECTANGULAR", "BRESENHAM"])
def test_a_stipple_goes_on_along_a_strip(gpu, mode):
    vertex = through((0.125, 2.5), (3.125, 2.5), (7.875, 2.5))
    state = lines(mode, stippledLineEnable=1)
    pipeline = gpu.graphics(vertex=vertex, dynamic="LINE_STIPPLE", **state)
    found = picture(gpu, pipeline, prepare=lambda commands: commands.SetLineStippleEXT(2, 0b0110))
    np.testing.assert_array_equal(found, filled(0, (1, 2, 2, 4, 1)))


@needs("VK_KHR_line_rasterization")
def test_a_smooth_line_has_the_share_of_each_pixel_in_its_alpha(gpu):
    blend = {"blendEnable": 1, "srcColorBlendFactor": VK.BLEND_FACTOR_SRC_ALPHA}
    vertex = through((1.5, 3.25), (6, 3.25))
    found = picture(gpu, gpu.graphics(vertex=vertex, blend=blend, **lines("RECTANGULAR_SMOOTH")), 2)
    expected = np.outer([0, 0, 0.25, 0.75, 0, 0, 0, 0], [0, 0.5, 1, 1, 1, 1, 0, 0])
    np.testing.assert_allclose(found, expected, atol=1e-5)


@needs("VK_EXT_shader_stencil_export")
def test_a_shader_gives_the_stencil_reference(gpu):
    source = """#extension GL_ARB_shader_stencil_export : require
        void main() { gl_FragStencilRefARB = 256 + int(gl_FragCoord.x); }"""
    face = {"passOp": VK.STENCIL_OP_REPLACE, "compareOp": VK.COMPARE_OP_LESS}
    face |= {"compareMask": 255, "writeMask": 255}
    pipeline = gpu.graphics(source, depth={"stencilTestEnable": 1, "front": face, "back": face})
    color, depth = gpu.image(), gpu.image(DEPTH_STENCIL)
    with gpu.commands() as commands, commands.rendering(color, depth):
        commands.paint(0, 0, pipeline)
    np.testing.assert_array_equal(gpu.read(depth, STENCIL), [np.minimum(range(SIZE), 6)] * SIZE)


@needs("VK_EXT_post_depth_coverage")
@pytest.mark.parametrize(("mode", "mask"), [("", 0b1111), (", post_depth_coverage", 0b1010)])
def test_the_sample_mask_lacks_what_failed_the_depth_test_only_if_asked(gpu, mode, mask):
    source = f"""#extension GL_ARB_post_depth_coverage : require
        layout(early_fragment_tests{mode}) in; {OUT}
        void main() {{ color = vec4(gl_SampleMaskIn[0]); }}"""
    less = ALWAYS | {"depthCompareOp": VK.COMPARE_OP_LESS}

    def record(commands):
        commands.paint(0, 0.125, gpu.masked(0b0101, depth=less))
        commands.paint(0, 0.25, gpu.graphics(source, depth=less, samples=4))

    found = resolved(gpu, record, gpu.image(DEPTH_STENCIL, samples=4))
    np.testing.assert_array_equal(found, filled(mask / 2))


def test_naming_the_sample_id_shades_each_sample(gpu):
    source = f"{OUT} void main() {{ gl_SampleID; color = vec4(gl_SampleMaskIn[0]); }}"
    found = resolved(gpu, lambda commands: commands.paint(0, 0, gpu.graphics(source, samples=4)))
    np.testing.assert_array_equal(found, filled((1 + 2 + 4 + 8) / 4))


@needs("VK_EXT_fragment_shader_interlock")
def test_fragments_that_share_a_pixel_but_no_sample_take_turns(gpu):
    source = """#extension GL_ARB_fragment_shader_interlock : require
        layout(pixel_interlock_ordered) in;
        layout(binding = 0) coherent buffer Log { uint log[8][8]; };
        layout(location = 0) flat in int index;
        void main() { ivec2 at = ivec2(gl_FragCoord); beginInvocationInterlockARB();
            log[at.y][at.x] = log[at.y][at.x] * 10 + index + 1; endInvocationInterlockARB(); }"""
    vertex = through((3.5, -8), (3.5, 16), (-16, 4), (3.5, -8), (3.5, 16), (24, 4))
    layout = gpu.layout(sets := gpu.set_layout((0, "STORAGE_BUFFER", 1)))
    log, set = gpu.buffer(np.zeros((SIZE, SIZE), np.uint32)), gpu.set(sets)
    gpu.update(set, 0, "STORAGE_BUFFER", pBufferInfo=whole(log))

    def record(commands):
        commands.BindPipeline(GRAPHICS, gpu.graphics(source, vertex, samples=4, layout=layout))
        commands.BindDescriptorSets(GRAPHICS, layout, 0, 1, [set], 0, None)
        commands.Draw(6, 1, 0, 0)

    resolved(gpu, record)
    np.testing.assert_array_equal(log.data, [[1, 1, 1, 14, 4, 4, 4, 4]] * SIZE)


@needs("VK_EXT_rasterization_order_attachment_access")
@needs("VK_ARM_rasterization_order_attachment_access")
def test_a_fragment_reads_what_the_one_before_it_wrote(gpu):
    source = f"""layout(binding = 0, input_attachment_index = 0) uniform subpassInput old; {OUT}
        void main() {{ color = subpassLoad(old) * 2 + 1; }}"""
    color, both = gpu.image(), [(0, GENERAL)]
    attachment = {"format": color.format, "samples": 1, "loadOp": VK.ATTACHMENT_LOAD_OP_CLEAR}
    attachment |= {"initialLayout": GENERAL, "finalLayout": GENERAL}
    flags = VK.SUBPASS_DESCRIPTION_RASTERIZATION_ORDER_ATTACHMENT_COLOR_ACCESS_BIT_EXT
    subpass = {"flags": flags, "pInputAttachments": both, "pColorAttachments": both}
    own = {"renderPass": gpu.create("RenderPass", pAttachments=[attachment], pSubpasses=[subpass])}
    size = {"width": SIZE, "height": SIZE, "layers": 1}
    framebuffer = gpu.create("Framebuffer", pAttachments=[color.view], **own, **size)
    layout = gpu.layout(sets := gpu.set_layout((0, "INPUT_ATTACHMENT", 1)))
    gpu.update(set := gpu.set(sets), 0, "INPUT_ATTACHMENT", pImageInfo=[(0, color.view, GENERAL)])
    ordered = {"flags": 1, "pAttachments": [{"colorWriteMask": 15}]}
    pipeline = gpu.graphics(source, SCREEN, pColorBlendState=ordered, layout=layout, **own)
    with gpu.commands() as commands:
        clear = {"pClearValues": [{"color": {"float32": (1,) * 4}}], "renderArea": AREA}
        commands.BeginRenderPass(own | clear | {"framebuffer": framebuffer}, 0)
        commands.BindPipeline(GRAPHICS, pipeline)
        commands.BindDescriptorSets(GRAPHICS, layout, 0, 1, [set], 0, None)
        commands.push(0, 0)
        commands.Draw(3, 4, 0, 0)
        commands.EndRenderPass()
    np.testing.assert_array_equal(gpu.read(color), filled(31))


@needs("VK_EXT_sample_locations")
@pytest.mark.parametrize("dynamic", ["", "SAMPLE_LOCATIONS_EXT"])
def test_samples_lie_where_they_are_put(gpu, dynamic):
    places = [(0, 0.5), (0.125, 0.25), (0.1875, 0.75), (0.9375, 0)]
    info = {"sampleLocationsPerPixel": 4, "sampleLocationGridSize": (1, 1)}
    info["pSampleLocations"] = places
    given = {} if dynamic else {"sampleLocationsInfo": info}
    own = struct("VkPipelineSampleLocationsStateCreateInfoEXT", sampleLocationsEnable=1, **given)
    state = {"pMultisampleState": {"rasterizationSamples": 4, "pNext": own}, "dynamic": dynamic}
    pipeline = gpu.graphics(vertex=through((3.25, -16), (3.25, 24), (-24, 4)), **state)

    def record(commands):
        if dynamic:
            commands.SetSampleLocationsEXT(info)
        commands.paint(1, 0, pipeline)

    np.testing.assert_array_equal(resolved(gpu, record), [[1, 1, 1, 0.75, 0, 0, 0, 0]] * SIZE)


@needs("VK_EXT_blend_operation_advanced", DYNAMIC)
def test_advanced_blending_is_fixed_or_dynamic(gpu):
    """The attachment has no alpha, so it covers the whole pixel."""
    source = f"{PUSHED} {OUT} void main() {{ color = vec4(0.25, 0, 0, 0.5); }}"
    op = VK.BLEND_OP_MULTIPLY_EXT
    blend = {"blendEnable": 1, "colorBlendOp": op, "alphaBlendOp": op}
    found = picture(gpu, gpu.graphics(source, blend=blend), clear=0.75)
    np.testing.assert_array_equal(found, filled(0.5 * 0.75 * 0.5 + 0.75 * 0.5))

    def prepare(commands):
        given = {"advancedBlendOp": VK.BLEND_OP_DIFFERENCE_EXT, "dstPremultiplied": 1}
        commands.SetColorBlendAdvancedEXT(0, 1, [given])

    pipeline = gpu.graphics(source, blend=blend, dynamic="COLOR_BLEND_ADVANCED_EXT")
    found = picture(gpu, pipeline, clear=0.75, prepare=prepare)
    np.testing.assert_array_equal(found, filled((0.75 - 0.25) * 0.5 + 0.75 * 0.5))


def test_the_driver_lets_a_factor_exceed_one_for_snorm(gpu):
    source = f"{OUT} void main() {{ color = vec4(0.25, 0, 0, -1); }}"
    blend = {"blendEnable": 1, "srcColorBlendFactor": VK.BLEND_FACTOR_ONE_MINUS_SRC_ALPHA}
    color = gpu.image(VK.FORMAT_R8_SNORM)
    formats = struct("VkPipelineRenderingCreateInfo", pColorAttachmentFormats=[color.format])
    with gpu.commands() as commands, commands.rendering(color):
        commands.paint(0, 0, gpu.graphics(source, blend=blend, pNext=formats))
    np.testing.assert_array_equal(gpu.read(color, dtype=np.int8), filled(64))


@needs("VK_EXT_legacy_vertex_attributes", "VK_EXT_vertex_input_dynamic_state")
def test_an_attribute_may_be_unaligned_and_of_another_type(gpu):
    vertex = SCREEN.replace(
        "void main() {",
        """layout(location = 0) in int given; layout(location = 0) flat out int index;
        void main() { index = given;""",
    )
    buffer = gpu.buffer(np.frombuffer(b"\0" + words(7, 7, 7).tobytes(), np.uint8))

    def prepare(commands):
        attribute = {"format": VK.FORMAT_R32_SFLOAT, "offset": 1}
        commands.SetVertexInputEXT(1, [{"stride": 4, "divisor": 1}], 1, [attribute])
        commands.BindVertexBuffers(0, 1, [buffer.handle], [0])

    found = picture(gpu, gpu.graphics(FLAT, vertex, dynamic="VERTEX_INPUT_EXT"), prepare=prepare)
    np.testing.assert_array_equal(found, filled(7))
