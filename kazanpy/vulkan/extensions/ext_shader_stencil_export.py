"""A fragment shader may give the stencil reference. The tests then wait for it."""
