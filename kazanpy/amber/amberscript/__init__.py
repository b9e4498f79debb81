"""The AmberScript parser."""

from kazanpy.amber.amberscript.declarations import parse

__all__ = ["parse"]
