"""A feedback loop needs nothing of a pipeline, so the state is ignored."""

from kazanpy.vulkan.abi.native import natives
from kazanpy.vulkan.objects.command_buffers import do_nothing

FEATURES = ["attachmentFeedbackLoopDynamicState"]

natives("vkCmdSetAttachmentFeedbackLoopEnableEXT")(do_nothing)
