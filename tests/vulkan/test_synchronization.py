"""Command buffers, submission, fences, events, semaphores and queries."""

import ctypes
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import (
    ADD,
    ALL_COMMANDS,
    AREA,
    COLOR,
    FLOAT,
    LOAD,
    PATIENCE,
    SIZE,
    clear_color,
    filled,
    only_kazanpy,
    words,
)

MOMENT = 20 * 10**6
TRANSFER = VK.PIPELINE_STAGE_TRANSFER_BIT
WIDE, WAIT = VK.QUERY_RESULT_64_BIT, VK.QUERY_RESULT_WAIT_BIT
AVAILABILITY = VK.QUERY_RESULT_WITH_AVAILABILITY_BIT


def timeline(gpu, value=0):
    type = struct("VkSemaphoreTypeCreateInfo", semaphoreType=1, initialValue=value)
    return gpu.create("Semaphore", pNext=type)


def copying(gpu, buffer, source, target):
    """Copies one word of a buffer to another place in it."""
    with gpu.recorded() as commands:
        commands.CopyBuffer(buffer.handle, buffer.handle, 1, [(4 * source, 4 * target, 4)])
        commands.barrier()
    return commands


@pytest.fixture(params=["vkQueueSubmit", "vkQueueSubmit2"])
def submit(request, gpu):
    """Waits and signals map semaphores to values."""

    def first(commands, waits, signals, queue=0, fence=0):
        values = struct(
            "VkTimelineSemaphoreSubmitInfo",
            pWaitSemaphoreValues=[*waits.values()],
            pSignalSemaphoreValues=[*signals.values()],
        )
        info = {"pWaitSemaphores": [*waits], "pWaitDstStageMask": [ALL_COMMANDS] * len(waits)}
        gpu.submit(
            commands, queue=queue, fence=fence, pNext=values, pSignalSemaphores=[*signals], **info
        )

    def second(commands, waits, signals, queue=0, fence=0):
        info = {"pCommandBufferInfos": [{"commandBuffer": commands.handle}]}
        for kind, given in [("Wait", waits), ("Signal", signals)]:
            info[f"p{kind}SemaphoreInfos"] = [
                {"semaphore": each, "value": value, "stageMask": ALL_COMMANDS}
                for each, value in given.items()
            ]
        gpu.vk.QueueSubmit2(gpu.queues[queue], 1, [info], fence)

    return first if request.param == "vkQueueSubmit" else second


def test_fences_are_waited_for_singly_or_together(gpu):
    idle, done = gpu.create("Fence"), gpu.create("Fence", flags=VK.FENCE_CREATE_SIGNALED_BIT)
    assert [gpu.call("GetFenceStatus", each) for each in (idle, done)] == [VK.NOT_READY, VK.SUCCESS]
    assert gpu.wait(idle, done, all=False) == VK.SUCCESS
    assert [gpu.wait(idle, done, timeout=each) for each in (0, MOMENT)] == [VK.TIMEOUT] * 2
    gpu.vk.QueueSubmit(gpu.queues[0], 0, None, idle)
    assert gpu.wait(idle, done, timeout=2**64 - 1) == VK.SUCCESS
    gpu.call("ResetFences", 2, [idle, done])
    assert gpu.wait(idle, done, all=False, timeout=0) == VK.TIMEOUT


