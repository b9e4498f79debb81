"""The Vulkan driver: a thin layer that turns Vulkan's calls into `device` objects and commands.

A command that makes an object is a Python function (`abi.entry`). One that programs call in every
frame is native code (`abi.native`), and most of those come from the device's tables (`recording`).
`driver` hands them to the loader. The package is internal.
"""
