"""Small additions: vertex inputs with no attribute, and devices with no queue."""

from kazanpy.vulkan.registry import vk

FEATURES = ["maintenance9"]
PROPERTIES = {
    "defaultVertexAttributeValue": vk.DEFAULT_VERTEX_ATTRIBUTE_VALUE_ZERO_ZERO_ZERO_ZERO_KHR
}
