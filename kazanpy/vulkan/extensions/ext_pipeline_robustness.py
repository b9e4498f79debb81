"""Whatever a pipeline asks for, it gets the strictest checks, which are the only ones."""

from kazanpy.vulkan.registry import vk

_BUFFERS = vk.PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_2
FEATURES = ["pipelineRobustness"]
PROPERTIES = {
    "defaultRobustnessStorageBuffers": _BUFFERS,
    "defaultRobustnessUniformBuffers": _BUFFERS,
    "defaultRobustnessVertexInputs": _BUFFERS,
    "defaultRobustnessImages": vk.PIPELINE_ROBUSTNESS_IMAGE_BEHAVIOR_ROBUST_IMAGE_ACCESS_2,
}
