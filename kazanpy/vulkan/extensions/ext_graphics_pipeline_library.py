"""Pipelines in parts; see `objects.pipelines`."""

FEATURES = ["graphicsPipelineLibrary"]
PROPERTIES = {
    "graphicsPipelineLibraryFastLinking": True,
    "graphicsPipelineLibraryIndependentInterpolationDecoration": True,
}
