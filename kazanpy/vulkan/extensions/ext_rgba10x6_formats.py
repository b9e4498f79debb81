"""R10X6G10X6B10X6A10X6_UNORM_4PACK16 is a plain format too."""

FEATURES = ["formatRgba10x6WithoutYCbCrSampler"]
