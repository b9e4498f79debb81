"""Small additions. Depth and stencil lie apart, and the driver is layered on no other."""

from kazanpy.spirv.limits import MAX_DESCRIPTORS

FEATURES = ["maintenance7"]
PROPERTIES = {
    "separateDepthStencilAttachmentAccess": True,
    **{
        f"maxDescriptorSet{when}Total{kind}BuffersDynamic": MAX_DESCRIPTORS
        for when in ("", "UpdateAfterBind")
        for kind in ("", "Uniform", "Storage")
    },
}
