import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.vulkan.binding import VK, c_type, struct
from tests.vulkan.gpu import (
    ADD,
    AREA,
    CLEAR,
    COLOR,
    DEPTH,
    DEPTH_STENCIL,
    DONT_CARE,
    FLOAT,
    GENERAL,
    GRAPHICS,
    LOAD,
    PUSHED,
    SCREEN,
    SIZE,
    STENCIL,
    clear_color,
    clear_depth,
    filled,
    only_kazanpy,
)

COLOR_OUTPUT = VK.PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT
FRAGMENT_SHADER = VK.PIPELINE_STAGE_FRAGMENT_SHADER_BIT
WRITE_THEN_READ = {
    "srcAccessMask": VK.ACCESS_COLOR_ATTACHMENT_WRITE_BIT,
    "dstAccessMask": VK.ACCESS_INPUT_ATTACHMENT_READ_BIT,
}
BY_REGION = VK.DEPENDENCY_BY_REGION_BIT
DOUBLE = f"""{PUSHED} layout(input_attachment_index = 0, binding = 0) uniform subpassInput source;
    layout(location = 0) out vec4 color;
    void main() {{ color = 2 * subpassLoad(source) + value; }}"""
BY_VIEW = f"""#extension GL_EXT_multiview : require
    {PUSHED} layout(location = 0) out vec4 color;
    void main() {{ color = vec4(value + gl_ViewIndex); }}"""
WRITES_DEPTH = {"depthTestEnable": 1, "depthWriteEnable": 1, "depthCompareOp": VK.COMPARE_OP_LESS}

both_forms = pytest.mark.parametrize("form", ["", "2"])


def attachment(format=FLOAT, load=CLEAR, samples=1, **info):
    layouts = {"initialLayout": GENERAL, "finalLayout": GENERAL}
    return (
        {"format": format, "samples": samples, "loadOp": load, "stencilLoadOp": load}
        | layouts
        | info
    )


def reference(index, **info):
    return {"attachment": index, "layout": GENERAL, **info}


def subpass(*colors, inputs=(), form="", **info):
    aspect = {"aspectMask": COLOR} if form else {}
    return {
        "pInputAttachments": [reference(each, **aspect) for each in inputs],
        "pColorAttachments": [reference(each) for each in colors],
        **info,
    }


def dependency(source, target):
    stages = {"srcStageMask": COLOR_OUTPUT, "dstStageMask": FRAGMENT_SHADER}
    return (
        {"srcSubpass": source, "dstSubpass": target, "dependencyFlags": BY_REGION}
        | stages
        | WRITE_THEN_READ
    )


def create(gpu, attachments, subpasses, dependencies=(), form="", **info):
    info |= {"pAttachments": attachments, "pSubpasses": subpasses, "pDependencies": [*dependencies]}
    return gpu.own("RenderPass", gpu.get(f"CreateRenderPass{form}", info, None))


def begin(commands, render_pass, images, clears, form="", contents=0, **info):
    if "framebuffer" not in info:
        views = [each.view for each in images]
        info["framebuffer"] = commands.gpu.create(
            "Framebuffer",
            renderPass=render_pass,
            pAttachments=views,
            width=SIZE,
            height=SIZE,
            layers=1,
        )
    info = {"renderPass": render_pass, "renderArea": AREA, "pClearValues": clears} | info
    getattr(commands, f"BeginRenderPass{form}")(info, {"contents": contents} if form else contents)


def bind_input(commands, image, **options):
    """With the pipeline that doubles it."""
    gpu = commands.gpu
    set_layout = gpu.set_layout((0, "INPUT_ATTACHMENT", 1))
    set, layout = gpu.set(set_layout), gpu.layout(set_layout)
    gpu.update(set, 0, "INPUT_ATTACHMENT", pImageInfo=[(0, image.view, GENERAL)])
    commands.BindDescriptorSets(GRAPHICS, layout, 0, 1, [set], 0, None)
    commands.BindPipeline(GRAPHICS, gpu.graphics(DOUBLE, layout=layout, **options))