def test_a_submission_waits_for_the_host_to_reach_its_value(gpu, submit):
    semaphore, other, fence, data = (
        timeline(gpu, 3),
        timeline(gpu),
        gpu.create("Fence"),
        gpu.buffer(words(0, 0)),
    )
    submit(copying(gpu, data, 0, 1), {semaphore: 2**30}, {semaphore: 2**30 + 5}, fence=fence)
    gpu.call("SignalSemaphore", {"semaphore": semaphore, "value": 4})
    assert gpu.wait(fence, timeout=MOMENT) == VK.TIMEOUT
    data.data[0] = 7
    gpu.call("SignalSemaphore", {"semaphore": semaphore, "value": 2**30 + 1})
    goals = {"pSemaphores": [other, semaphore], "pValues": [1, 2**30 + 2]}
    assert (
        gpu.call("WaitSemaphores", goals | {"flags": VK.SEMAPHORE_WAIT_ANY_BIT}, PATIENCE)
        == VK.SUCCESS
    )
    assert gpu.call("WaitSemaphores", goals, 0) == VK.TIMEOUT
    assert (gpu.get("GetSemaphoreCounterValue", semaphore), data.data[1]) == (2**30 + 5, 7)


def test_queues_wait_for_signals_that_are_submitted_later(gpu, submit):
    if len(gpu.queues) < 3:
        pytest.skip("the driver has too few queues")
    semaphore, data = timeline(gpu), gpu.buffer(words(7, 0, 0, 0))
    for step in (2, 1, 0):
        submit(copying(gpu, data, step, step + 1), {semaphore: step}, {semaphore: step + 1}, step)
    gpu.call("DeviceWaitIdle")
    assert data.data.tolist() == [7] * 4


def test_a_wait_unsignals_a_binary_semaphore_for_its_next_use(gpu, submit):
    binary, fence, last = gpu.create("Semaphore"), gpu.create("Fence"), len(gpu.queues) - 1
    for number in (1, 2):
        data = gpu.buffer(words(number, 0, 0))
        slow = gpu.buffer(np.zeros(1 << 22, np.uint32))
        with gpu.recorded() as commands:
            commands.FillBuffer(slow.handle, 0, VK.WHOLE_SIZE, 1)
            commands.CopyBuffer(data.handle, data.handle, 1, [(0, 4, 4)])
        after = copying(gpu, data, 1, 2)
        submit(commands, {}, {binary: 0})
        submit(after, {binary: 99}, {}, last, fence)
        assert gpu.wait(fence) == VK.SUCCESS
        assert data.data.tolist() == [number] * 3
        gpu.call("ResetFences", 1, [fence])


@pytest.mark.parametrize("form", ["", "2"])
def test_events_are_set_reset_and_waited_for(gpu, form):
    raised, lowered, data = gpu.create("Event"), gpu.create("Event"), gpu.buffer(words(0, 0))
    gpu.call("SetEvent", lowered)
    assert [gpu.call("GetEventStatus", each) for each in (raised, lowered)] == [
        VK.EVENT_RESET,
        VK.EVENT_SET,
    ]
    access = {
        "srcAccessMask": VK.ACCESS_TRANSFER_WRITE_BIT,
        "dstAccessMask": VK.ACCESS_TRANSFER_READ_BIT,
    }
    dependency = {
        "pMemoryBarriers": [access | {"srcStageMask": TRANSFER, "dstStageMask": TRANSFER}]
    }
    with gpu.commands() as commands:
        commands.FillBuffer(data.handle, 0, 4, 7)
        getattr(commands, f"SetEvent{form}")(raised, dependency if form else TRANSFER)
        getattr(commands, f"ResetEvent{form}")(lowered, TRANSFER)
        if form:
            commands.WaitEvents2(1, [raised], [dependency])
            commands.PipelineBarrier2(dependency)
        else:
            commands.WaitEvents(1, [raised], TRANSFER, TRANSFER, 1, [access], 0, None, 0, None)
        commands.CopyBuffer(data.handle, data.handle, 1, [(0, 4, 4)])
    assert [gpu.call("GetEventStatus", each) for each in (raised, lowered)] == [
        VK.EVENT_SET,
        VK.EVENT_RESET,
    ]
    assert data.data.tolist() == [7, 7]
    gpu.call("ResetEvent", raised)
    assert gpu.call("GetEventStatus", raised) == VK.EVENT_RESET


