"""Commands are recorded and run by native code, which must follow every bind and setting."""

import mmap

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import (
    ADD,
    ALL_COMMANDS,
    AREA,
    COMPUTE,
    GRAPHICS,
    PUSHED,
    SIZE,
    VIEWPORT,
    Gpu,
    floats,
    only_kazanpy,
    whole,
    words,
)
from tests.vulkan.test_drawing import from_pixels

MANY = 768

SUM = """layout(set = 0, binding = 0) uniform A { float a; };
layout(set = 1, binding = 0) uniform B { float b; };
layout(set = 1, binding = 1) uniform C { float c; };
layout(location = 0) out vec4 color;
void main() { color = vec4(%d * (a + b + c)); }"""

POINTS = """layout(location = 0) in vec2 place;
void main() { gl_Position = vec4(place / 4 - 1, 0, 1); gl_PointSize = 1; }"""


def test_long_runs_of_draws_keep_their_numbers_and_push_constants(gpu):
    image, points = gpu.image(), gpu.buffer(floats(*[(x + 0.5, 0.5) for x in range(SIZE)]))
    expected, chance = np.zeros(SIZE), np.random.default_rng(1)
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindPipeline(GRAPHICS, from_pixels(gpu, "POINT_LIST"))
        commands.BindVertexBuffers(0, 1, [points.handle], [0])
        commands.BindIndexBuffer(gpu.buffer(words(*range(5, 13))).handle, 0, VK.INDEX_TYPE_UINT32)
        for indexed, count in [(False, 583), (True, 40), (False, 1), (True, 2)]:
            for value, x, instances in chance.integers(0, SIZE, (count, 3)).tolist():
                commands.push(value, 0)
                if indexed:
                    commands.DrawIndexed(1, instances, x, -5, 0)
                else:
                    commands.Draw(1, instances, x, 0)
                expected[x] += value * instances
    assert gpu.read(image)[0].tolist() == expected.tolist()


def test_draws_stay_before_a_later_change_of_state(gpu):
    image = gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.paint(1, pipeline=gpu.graphics())
        for value in (2, 3):
            commands.push(value, 0)
            commands.Draw(3, 1, 0, 0)
        commands.paint(4, pipeline=gpu.graphics(blend={"colorWriteMask": 0}))
    assert (gpu.read(image) == 3).all()


