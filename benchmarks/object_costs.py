"""Prints the seconds that creating and destroying each common object takes inside Vulkan's calls.

The kazanpy and the benchmarks on PYTHONPATH may be of an older commit, so this uses only what every
commit has.

Usage: python -P object_costs.py MANIFEST
"""

import json
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.vulkan.binding import VK
from benchmarks.vulkan.device import Device
from benchmarks.vulkan.instance import Instance
from kazanpy.compilers import compile_glsl

REPEATS = 300
SHADER = "#version 450\nlayout(binding = 0) buffer B { float x; }; void main() { x *= 2; }"


def _cycles(device: Device) -> dict[str, Callable[[], object]]:
    """What creates and destroys one of each."""
    vk, format = device.vk, VK.FORMAT_R8G8B8A8_UNORM

    def cycle(kind: str, *, create: str = "Create", destroy: str = "Destroy", **info: Any) -> Any:
        def run() -> None:
            made = vk.output(create + kind, device.handle, info, None)
            getattr(vk, destroy + kind)(device.handle, made, None)

        return run

    def command_buffer() -> None:
        info = {"commandPool": pool, "commandBufferCount": 1}
        made = vk.output("AllocateCommandBuffers", device.handle, info)
        vk.FreeCommandBuffers(device.handle, pool, 1, [made])

    shape: dict[str, Any] = {"imageType": 1, "extent": (64, 64, 1), "format": format, "samples": 1}
    shape |= {"mipLevels": 1, "arrayLayers": 1, "usage": VK.IMAGE_USAGE_SAMPLED_BIT}
    image, pool = device.create("Image", **shape), device.command_pool()
    device.bind_memory("Image", image)
    view = {"image": image, "viewType": 1, "format": format, "subresourceRange": (1, 0, 1, 0, 1)}
    binding = {"descriptorType": VK.DESCRIPTOR_TYPE_STORAGE_BUFFER, "descriptorCount": 1}
    sets = device.create("DescriptorSetLayout", pBindings=[binding])
    code = compile_glsl(SHADER, "comp")
    target = {"format": format, "samples": 1, "finalLayout": VK.IMAGE_LAYOUT_GENERAL}
    subpass = {"pColorAttachments": [(0, VK.IMAGE_LAYOUT_GENERAL)]}
    return {
        "memory": cycle("Memory", create="Allocate", destroy="Free", allocationSize=1 << 16),
        "buffer": cycle("Buffer", size=256, usage=VK.BUFFER_USAGE_STORAGE_BUFFER_BIT),
        "image": cycle("Image", **shape),
        "image view": cycle("ImageView", **view),
        "sampler": cycle("Sampler"),
        "fence": cycle("Fence"),
        "semaphore": cycle("Semaphore"),
        "query pool": cycle("QueryPool", queryType=VK.QUERY_TYPE_TIMESTAMP, queryCount=2),
        "command pool": cycle("CommandPool"),
        "command buffer": command_buffer,
        "descriptor set layout": cycle("DescriptorSetLayout", pBindings=[binding]),
        "descriptor pool": cycle("DescriptorPool", maxSets=16, pPoolSizes=[(7, 16)]),
        "pipeline layout": cycle("PipelineLayout", pSetLayouts=[sets]),
        "render pass": cycle("RenderPass", pAttachments=[target], pSubpasses=[subpass]),
        "shader module": cycle("ShaderModule", codeSize=len(code), pCode=code),
    }


def measure(manifest: Path) -> dict[str, float]:
    def seconds(cycle: Callable[[], object]) -> float:
        before = device.vk.seconds
        cycle()
        return device.vk.seconds - before

    with closing(Instance(manifest)) as instance, closing(Device(instance)) as device:
        cycles = _cycles(device).items()
        return {name: median(seconds(cycle) for _ in range(REPEATS)) for name, cycle in cycles}


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]))))