def test_a_command_buffer_runs_again_until_it_is_reset(gpu):
    image, adding = gpu.write(gpu.image(), filled(0).astype(np.float32)), gpu.graphics(blend=ADD)
    pool = gpu.create("CommandPool", flags=VK.COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT)
    commands = gpu.begin(pool=pool)
    handle = commands.handle
    resets = {
        1: lambda: gpu.vk.ResetCommandBuffer(handle, 0),
        10: lambda: gpu.call("ResetCommandPool", pool, 0),
        100: lambda: gpu.call("TrimCommandPool", pool, 0),  # beginning resets too
    }
    for value, reset in resets.items():
        reset()
        gpu.vk.BeginCommandBuffer(handle, {"flags": VK.COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT})
        with commands.rendering(image, load=LOAD):
            commands.paint(value, pipeline=adding)
        commands.barrier()
        gpu.vk.EndCommandBuffer(handle)
        gpu.submit(commands, commands)
        gpu.run(handle)
    gpu.call("FreeCommandBuffers", pool, 2, [handle, 0])
    assert_array_equal(gpu.read(image), filled(333))


def test_a_secondary_buffer_holds_transfers_and_whole_passes(gpu):
    image, data = gpu.image(), gpu.buffer(words(0, 0))
    with gpu.recorded(inherit={}) as secondary:
        secondary.CopyBuffer(data.handle, data.handle, 1, [(0, 4, 4)])
        with secondary.rendering(image):
            secondary.paint(4, pipeline=gpu.graphics())
    with gpu.commands() as commands:
        commands.FillBuffer(data.handle, 0, 4, 7)
        commands.barrier()
        commands.ExecuteCommands(1, [secondary.handle])
    assert data.data.tolist() == [7, 7]
    assert_array_equal(gpu.read(image), filled(4))


def query_pool(gpu, type, count):
    pool = gpu.create("QueryPool", queryType=getattr(VK, f"QUERY_TYPE_{type}"), queryCount=count)
    gpu.call("ResetQueryPool", pool, 0, count)
    return pool


def results(gpu, pool, shape, flags):
    """The status, and rows that hold 99 wherever nothing was written."""
    out = np.full(shape, 99, np.uint64 if flags & WIDE else np.uint32)
    data = (ctypes.c_char * out.nbytes).from_buffer(out)
    status = gpu.call(
        "GetQueryPoolResults", pool, 0, len(out), out.nbytes, data, out.strides[0], flags
    )
    return status, out.tolist()


def test_occlusion_queries_count_the_samples_of_their_own_draws(gpu):
    image, pool = gpu.image(), query_pool(gpu, "OCCLUSION", 3)
    copied = gpu.buffer(np.full((2, 3), 99, np.uint32))
    with gpu.commands() as commands:
        commands.ResetQueryPool(pool, 0, 3)
        with commands.rendering(image):
            commands.SetScissor(0, 1, [((0, 0), (3, 2))])
            commands.paint(1, pipeline=gpu.graphics(dynamic="SCISSOR"))
            for query, draws in [(0, 2), (1, 0)]:
                commands.BeginQuery(pool, query, VK.QUERY_CONTROL_PRECISE_BIT)
                for _ in range(draws):
                    commands.paint(1)
                commands.EndQuery(pool, query)
            commands.paint(1)
        commands.CopyQueryPoolResults(pool, 0, 2, copied.handle, 0, 12, WAIT | AVAILABILITY)
    gpu.run(commands.handle)
    assert copied.data.tolist() == [[12, 1, 99], [0, 1, 99]]
    assert results(gpu, pool, (2, 2), WIDE | WAIT) == (VK.SUCCESS, [[12, 99], [0, 99]])
    assert results(gpu, pool, (3, 2), AVAILABILITY) == (VK.NOT_READY, [[12, 1], [0, 1], [99, 0]])
    gpu.call("ResetQueryPool", pool, 0, 1)
    assert results(gpu, pool, (2, 1), 0) == (VK.NOT_READY, [[99], [0]])


