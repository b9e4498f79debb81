"""Dynamic state, pipeline libraries and shader objects."""

import ctypes

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import (
    ADD,
    ALL_STAGES,
    AREA,
    CLEAR,
    FLOAT,
    GENERAL,
    GRAPHICS,
    PAINT,
    SCREEN,
    SIZE,
    VIEWPORT,
    clear_color,
    filled,
    floats,
    spirv,
    words,
)

needs = pytest.mark.extensions
POINTS = """layout(location = 3) in vec2 place;
void main() { gl_Position = vec4(place / 4 - 1, 0, 1); gl_PointSize = 1; }"""
HALF = PAINT.replace("vec4(value)", "vec4(value / 2)")
ONE, ZERO = VK.BLEND_FACTOR_ONE, VK.BLEND_FACTOR_ZERO


@needs("VK_EXT_extended_dynamic_state3", "VK_EXT_color_write_enable")
def test_blending_and_write_masks_are_dynamic(gpu):
    states = "BLEND_ENABLE BLEND_EQUATION WRITE_MASK WRITE_ENABLE"
    dynamic = " ".join(f"COLOR_{each}_EXT" for each in states.split())
    pipeline, image = gpu.graphics(dynamic=dynamic), gpu.image()
    with gpu.commands() as commands, commands.rendering(image, clear=100):
        for value, blends, op, mask, writes in [
            (1, True, VK.BLEND_OP_ADD, 15, True),
            (2, False, VK.BLEND_OP_ADD, 14, True),
            (4, False, VK.BLEND_OP_ADD, 15, False),
            (8, True, VK.BLEND_OP_REVERSE_SUBTRACT, 1, True),
        ]:
            commands.SetColorBlendEnableEXT(0, 1, [blends])
            commands.SetColorBlendEquationEXT(0, 1, [(ONE, ONE, op, ONE, ZERO, 0)])
            commands.SetColorWriteMaskEXT(0, 1, [mask])
            commands.SetColorWriteEnableEXT(1, [writes])
            commands.paint(value, pipeline=pipeline)
    assert (gpu.read(image) == 100 + 1 - 8).all()


@needs("VK_EXT_extended_dynamic_state3")
def test_the_sample_mask_is_dynamic(gpu):
    pipeline = gpu.graphics(dynamic="RASTERIZATION_SAMPLES_EXT SAMPLE_MASK_EXT")
    samples, image = gpu.image(samples=4), gpu.image()
    with gpu.commands() as commands, commands.rendering(samples, resolve=image):
        commands.SetRasterizationSamplesEXT(4)
        commands.SetSampleMaskEXT(4, [0b1011])
        commands.paint(8, pipeline=pipeline)
    assert (gpu.read(image) == 6).all()


def set_points(commands, stride, offset):
    binding = {"binding": 5, "stride": stride, "divisor": 1}
    attribute = {"location": 3, "binding": 5, "format": VK.FORMAT_R32G32_SFLOAT, "offset": offset}
    commands.SetVertexInputEXT(1, [binding], 1, [attribute])


@needs("VK_EXT_vertex_input_dynamic_state")
def test_vertex_input_is_dynamic(gpu):
    points = {"topology": VK.PRIMITIVE_TOPOLOGY_POINT_LIST}
    state = {"pInputAssemblyState": points, "pVertexInputState": None}
    pipeline, image = gpu.graphics(vertex=POINTS, dynamic="VERTEX_INPUT_EXT", **state), gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindPipeline(GRAPHICS, pipeline)
        commands.BindVertexBuffers(5, 1, [gpu.buffer(floats(*range(8)) + 0.5).handle], [0])
        for value, stride, offset in ((1, 8, 0), (2, 20, 4)):
            set_points(commands, stride, offset)
            commands.push(value, 0)
            commands.Draw(2, 1, 0, 0)
    patches = (1, 0, 1, 1, 1), (1, 2, 3, 1, 1), (2, 1, 2, 1, 1), (2, 6, 7, 1, 1)
    assert (gpu.read(image) == filled(0, *patches)).all()


