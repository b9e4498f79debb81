"""Secondary command buffers may execute others."""

from kazanpy.device.executor.walking import MOST_NESTED

FEATURES = [f"nestedCommandBuffer{end}" for end in ("", "Rendering", "SimultaneousUse")]
PROPERTIES = {"maxCommandBufferNestingLevel": MOST_NESTED - 2}