@both_forms
def test_a_subpass_reads_what_an_earlier_one_drew_and_does_not_store(gpu, form):
    first, second = gpu.image(), gpu.write(gpu.image(), filled(-1).astype(np.float32))
    attachments = [attachment(storeOp=VK.ATTACHMENT_STORE_OP_DONT_CARE), attachment(load=DONT_CARE)]
    subpasses = [subpass(0), subpass(1, inputs=[0], form=form)]
    render_pass = create(gpu, attachments, subpasses, [dependency(0, 1)], form)
    with gpu.commands() as commands:
        begin(
            commands,
            render_pass,
            [first, second],
            [clear_color(3)],
            form,
            renderArea=((1, 2), (5, 4)),
        )
        commands.BindPipeline(GRAPHICS, gpu.graphics(renderPass=render_pass, dynamic="SCISSOR"))
        commands.SetScissor(0, 1, [((2, 3), (2, 2))])
        commands.paint(5)
        commands.NextSubpass2({}, {}) if form else commands.NextSubpass(0)
        bind_input(commands, first, renderPass=render_pass, subpass=1, dynamic="SCISSOR")
        commands.SetScissor(0, 1, [((1, 2), (5, 4))])
        commands.paint(1)
        commands.EndRenderPass2({}) if form else commands.EndRenderPass()
    assert_array_equal(gpu.read(second), filled(-1, (7, 1, 2, 5, 4), (11, 2, 3, 2, 2)))


def test_an_attachment_is_cleared_once_by_the_first_subpass_that_uses_it(gpu):
    images = [gpu.image(), gpu.image()]
    subpasses = [subpass(0), subpass(1, pPreserveAttachments=[0]), subpass(0)]
    order = dependency(0, 2) | {
        "dstStageMask": COLOR_OUTPUT,
        "dstAccessMask": VK.ACCESS_COLOR_ATTACHMENT_READ_BIT,
    }
    render_pass = create(gpu, [attachment(), attachment()], subpasses, [order])
    with gpu.commands() as commands:
        begin(commands, render_pass, images, [clear_color(1), clear_color(2)])
        commands.paint(10, pipeline=gpu.graphics(renderPass=render_pass, blend=ADD))
        commands.NextSubpass(0)
        commands.NextSubpass(0)
        commands.paint(100, pipeline=gpu.graphics(renderPass=render_pass, subpass=2, blend=ADD))
        commands.EndRenderPass()
    assert_array_equal([gpu.read(each) for each in images], [filled(111), filled(2)])


def test_a_subpass_reads_its_own_clear_and_its_own_draws_after_a_barrier(gpu):
    image = gpu.write(gpu.image(), filled(-1).astype(np.float32))
    render_pass = create(gpu, [attachment()], [subpass(0, inputs=[0])], [dependency(0, 0)])
    with gpu.commands() as commands:
        begin(commands, render_pass, [image], [clear_color(3)])
        bind_input(commands, image, renderPass=render_pass)
        commands.paint(1)
        commands.PipelineBarrier(
            COLOR_OUTPUT, FRAGMENT_SHADER, BY_REGION, 1, [WRITE_THEN_READ], 0, None, 0, None
        )
        commands.paint(1)
        commands.EndRenderPass()
    assert_array_equal(gpu.read(image), filled(15))


@both_forms
def test_a_subpass_resolves_when_it_ends(gpu, form):
    images = [gpu.image(samples=4), gpu.image()]
    attachments = [attachment(samples=4, storeOp=1), attachment(load=DONT_CARE)]
    render_pass = create(
        gpu, attachments, [subpass(0, pResolveAttachments=[reference(1)])], form=form
    )
    with gpu.commands() as commands:
        begin(commands, render_pass, images, [clear_color(4)], form)
        commands.paint(8, pipeline=gpu.masked(0b0100, renderPass=render_pass))
        commands.EndRenderPass()
    assert_array_equal(gpu.read(images[1]), filled(5))


@pytest.mark.parametrize(
    ("stencil_mode", "stencil"),
    [(VK.RESOLVE_MODE_SAMPLE_ZERO_BIT, 6), pytest.param(0, 9, marks=only_kazanpy)],
)
def test_depth_is_resolved_and_an_aspect_that_is_not_is_still_cleared(gpu, stencil_mode, stencil):
    images = [gpu.image(samples=4), gpu.image(DEPTH_STENCIL, samples=4), gpu.image(DEPTH_STENCIL)]
    attachments = [
        attachment(samples=4),
        attachment(DEPTH_STENCIL, samples=4),
        attachment(DEPTH_STENCIL),
    ]
    resolve = struct(
        "VkSubpassDescriptionDepthStencilResolve",
        depthResolveMode=VK.RESOLVE_MODE_SAMPLE_ZERO_BIT,
        stencilResolveMode=stencil_mode,
        pDepthStencilResolveAttachment=reference(2),
    )
    only = subpass(0, pDepthStencilAttachment=reference(1), pNext=resolve)
    render_pass = create(gpu, attachments, [only], form="2")
    with gpu.commands() as commands:
        begin(
            commands,
            render_pass,
            images,
            [clear_color(0), clear_depth(1, 6), clear_depth(0, 9)],
        )
        commands.paint(1, 0.25, gpu.masked(0b0001, renderPass=render_pass, depth=WRITES_DEPTH))
        commands.EndRenderPass()
    assert_array_equal(gpu.read(images[2], DEPTH), filled(0.25))
    assert_array_equal(gpu.read(images[2], STENCIL), filled(stencil))


