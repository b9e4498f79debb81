"""The builder. Each module's class extends that of the one before: writer, types, values, flow."""

from kazanpy.spirv.builder.flow import SpirvBuilder

__all__ = ["SpirvBuilder"]
