"""A border stands in for a texel before the view's swizzle, so the sampler need not know that."""

FEATURES = ["borderColorSwizzle", "borderColorSwizzleFromImage"]
