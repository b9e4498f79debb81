"""Names and markers for tools. Those are layers, which have seen them before the driver does."""

from kazanpy.vulkan.abi.native import Call, natives
from kazanpy.vulkan.registry import EXTENSIONS


@natives(*EXTENSIONS["VK_EXT_debug_marker"]["commands"])
def mark(call: Call, *marker: object) -> None:
    """The driver has no use for them."""