@needs("VK_KHR_pipeline_library", "VK_EXT_graphics_pipeline_library")
def test_libraries_give_only_their_own_parts(gpu):
    def library(part, **state):
        rendering = struct("VkPipelineRenderingCreateInfo", pColorAttachmentFormats=[FLOAT])
        chosen = struct("VkGraphicsPipelineLibraryCreateInfoEXT", flags=part, pNext=rendering)
        stages = {
            2: [gpu.stage(SCREEN, "vert")],
            4: [gpu.stage(state.pop("source", PAINT), "frag")],
        }
        flags = VK.PIPELINE_CREATE_LIBRARY_BIT_KHR
        return gpu.graphics(flags=flags, pNext=chosen, pStages=stages.get(part, []), **state)

    def linked(*libraries):
        info = {"pNext": struct("VkPipelineLibraryCreateInfoKHR", pLibraries=list(libraries))}
        info["layout"] = gpu.plain_layout
        return gpu.own("Pipeline", gpu.get("CreateGraphicsPipelines", 0, 1, [info], None))

    culling = {"lineWidth": 1, "cullMode": VK.CULL_MODE_FRONT_AND_BACK}  # not the output's to say
    shared = library(1), library(2, dynamic="SCISSOR")
    output = library(8, blend=ADD, pRasterizationState=culling, dynamic="VIEWPORT")
    image = gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.SetScissor(0, 1, [((0, 0), (3, SIZE))])
        for source in (PAINT, HALF):
            commands.paint(4, pipeline=linked(*shared, library(4, source=source), output))
    assert (gpu.read(image) == filled(0, (6, 0, 0, 3, SIZE))).all()


def create_shader(gpu, stage, code, type=VK.SHADER_CODE_TYPE_SPIRV_EXT):
    info = {"stage": stage, "codeType": type, "codeSize": len(code), "pCode": code, "pName": "main"}
    info |= {"pPushConstantRanges": [(ALL_STAGES, 0, 16)], "nextStage": 16 * (stage == 1)}
    handle = ctypes.c_uint64()
    result = gpu.call("CreateShadersEXT", 1, [info], None, handle)
    return result or gpu.own("ShaderEXT", handle.value)


def binary_of(gpu, shader):
    size = ctypes.c_size_t()
    gpu.call("GetShaderBinaryDataEXT", shader, size, None)
    gpu.call(
        "GetShaderBinaryDataEXT", shader, size, data := ctypes.create_string_buffer(size.value)
    )
    return data.raw


def set_plain_state(commands):
    off = "RasterizerDiscardEnable PrimitiveRestartEnable CullMode FrontFace DepthTestEnable"
    off += (
        " DepthWriteEnable DepthBiasEnable DepthBoundsTestEnable StencilTestEnable PolygonModeEXT"
    )
    off += " AlphaToCoverageEnableEXT AlphaToOneEnableEXT DepthClampEnableEXT LogicOpEnableEXT"
    for name in off.split():
        getattr(commands, f"Set{name}")(0)
    commands.SetPrimitiveTopology(VK.PRIMITIVE_TOPOLOGY_TRIANGLE_LIST)
    commands.SetViewportWithCount(1, [VIEWPORT])
    commands.SetScissorWithCount(1, [AREA])
    commands.SetVertexInputEXT(0, None, 0, None)
    commands.SetRasterizationSamplesEXT(1)
    commands.SetSampleMaskEXT(1, [1])
    commands.SetColorBlendEnableEXT(0, 1, [True])
    commands.SetColorBlendEquationEXT(0, 1, [(ONE, ONE, 0, ONE, ZERO, 0)])
    commands.SetColorWriteMaskEXT(0, 1, [15])
    commands.BindShadersEXT(3, [2, 4, 8], None)


