"""Khronos's validator, from the slangpy wheel. It has Vulkan's rules, and prints its complaints."""

import ctypes

import pytest

from kazanpy import disassemble
from kazanpy.compilers.slang_wheel import glslang_library


def is_valid(data):
    library = glslang_library()
    if library is None:
        pytest.skip("spirv-val comes with the `compilers` extra")
    library.glslang_validateSPIRV.restype = ctypes.c_bool
    return library.glslang_validateSPIRV(data, len(data) // 4)


def validated(data):
    assert is_valid(data), disassemble(data, names=True)
    return data