@both_forms
def test_each_view_has_its_own_layer_of_attachments_and_inputs(gpu, form):
    first, second = gpu.image(layers=3), gpu.image(layers=3)
    gpu.write(second, np.full((3, SIZE, SIZE), -1, np.float32))
    mask = {"viewMask": 0b101} if form else {}
    extra = (
        {} if form else {"pNext": struct("VkRenderPassMultiviewCreateInfo", pViewMasks=[0b101] * 2)}
    )
    subpasses = [subpass(0, **mask), subpass(1, inputs=[0], form=form, **mask)]
    render_pass = create(gpu, [attachment()] * 2, subpasses, [dependency(0, 1)], form, **extra)
    with gpu.commands() as commands:
        begin(commands, render_pass, [first, second], [clear_color(0)] * 2, form)
        commands.paint(10, pipeline=gpu.graphics(BY_VIEW, renderPass=render_pass))
        commands.NextSubpass(0)
        bind_input(commands, first, renderPass=render_pass, subpass=1)
        commands.paint(1)
        commands.EndRenderPass()
    assert_array_equal(gpu.read(second), [filled(21), filled(-1), filled(25)])


def test_each_view_is_cleared_by_the_first_subpass_that_draws_it(gpu):
    image, subpasses = gpu.image(layers=2), [subpass(0, viewMask=1), subpass(0, viewMask=3)]
    order = dependency(0, 1) | {
        "dstStageMask": COLOR_OUTPUT,
        "dstAccessMask": VK.ACCESS_COLOR_ATTACHMENT_READ_BIT,
    }
    render_pass = create(gpu, [attachment()], subpasses, [order], "2")
    with gpu.commands() as commands:
        begin(commands, render_pass, [image], [clear_color(1)])
        commands.paint(10, pipeline=gpu.graphics(renderPass=render_pass, blend=ADD))
        commands.NextSubpass(0)
        commands.paint(100, pipeline=gpu.graphics(renderPass=render_pass, subpass=1, blend=ADD))
        commands.EndRenderPass()
    assert_array_equal(gpu.read(image), [filled(111), filled(101)])


def test_an_imageless_framebuffer_takes_its_views_when_a_pass_begins(gpu):
    images, render_pass = [gpu.image(), gpu.image()], create(gpu, [attachment()], [subpass(0)])
    size = {"width": SIZE, "height": SIZE}
    shape = size | {"usage": images[0].usage, "layerCount": 1, "pViewFormats": [FLOAT]}
    framebuffer = gpu.create(
        "Framebuffer",
        flags=VK.FRAMEBUFFER_CREATE_IMAGELESS_BIT,
        pNext=struct("VkFramebufferAttachmentsCreateInfo", pAttachmentImageInfos=[shape]),
        renderPass=render_pass,
        attachmentCount=1,
        layers=1,
        **size,
    )
    with gpu.commands() as commands:
        for value, image in enumerate(images, 1):
            views = struct("VkRenderPassAttachmentBeginInfo", pAttachments=[image.view])
            begin(
                commands,
                render_pass,
                [],
                [clear_color(value)],
                framebuffer=framebuffer,
                pNext=views,
            )
            commands.EndRenderPass()
    assert_array_equal([gpu.read(each) for each in images], [filled(1), filled(2)])


def test_secondary_buffers_draw_and_clear_in_a_subpass(gpu):
    image, render_pass = gpu.image(), create(gpu, [attachment()], [subpass(0)])
    adding, inside = (
        gpu.graphics(renderPass=render_pass, blend=ADD),
        VK.COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT,
    )
    again = VK.COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
    with gpu.recorded(inside | again, inherit={"renderPass": render_pass}) as drawing:
        drawing.paint(10, pipeline=adding)
    with gpu.recorded(inside, inherit={"renderPass": render_pass}) as clearing:
        clear = {"aspectMask": COLOR, "clearValue": clear_color(2)}
        clearing.ClearAttachments(1, [clear], 1, [(((1, 1), (3, 2)), 0, 1)])
    with gpu.commands() as commands:
        begin(commands, render_pass, [image], [clear_color(1)], contents=1)
        commands.ExecuteCommands(3, [drawing.handle, clearing.handle, drawing.handle])
        commands.EndRenderPass()
    assert_array_equal(gpu.read(image), filled(21, (12, 1, 1, 3, 2)))