@needs("VK_EXT_shader_object")
def test_shader_objects_and_pipelines_take_turns(gpu):
    vertex, whole, half = (
        create_shader(gpu, bit, spirv(source, kind))
        for bit, source, kind in ((1, SCREEN, "vert"), (16, PAINT, "frag"), (16, HALF, "frag"))
    )
    binary, image = binary_of(gpu, half), gpu.image()
    loaded = create_shader(gpu, 16, binary, VK.SHADER_CODE_TYPE_BINARY_EXT)
    with gpu.commands() as commands, commands.rendering(image):
        for value, fragment in ((1, whole), (20, loaded), (100, whole)):
            set_plain_state(commands)
            commands.BindShadersEXT(2, [1, 16], [vertex, fragment])
            commands.paint(value)
            commands.paint(1000, pipeline=gpu.graphics(blend=ADD))
    assert (gpu.read(image) == 3111).all()
    damaged = create_shader(gpu, 16, binary[: len(binary) // 2], VK.SHADER_CODE_TYPE_BINARY_EXT)
    assert damaged == VK.INCOMPATIBLE_SHADER_BINARY_EXT


@needs("VK_EXT_conditional_rendering")
def test_a_condition_skips_draws_and_clears(gpu):
    usage = VK.BUFFER_USAGE_CONDITIONAL_RENDERING_BIT_EXT
    (buffer, data), image = gpu.mapped_buffer(8, usage), gpu.image()
    data.view(np.uint32)[:] = 0, 256
    pipeline = gpu.graphics(blend=ADD)
    with gpu.commands() as commands, commands.rendering(image):
        for value, offset, inverted in ((1, 0, 0), (2, 4, 0), (4, 0, 1), (8, 4, 1)):
            condition = {"buffer": buffer, "offset": offset, "flags": inverted}
            commands.BeginConditionalRenderingEXT(condition)
            commands.paint(value, pipeline=pipeline)
            if value == 8:
                commands.ClearAttachments(1, [(1, 0, struct("VkClearValue"))], 1, [(AREA, 0, 1)])
            commands.EndConditionalRenderingEXT()
        commands.paint(16)
    assert (gpu.read(image) == 2 + 4 + 16).all()


@needs("VK_EXT_multi_draw")
def test_each_of_many_draws_has_its_own_index_and_offset(gpu):
    vertex = """#extension GL_ARB_shader_draw_parameters : require
        void main() { gl_PointSize = 1;
            gl_Position = vec4((vec2(gl_VertexIndex, gl_DrawIDARB) + 0.5) / 4 - 1, 0, 1); }"""
    points = {"topology": VK.PRIMITIVE_TOPOLOGY_POINT_LIST}
    pipeline, image = gpu.graphics(vertex=vertex, pInputAssemblyState=points), gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindPipeline(GRAPHICS, pipeline)
        commands.BindIndexBuffer(gpu.buffer(words(0, 1)).handle, 0, VK.INDEX_TYPE_UINT32)
        commands.push(1, 0)
        commands.DrawMultiEXT(2, [(0, 2), (7, 7), (1, 1)], 1, 0, 16)
        commands.push(2, 0)
        commands.DrawMultiIndexedEXT(2, [(0, 1, 3), (1, 1, 3)], 1, 0, 12, None)
        commands.DrawMultiIndexedEXT(1, [(1, 1, 3)], 1, 0, 12, [6])
    patches = (1, 0, 0, 2, 1), (1, 1, 1, 1, 1), (2, 3, 0, 1, 1), (2, 4, 1, 1, 1), (2, 7, 0, 1, 1)
    assert (gpu.read(image) == filled(0, *patches)).all()


@needs("VK_EXT_nested_command_buffer")
def test_command_buffers_nest(gpu):
    buffer = gpu.buffer(words(0))
    with gpu.recorded(inherit={}) as inner:
        inner.FillBuffer(buffer.handle, 0, 4, 7)
    for _ in range(3):
        with gpu.recorded(inherit={}) as outer:
            outer.ExecuteCommands(1, [inner.handle])
        inner = outer
    with gpu.commands() as commands:
        commands.ExecuteCommands(1, [inner.handle])
    assert buffer.data[0] == 7


@needs("VK_EXT_dynamic_rendering_unused_attachments")
def test_a_pipeline_may_have_an_attachment_that_the_pass_lacks(gpu):
    source = PAINT.replace("void", "layout(location = 1) out vec4 other; void")
    source = source.replace("color =", "other = vec4(9); color =")
    formats = struct("VkPipelineRenderingCreateInfo", pColorAttachmentFormats=[FLOAT] * 2)
    blend, image = {"pAttachments": [{"colorWriteMask": 15}] * 2}, gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.paint(3, pipeline=gpu.graphics(source, pNext=formats, pColorBlendState=blend))
    assert (gpu.read(image) == 3).all()


@pytest.mark.parametrize(
    "_", [pytest.param(0, marks=needs(f"VK_{tag}_load_store_op_none")) for tag in ("EXT", "KHR")]
)
def test_an_attachment_that_is_neither_loaded_nor_stored_stays(gpu, _):
    images = [gpu.write(gpu.image(), np.full((SIZE, SIZE), 5, np.float32)) for _ in range(2)]
    none = {"loadOp": VK.ATTACHMENT_LOAD_OP_NONE, "storeOp": VK.ATTACHMENT_STORE_OP_NONE}
    cleared = {"loadOp": CLEAR, "clearValue": clear_color(1)}
    attachments = [
        {"imageView": image.view, "imageLayout": GENERAL} | ops
        for image, ops in zip(images, (none, cleared), strict=True)
    ]
    with gpu.commands() as commands, commands.rendering(pColorAttachments=attachments):
        pass
    assert [np.unique(gpu.read(image)).tolist() for image in images] == [[5], [1]]


@needs(*(f"VK_EXT_attachment_feedback_loop_{end}" for end in ("layout", "dynamic_state")))
def test_a_pass_samples_its_own_attachment_after_a_barrier(gpu):
    source = """layout(binding = 0) uniform sampler2D own; layout(location = 0) out vec4 color;
        void main() { color = 3 * texelFetch(own, ivec2(gl_FragCoord.xy), 0); }"""
    sets, image = gpu.set_layout((0, "COMBINED_IMAGE_SAMPLER", 1)), gpu.image()
    layout, set = gpu.layout(sets), gpu.set(sets)
    sampled = [(gpu.create("Sampler"), image.view, GENERAL)]
    gpu.update(set, 0, "COMBINED_IMAGE_SAMPLER", pImageInfo=sampled)
    pipeline = gpu.graphics(source, layout=layout, dynamic="ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT")
    with gpu.commands() as commands, commands.rendering(image, clear=2):
        commands.BindDescriptorSets(GRAPHICS, layout, 0, 1, [set], 0, None)
        commands.SetAttachmentFeedbackLoopEnableEXT(1)
        for _ in range(2):
            commands.barrier()
            commands.paint(0, pipeline=pipeline)
    assert (gpu.read(image) == 18).all()


@needs("VK_KHR_index_type_uint8", "VK_EXT_primitive_topology_list_restart")
def test_a_list_of_byte_indices_restarts_and_instances_share_attributes(gpu):
    vertex = """layout(location = 0) in float row;
        void main() { gl_PointSize = 1;
            vec2 pixel = vec2(gl_VertexIndex + gl_InstanceIndex % 2, row);
            gl_Position = vec4((pixel + 0.5) / 4 - 1, 0, 1); }"""
    shared = struct("VkPipelineVertexInputDivisorStateCreateInfo", pVertexBindingDivisors=[(0, 2)])
    inputs = {"pNext": shared, "pVertexBindingDescriptions": [(0, 4, 1)]}
    inputs["pVertexAttributeDescriptions"] = [(0, 0, FLOAT, 0)]
    state = {"pVertexInputState": inputs, "pInputAssemblyState": {"primitiveRestartEnable": 1}}
    image, indices = gpu.image(), gpu.buffer(np.uint8([0, 255, 4, 0]))
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindPipeline(GRAPHICS, gpu.graphics(vertex=vertex, **state))
        commands.BindVertexBuffers(0, 1, [gpu.buffer(floats(1, 6)).handle], [0])
        commands.BindIndexBuffer(indices.handle, 0, VK.INDEX_TYPE_UINT8)
        commands.push(1, 0)
        commands.DrawIndexed(3, 4, 0, 0, 0)
    assert (gpu.read(image) == filled(0, *((1, x, y, 2, 1) for x in (0, 4) for y in (1, 6)))).all()
