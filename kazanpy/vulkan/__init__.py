"""The Vulkan driver: a thin layer that turns Vulkan's calls into `device` objects and commands.

`registry` and `structs` give Vulkan's declarations, and `entry` turns a Python function into an
entry point, so few other modules see a raw pointer. Binds, draws and dispatches go by way of
`command_log` and `decoding`. The package is internal.
"""
