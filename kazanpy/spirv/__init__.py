"""SPIR-V without LLVM: words become a Module, an entry point a Stage, and stages are linked.

This package is internal. Import from its modules, so that each user pays only for what it needs.
"""
