"""From an event's words to numpy values, and from those to text."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from kazanpy.spirv.types import (
    ArrayType,
    BoolType,
    FloatType,
    IntType,
    MatrixType,
    StructType,
    Type,
    VectorType,
)


def decode(type: Type, words: Iterator[int]) -> Any:
    """A numpy scalar or array, a dict for a struct, or a list for an array of structs. Matrices are
    indexed [row, column]. What the words do not reach is None, or is left out of an array."""
    if isinstance(type, StructType):
        return {type.member_name(i): decode(m.type, words) for i, m in enumerate(type.members)}
    if not isinstance(type, VectorType | MatrixType | ArrayType):
        return _scalar(type, words)
    parts = [decode(type.element, words) for _ in range(type.count or 0)]
    parts = [part for part in parts if part is not None]
    if not parts or any(not hasattr(p, "shape") or p.shape != parts[0].shape for p in parts):
        return parts or None
    return np.array(parts).T if isinstance(type, MatrixType) else np.array(parts)


def _scalar(type: Type, words: Iterator[int]) -> Any:
    width = type.width if isinstance(type, IntType | FloatType) else 64  # or else an address
    count = 2 if width == 64 and not isinstance(type, BoolType) else 1
    stored = np.array([word for _, word in zip(range(count), words, strict=False)], np.int32)
    if len(stored) < count:
        return None
    if isinstance(type, BoolType):
        return np.bool_(stored[0])
    if isinstance(type, FloatType):
        return stored.view(f"f{4 * count}")[0]
    return stored.view(f"{'i' if isinstance(type, IntType) and type.signed else 'u'}{width // 8}")[
        0
    ]


def show(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {show(part)}" for name, part in value.items()) + "}"
    if isinstance(value, list | tuple | np.ndarray):
        return "(" + ", ".join(map(show, value)) + ")"
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "NaN" if np.isnan(value) else f"{value:.6g}"
    return "..." if value is None else str(value)


def plain(value: Any) -> Any:
    """For JSON, which has no NaN or infinity: those become "NaN", "inf" and "-inf"."""
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.compare}
    if isinstance(value, dict):
        return {str(name): plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(part) for part in value]
    if isinstance(value, float | np.floating):
        return float(str(value)) if np.isfinite(value) else show(value)
    return value.item() if isinstance(value, np.generic) else value
