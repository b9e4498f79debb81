"""Shared libraries whose exports are Python functions, made with no C compiler or linker.

`shim` is the library's code, `elf` links it, and `gates` is Python's side of it once it is loaded.
"""
