"""The Vulkan driver: a thin layer that turns Vulkan's calls into `device` objects and commands.

It is two processes, which `link` joins. The *client* is a native library in the program
(`library`), and has the commands that programs call in every frame (`abi.native`). Most of those
come from the device's tables (`recording`). A command that makes an object is a Python function
(`abi.entry`), which runs in the *server*, as do the queues. `loading` gets the loader to open the
client. The package is internal.
"""
