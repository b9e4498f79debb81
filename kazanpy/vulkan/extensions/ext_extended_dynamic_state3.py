"""The rest of the table of state, as dynamic state."""

_STATES = """
    TessellationDomainOrigin DepthClampEnable PolygonMode RasterizationSamples SampleMask
    AlphaToCoverageEnable AlphaToOneEnable LogicOpEnable ColorBlendEnable ColorBlendEquation
    ColorWriteMask RasterizationStream DepthClipEnable SampleLocationsEnable ColorBlendAdvanced
    ProvokingVertexMode LineRasterizationMode LineStippleEnable DepthClipNegativeOneToOne
"""
FEATURES = [f"extendedDynamicState3{state}" for state in _STATES.split()]
PROPERTIES = {"dynamicPrimitiveTopologyUnrestricted": True}
