"""Small additions. Most are where their subject is: with images, pipelines or index buffers."""

from kazanpy.vulkan.abi.entry import commands
from kazanpy.vulkan.objects.render_passes import get_render_area_granularity

FEATURES = ["maintenance5"]
PROPERTIES = {
    "depthStencilSwizzleOneSupport": True,
    "earlyFragmentMultisampleCoverageAfterSampleCounting": True,
    "earlyFragmentSampleMaskTestBeforeSampleCounting": True,
    "polygonModePointSize": True,
}

commands("vkGetRenderingAreaGranularity")(get_render_area_granularity)
