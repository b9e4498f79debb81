"""A queue's priority among those of all programs. Vulkan promises no more time to a higher one, and
all are alike here: the system schedules a queue's threads as it does the program's."""

from kazanpy.vulkan.registry import vk

FEATURES = ["globalPriorityQuery"]

PRIORITIES = [
    getattr(vk, f"QUEUE_GLOBAL_PRIORITY_{each}") for each in ("LOW", "MEDIUM", "HIGH", "REALTIME")
]
