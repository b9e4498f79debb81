"""A pass may read its own attachments, and send a shader's outputs to others than their own.

An input attachment is read through its descriptor, after a barrier has stored what was drawn. So
its index tells the renderer nothing.
"""

from kazanpy.device.stream.state import DEFAULTS, STATE
from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.language.control import when
from kazanpy.jit.language.memory import table
from kazanpy.jit.language.ops import minimum_unsigned
from kazanpy.jit.language.records import offset_of
from kazanpy.raster.state.records import MAX_ATTACHMENTS
from kazanpy.vulkan.abi.native import Call, Data, native, natives
from kazanpy.vulkan.objects.command_buffers import do_nothing
from kazanpy.vulkan.recording.recorders import set_state

FEATURES = ["dynamicRenderingLocalRead"]
PROPERTIES = {
    f"dynamicRenderingLocalRead{kind}Attachments": True for kind in ("DepthStencil", "Multisampled")
}

natives("vkCmdSetRenderingInputAttachmentIndices")(do_nothing)


@native
def cmd_set_rendering_attachment_locations(call: Call, info: Data) -> None:
    usual, given = DEFAULTS["color_locations"].tobytes(), info.color_attachment_locations
    at = set_state(call, offset_of(STATE, "color_locations"), len(usual))
    at.copy_from(table(usual), len(usual))
    with when(~given.is_null):
        count = minimum_unsigned(info.color_attachment_count, MAX_ATTACHMENTS)
        at.copy_from(given.pointer, count * I32.size)