def test_each_draw_sees_the_latest_of_every_kind_of_bind(gpu):
    chance, numbers = np.random.default_rng(2), gpu.buffer(np.arange(1024, dtype=np.float32) // 64)
    moving = (0, "UNIFORM_BUFFER_DYNAMIC", 1)
    layouts = gpu.set_layout(moving), gpu.set_layout(moving, (1, "UNIFORM_BUFFER", 1))
    layout, frame = gpu.layout(*layouts), gpu.set(layouts[0])
    materials = [gpu.set(layouts[1]) for _ in range(4)]
    for each in (frame, *materials):
        gpu.update(each, 0, moving[1], pBufferInfo=[(numbers.handle, 256, 4)])
    for value, each in enumerate(materials):
        gpu.update(each, 1, "UNIFORM_BUFFER", pBufferInfo=[(numbers.handle, 256 * value, 4)])
    state = {
        "pVertexInputState": {
            "pVertexBindingDescriptions": [(1, 8, 0)],
            "pVertexAttributeDescriptions": [(0, 1, VK.FORMAT_R32G32_SFLOAT, 0)],
        },
        "pInputAssemblyState": {"topology": VK.PRIMITIVE_TOPOLOGY_POINT_LIST},
        "layout": layout,
        "blend": ADD,
    }
    pipelines = [gpu.graphics(SUM % k, POINTS, dynamic="VIEWPORT SCISSOR", **state) for k in (1, 2)]
    rows = [gpu.buffer(floats(*[(x + 0.5, y + 0.5) for x in range(SIZE)])) for y in range(4)]
    indices, image, expected = gpu.buffer(words(3, 2, 1, 0)), gpu.image(), np.zeros((SIZE, SIZE))

    def bind_sets(a, b, c):
        sets, offsets = [frame, materials[c]], [256 * a, 256 * b]
        commands.BindDescriptorSets(GRAPHICS, layout, 0, 2, sets, 2, offsets)

    with gpu.commands() as commands, commands.rendering(image):
        binds = [
            lambda k, *_: commands.BindPipeline(GRAPHICS, pipelines[k % 2]),
            bind_sets,
            lambda y, x, _: commands.BindVertexBuffers(1, 1, [rows[y].handle], [8 * x]),
            lambda i, *_: commands.BindIndexBuffer(indices.handle, 4 * i, VK.INDEX_TYPE_UINT32),
            lambda down, *_: commands.SetViewport(0, 1, [(0, down, SIZE, SIZE, 0, 1)]),
            lambda left, *_: commands.SetScissor(0, 1, [((left, 0), (SIZE - left, SIZE))]),
        ]
        bound = np.zeros((len(binds), 3), int)
        for draw in range(MANY):
            for kind, bind in enumerate(binds):
                if not draw or chance.random() < 0.6:
                    bound[kind] = chance.integers(0, 4, 3)
                    bind(*bound[kind].tolist())
            commands.DrawIndexed(1, 1, 0, 0, 0)
            k, _, y, i, down, left = bound[:, 0]
            if (x := bound[2, 1] + 3 - i) >= left:
                expected[y + down, x] += (1 + k % 2) * (2 + bound[1].sum())
    assert gpu.read(image).tolist() == expected.tolist()


def test_dynamic_state_is_followed_through_repeats_and_into_the_next_buffer(gpu):
    dynamic = "CULL_MODE VIEWPORT_WITH_COUNT SCISSOR_WITH_COUNT"
    pipeline, image = gpu.graphics(dynamic=dynamic, blend=ADD), gpu.image()
    for seed in range(2):
        expected = np.zeros(SIZE)
        with gpu.commands() as commands, commands.rendering(image):
            for culls, width in (
                np.random.default_rng(seed).integers(0, (2, SIZE), (MANY, 2)).tolist()
            ):
                commands.SetCullMode(VK.CULL_MODE_FRONT_AND_BACK * culls)
                commands.SetViewportWithCount(1, [VIEWPORT])
                commands.SetScissorWithCount(1, [(AREA[0], (width, SIZE))])
                commands.paint(1, pipeline=pipeline)
                expected[:width] += not culls
        assert (gpu.read(image) == expected).all()


def test_each_dispatch_sees_all_that_the_one_before_wrote(gpu):
    source = f"""{PUSHED} layout(local_size_x = 16) in;
        layout(binding = 0) buffer B {{ uint v[2][256]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x, to = uint(value) & 1;
            v[to][i] = v[to ^ 1][255 - i] * 3 + uint(value); }}"""
    expected = np.arange(256, dtype=np.uint32)
    data, counts = gpu.buffer(np.stack([expected] * 2)), gpu.buffer(words(16, 1, 1))
    set_layout = gpu.set_layout((0, "STORAGE_BUFFER", 1))
    layout, set = gpu.layout(set_layout), gpu.set(set_layout)
    gpu.update(set, 0, "STORAGE_BUFFER", pBufferInfo=whole(data))
    with gpu.commands() as commands:
        commands.BindPipeline(COMPUTE, gpu.compute(source, layout))
        commands.BindDescriptorSets(COMPUTE, layout, 0, 1, [set], 0, [])
        for step in range(MANY):
            commands.push(step, 0)
            if step % 100 == 7:
                commands.DispatchIndirect(counts.handle, 0)
            else:
                commands.Dispatch(16, 1, 1)
            commands.barrier()
            expected = expected[::-1] * np.uint32(3) + np.uint32(step)
    assert data.data[(MANY - 1) & 1].tolist() == expected.tolist()


@only_kazanpy
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda c, b: c.BindVertexBuffers(0, 1, [b], [65]), "outside their buffer"),
        (lambda c, b: c.BindVertexBuffers(0, 1, [b], [1 << 63]), "outside their buffer"),
        (lambda c, b: c.BindVertexBuffers(32, 1, [b], [0]), "no vertex buffer 32"),
        (lambda c, b: c.BindVertexBuffers(0, 1, [12345], [0]), "no buffer's handle"),
        (lambda c, b: c.BindPipeline(GRAPHICS, 0), "no pipeline's handle"),
        (lambda c, b: c.DrawIndexed(1, 1, 0, 0, 0), "no index buffer"),
        (lambda c, b: c.DrawIndirect(b, 68, 1, 16), "outside their buffer"),
    ],
)
def test_a_mistake_in_a_command_is_explained_and_loses_the_device(capfd, mistake, message):
    gpu = Gpu()
    image, points, commands = gpu.image(), gpu.buffer(np.zeros(16, np.float32)), gpu.begin()
    with commands.rendering(image):
        commands.BindPipeline(GRAPHICS, from_pixels(gpu, "POINT_LIST"))
        for _ in range(MANY):
            commands.BindVertexBuffers(0, 1, [points.handle], [0])
        mistake(commands, points.handle)
        commands.Draw(1, 1, 0, 0)
    gpu.vk.EndCommandBuffer(commands.handle)
    gpu.submit(commands)
    with pytest.raises(Exception, match="DEVICE_LOST"):
        gpu.call("DeviceWaitIdle")
    gpu.close()
    assert message in capfd.readouterr().err


def test_a_draw_of_nothing_may_have_any_other_numbers(gpu):
    image, numbers = gpu.image(), gpu.buffer(words(1 << 31, 0, 0, 0))
    with gpu.commands() as commands, commands.rendering(image):
        commands.paint(2, pipeline=gpu.graphics())
        commands.DrawIndirect(numbers.handle, 0, 1, 16)
        commands.DrawIndirect(numbers.handle, 400, 0, 16)
    assert (gpu.read(image) == 2).all()


@only_kazanpy
def test_a_queue_that_waits_keeps_no_freed_memory(gpu):
    timeline = struct("VkSemaphoreTypeCreateInfo", semaphoreType=VK.SEMAPHORE_TYPE_TIMELINE)
    semaphore = gpu.create("Semaphore", pNext=timeline)
    values = struct("VkTimelineSemaphoreSubmitInfo", pWaitSemaphoreValues=[1])
    gpu.submit(pNext=values, pWaitSemaphores=[semaphore], pWaitDstStageMask=[ALL_COMMANDS])
    with gpu.scope():
        mapped = gpu.map(gpu.allocate(1 << 20), 1 << 20)
        mapped[:] = 1
    is_kept = mapped[:: mmap.PAGESIZE].any()  # Pages that have gone back read as zeros.
    gpu.call("SignalSemaphore", {"semaphore": semaphore, "value": 1})
    assert not is_kept
