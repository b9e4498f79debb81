"""The Vulkan driver: a thin layer that turns Vulkan's calls into `device` objects and commands.

`registry` and `structs` give Vulkan's declarations, and `entry` turns a Python function into an
entry point, so the other modules never see a raw pointer. The package is internal.
"""
