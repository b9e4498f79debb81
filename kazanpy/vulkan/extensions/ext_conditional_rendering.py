"""A word in a buffer turns draws and dispatches off. A secondary buffer runs inside its primary."""

FEATURES = ["conditionalRendering", "inheritedConditionalRendering"]
