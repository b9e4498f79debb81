"""Try the driver for long: many threads at once, and then kills at random moments."""

import argparse
import copy
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

from benchmarks.processes import driver_processes, have_ended, resident_bytes
from benchmarks.report import print_table
from benchmarks.vulkan import find_driver
from benchmarks.vulkan.binding import VK, struct
from benchmarks.vulkan.device import Device
from benchmarks.vulkan.drivers import KAZANPY_DRIVER
from benchmarks.vulkan.instance import Instance
from kazanpy.compilers import compile_glsl
from kazanpy.errors import KazanError

THREADS, SHADERS, SAMPLES = 8, 64, 10
PATIENCE = 60
"""Seconds after which a wait counts as a hang."""
SHADER = """#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint factor = 1;
layout(buffer_reference) buffer Words { uint values[]; };
layout(push_constant) uniform Pushed { Words words; };
void main() { words.values[gl_GlobalInvocationID.x] = factor * gl_GlobalInvocationID.x; }"""


def _turn(own: Device, code: bytes, factor: int, queue: int, lock: threading.Lock) -> None:
    """Makes a pipeline and a buffer, dispatches, waits, checks, and destroys it all."""
    vk, size, compute = own.vk, 4096, VK.SHADER_STAGE_COMPUTE_BIT
    with own.scope():
        usage = VK.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
        flags = struct("VkMemoryAllocateFlagsInfo", flags=VK.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        buffer, mapped = own.mapped_buffer(4 * size, usage, flags)
        address = vk.GetBufferDeviceAddress(own.handle, {"buffer": buffer})
        layout = own.create("PipelineLayout", pPushConstantRanges=[(compute, 0, 8)])
        constants = {
            "pMapEntries": [(0, 0, 4)],
            "dataSize": 4,
            "pData": np.uint32(factor).tobytes(),
        }
        stage = {"stage": compute, "pName": "main", "pSpecializationInfo": constants}
        stage["module"] = own.create("ShaderModule", codeSize=len(code), pCode=code)
        info, fence = {"stage": stage, "layout": layout}, own.create("Fence")
        pipeline = vk.output("CreateComputePipelines", own.handle, 0, 1, [info], None)
        with own.recording() as commands:
            vk.CmdBindPipeline(commands, 1, own.own("Pipeline", pipeline))
            vk.CmdPushConstants(commands, layout, compute, 0, 8, np.uint64(address).tobytes())
            vk.CmdDispatch(commands, size // 64, 1, 1)
        with lock:
            vk.QueueSubmit(queue, 1, [{"pCommandBuffers": [commands]}], fence)
        if vk.WaitForFences(own.handle, 1, [fence], 1, PATIENCE * 10**9) != VK.SUCCESS:
            raise KazanError("a fence was not signalled.")
        if (mapped.view(np.uint32) != factor * np.arange(size)).any():
            raise KazanError("a dispatch gave wrong numbers.")


def work(seconds: float) -> None:
    """In this process. Prints the memory of both, as time goes by."""
    device = Device(Instance(find_driver(KAZANPY_DRIVER).manifest))
    code, end, turns = compile_glsl(SHADER, "comp"), time.monotonic() + seconds, [0] * THREADS
    locks = [threading.Lock() for _ in device.queues]

    def keep_working(number: int) -> None:
        own, queue = copy.copy(device), number % len(locks)  # Its scopes and pools are its own.
        while time.monotonic() < end:
            _turn(own, code, random.randrange(SHADERS), device.queues[queue], locks[queue])
            turns[number] += 1

    processes, rows = (os.getpid(), driver_processes(os.getpid())[1]), []
    print("started", flush=True)
    with ThreadPoolExecutor(THREADS) as pool:
        workers = [pool.submit(keep_working, number) for number in range(THREADS)]
        for sample in range(1, SAMPLES + 1):
            if wait(workers, seconds / SAMPLES).not_done or sample == SAMPLES:
                megabytes = [f"{resident_bytes(each) / 1e6:.1f}" for each in processes]
                rows.append([f"{sample * seconds / SAMPLES:.0f}", f"{sum(turns):,}", *megabytes])
    for each in workers:
        each.result()
    print_table("Resident MB:", ["seconds", "turns", "program", "server"], rows)


def _kill_one(chance: random.Random) -> str | None:
    """Gives what went wrong."""
    command = [sys.executable, "-m", "benchmarks", "endurance", "--kills", "0"]
    pipe, root = subprocess.PIPE, Path(__file__).parents[1]
    with subprocess.Popen(command, cwd=root, stdout=pipe, stderr=pipe, text=True) as program:
        assert program.stdout
        program.stdout.readline()
        keeper, server = driver_processes(program.pid)
        time.sleep(chance.random() ** 2)
        os.kill(victim := chance.choice((program.pid, server)), signal.SIGKILL)
        try:
            errors = program.communicate(timeout=PATIENCE)[1]
        except subprocess.TimeoutExpired:
            program.kill()
            return "the program hung"
    if victim == server and not (errors.count("kazanpy: ") == 1 and "DEVICE_LOST" in errors):
        return f"the program exited with {program.returncode}, and said: {errors}"
    return None if have_ended(keeper, server) else "a process stayed behind"


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks endurance", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="default: %(default)s")
    parser.add_argument("--kills", type=int, default=200, help="default: %(default)s")
    options, chance = parser.parse_args(arguments), random.Random(0)
    work(options.seconds)
    faults = [fault for _ in range(options.kills) if (fault := _kill_one(chance))]
    print(f"\n{options.kills} kills, {len(faults)} faults", *faults, sep="\n")
    return int(bool(faults))
