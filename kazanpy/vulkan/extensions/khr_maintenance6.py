"""Small additions, chiefly forms of the binding commands that take a struct."""

FEATURES = ["maintenance6"]
PROPERTIES = {
    "blockTexelViewCompatibleMultipleLayers": True,
    "maxCombinedImageSamplerDescriptorCount": 1,
}
