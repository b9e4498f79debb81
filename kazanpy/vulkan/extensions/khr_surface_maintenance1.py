"""What a surface can do in one present mode. It is the same in each."""

from kazanpy.vulkan.abi.structs import Struct, write_array
from kazanpy.vulkan.wsi.surfaces import PRESENT_MODES


def fill_compatible_modes(mode: int, out: Struct) -> None:
    """A swapchain can change to any. The one in question comes first, to be sure to fit."""
    modes = sorted(PRESENT_MODES, key=lambda each: each != mode)
    if out.raw.pPresentModes:
        modes = modes[: out.present_mode_count]
        write_array("int32_t", out.raw.pPresentModes, modes)
    out.fill({"present_mode_count": len(modes)})


def fill_scaling(capabilities: Struct, out: Struct) -> None:
    """There is none."""
    for each in ("scaling", "gravity_x", "gravity_y"):
        out.fill({f"supported_present_{each}": 0})
    out.raw.minScaledImageExtent = capabilities.raw.minImageExtent
    out.raw.maxScaledImageExtent = capabilities.raw.maxImageExtent