def test_a_multiview_query_takes_a_slot_for_each_view(gpu):
    image, pool = gpu.image(layers=3), query_pool(gpu, "OCCLUSION", 2)
    with gpu.commands() as commands, commands.rendering(image, viewMask=0b101):
        commands.BeginQuery(pool, 0, VK.QUERY_CONTROL_PRECISE_BIT)
        commands.paint(1, pipeline=gpu.graphics(view_mask=0b101))
        commands.EndQuery(pool, 0)
    status, counts = results(gpu, pool, (2, 1), 0)
    assert (status, np.sum(counts)) == (VK.SUCCESS, 2 * SIZE * SIZE)


def test_a_secondary_buffer_inside_rendering_has_queries_of_its_own(gpu):
    image, pool = gpu.image(), query_pool(gpu, "OCCLUSION", 1)
    formats = struct(
        "VkCommandBufferInheritanceRenderingInfo",
        pColorAttachmentFormats=[FLOAT],
        rasterizationSamples=1,
    )
    with gpu.recorded(
        VK.COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT, inherit={"pNext": formats}
    ) as secondary:
        secondary.BeginQuery(pool, 0, VK.QUERY_CONTROL_PRECISE_BIT)
        secondary.paint(1, pipeline=gpu.graphics())
        secondary.EndQuery(pool, 0)
        secondary.ClearAttachments(
            1, [{"aspectMask": COLOR, "clearValue": clear_color(2)}], 1, [(AREA, 0, 1)]
        )
    with (
        gpu.commands() as commands,
        commands.rendering(image, flags=VK.RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT),
    ):
        commands.ExecuteCommands(1, [secondary.handle])
    assert results(gpu, pool, (1, 1), 0) == (VK.SUCCESS, [[SIZE * SIZE]])
    assert_array_equal(gpu.read(image), filled(2))


def test_timestamps_follow_the_order_of_commands(gpu):
    image, pool = gpu.image(), query_pool(gpu, "TIMESTAMP", 3)
    with gpu.commands() as commands:
        commands.WriteTimestamp(ALL_COMMANDS, pool, 0)
        with commands.rendering(image):
            commands.paint(1, pipeline=gpu.graphics())
            commands.WriteTimestamp2(ALL_COMMANDS, pool, 1)
        commands.WriteTimestamp(ALL_COMMANDS, pool, 2)
    status, stamps = results(gpu, pool, (3, 1), WIDE)
    assert status == VK.SUCCESS
    assert [0] < stamps[0] < stamps[1] <= stamps[2]


@only_kazanpy
@pytest.mark.parametrize("inside", [False, True])
def test_secondary_buffers_inherit_a_query_and_keep_their_sample_count(gpu, inside):
    pool, precise = query_pool(gpu, "OCCLUSION", 1), VK.QUERY_CONTROL_PRECISE_BIT
    bare = {"pNext": struct("VkPipelineRenderingCreateInfo"), "pColorBlendState": None}
    pipeline = gpu.graphics("void main() {}", samples=4, **bare)
    inherit = {"occlusionQueryEnable": 1, "queryFlags": precise}
    inherit["pNext"] = struct("VkCommandBufferInheritanceRenderingInfo", rasterizationSamples=4)
    usage = VK.COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT * inside
    with (
        gpu.recorded(usage, inherit=inherit) as secondary,
        nullcontext() if inside else secondary.rendering(),
    ):
        secondary.paint(0, pipeline=pipeline)
    with gpu.commands() as commands:
        commands.BeginQuery(pool, 0, precise)
        contents = VK.RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT
        with commands.rendering(flags=contents) if inside else nullcontext():
            commands.ExecuteCommands(1, [secondary.handle])
        commands.EndQuery(pool, 0)
    assert results(gpu, pool, (1, 1), 0) == (VK.SUCCESS, [[4 * SIZE * SIZE]])
