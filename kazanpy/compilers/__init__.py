"""Shader source to SPIR-V, through other people's compilers. Internal."""

from kazanpy.compilers.glsl import GLSL_STAGES, compile_glsl

__all__ = ["GLSL_STAGES", "compile_glsl"]