def test_rendering_is_suspended_and_resumed_across_command_buffers(gpu):
    samples, resolved = gpu.image(samples=4), gpu.image()
    suspend, resume = VK.RENDERING_SUSPENDING_BIT, VK.RENDERING_RESUMING_BIT
    parts = []
    for sample, flags in enumerate([suspend, resume | suspend, resume]):
        with (
            gpu.recorded() as commands,
            commands.rendering(samples, clear=4, resolve=resolved, flags=flags),
        ):
            commands.paint(40 * 10**sample, pipeline=gpu.masked(1 << sample))
        parts.append(commands)
    gpu.submit(*parts)
    gpu.call("DeviceWaitIdle")
    assert_array_equal(gpu.read(resolved), filled(1111))


def test_rendering_loads_and_draws_only_the_views_of_its_mask(gpu):
    image = gpu.write(gpu.image(layers=3), np.ones((3, SIZE, SIZE), np.float32))
    with gpu.commands() as commands, commands.rendering(image, load=LOAD, viewMask=0b110):
        commands.paint(10, pipeline=gpu.graphics(BY_VIEW, view_mask=0b110, blend=ADD))
        clear = {"aspectMask": COLOR, "clearValue": clear_color(5)}
        commands.ClearAttachments(1, [clear], 1, [(((0, 0), (2, 3)), 0, 1)])
    patch = (5, 0, 0, 2, 3)
    assert_array_equal(gpu.read(image), [filled(1), filled(12, patch), filled(13, patch)])


def test_attachments_are_cleared_by_aspect_rectangle_and_layer_between_draws(gpu):
    color, depth = gpu.image(layers=3), gpu.image(DEPTH_STENCIL, layers=3)
    with gpu.commands() as commands, commands.rendering(color, depth, clear=1, layerCount=3):
        commands.paint(2, 0.25, gpu.graphics(depth=WRITES_DEPTH))
        for aspect, value, rects in [
            (COLOR, clear_color(7), [(((0, 0), (2, 2)), 0, 2), (((6, 5), (2, 3)), 1, 2)]),
            (DEPTH, clear_depth(1, 99), [(((1, 1), (3, 3)), 0, 1)]),
            (STENCIL, clear_depth(0, 0x1FE), [(((4, 0), (4, 1)), 2, 1)]),
        ]:
            commands.ClearAttachments(
                1, [{"aspectMask": aspect, "clearValue": value}], len(rects), rects
            )
        commands.paint(3, 0.75)
    near, far = (7, 0, 0, 2, 2), (7, 6, 5, 2, 3)
    assert_array_equal(
        gpu.read(color), [filled(2, near, (3, 1, 1, 3, 3)), filled(1, near, far), filled(1, far)]
    )
    assert_array_equal(
        gpu.read(depth, DEPTH), [filled(0.25, (0.75, 1, 1, 3, 3)), *[filled(0.5)] * 2]
    )
    assert_array_equal(
        gpu.read(depth, STENCIL), [filled(6), filled(6), filled(6, (254, 4, 0, 4, 1))]
    )


def test_slices_of_a_3d_image_are_drawn_to_as_layers(gpu):
    volume = gpu.image(extent=(SIZE, SIZE, 3), flags=VK.IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT)
    gpu.write(volume, np.zeros((3, SIZE, SIZE), np.float32))
    slices = gpu.view(
        volume, viewType=VK.IMAGE_VIEW_TYPE_2D_ARRAY, subresourceRange=(COLOR, 0, 1, 1, 2)
    )
    with (
        gpu.commands() as commands,
        commands.rendering(volume._replace(view=slices), clear=1, layerCount=2),
    ):
        commands.ClearAttachments(
            1, [{"aspectMask": COLOR, "clearValue": clear_color(2)}], 1, [(AREA, 1, 1)]
        )
    assert_array_equal(gpu.read(volume), [filled(0), filled(1), filled(2)])


def test_pipeline_state_that_vulkan_ignores_is_not_read(gpu):
    image, render_pass = gpu.image(), create(gpu, [attachment()], [subpass(0)])
    states = ["Tessellation", "Viewport", "Multisample", "DepthStencil", "ColorBlend"]
    wild = {
        f"p{each}State": c_type(f"VkPipeline{each}StateCreateInfo").from_address(8)
        for each in states
    }
    discard = {"rasterizerDiscardEnable": 1, "lineWidth": 1}
    pipeline = gpu.graphics(
        pStages=[gpu.stage(SCREEN, "vert")],
        pRasterizationState=discard,
        renderPass=render_pass,
        **wild,
    )
    with gpu.commands() as commands:
        begin(commands, render_pass, [image], [clear_color(2)])
        commands.paint(1, pipeline=pipeline)
        commands.EndRenderPass()
    assert_array_equal(gpu.read(image), filled(2))
