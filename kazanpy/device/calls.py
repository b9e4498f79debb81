"""Draws and dispatches in bulk: a few distinct states, and a row of numbers for each call.

A row holds addresses that have already been checked, so nothing that reads it needs Python for each
call. Rows do not depend on the pass that they are drawn in.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.device.resources import Buffer
from kazanpy.jit.memory import ADDRESS
from kazanpy.raster.state import DynamicState
from kazanpy.shader.bindings import BoundStage
from kazanpy.spirv.stage_kinds import GRAPHICS_KINDS

MAX_COUNT = (1 << 31) - 1

DRAW_CALL = np.dtype(
    [
        ("state", np.int64),
        ("bindings", ADDRESS, len(GRAPHICS_KINDS)),
        ("vertex_buffers", ADDRESS),
        ("indices", ADDRESS),
        ("index_limit", np.int64),
        ("viewport", np.float64, 6),  # these two replace the first of the state's
        ("scissor", np.int64, 4),
        ("dynamic", ADDRESS),  # filled in by the pass
        ("position", np.int64),  # among the pass's draws; likewise
        ("push_constants", ADDRESS),
        ("numbers", np.int64, 5),  # count, instances, first, vertex offset and first instance
        ("draw_index", np.int64),
        ("indirect", ADDRESS),  # null, or `draws` commands that replace `numbers`
        ("draws", np.int64),
        ("stride", np.int64),
        ("counter", ADDRESS),  # null, or a uint32 that may lower `draws`
        ("room", np.int64),  # bytes from `indirect` on
    ]
)

DISPATCH_CALL = np.dtype(
    [
        ("state", np.int64),
        ("bindings", ADDRESS),
        ("push_constants", ADDRESS),
        ("groups", np.int64, 3),
        ("base", np.int64, 3),
        ("indirect", ADDRESS),  # null, or three uint32 that replace `groups`
    ]
)


class DrawState(NamedTuple):
    pipeline: GraphicsPipeline
    stages: tuple[BoundStage, ...]
    index_size: int
    """0 if there are no indices."""
    dynamic: DynamicState
    query: Buffer | None


class Draws(NamedTuple):
    states: Sequence[DrawState]
    calls: NDArray[Any]
    kept: object
    """Owns the memory that the calls point at."""
    samples: int = 1
    """That the last draw's pipeline is for, which a pass with no attachments needs to be told."""


class Dispatches(NamedTuple):
    states: Sequence[BoundStage]
    calls: NDArray[Any]
    kept: object


def rows_at(calls: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    """`calls[places]`, which numpy would copy a field at a time."""
    return calls.view(f"V{calls.itemsize}").take(places).view(calls.dtype)


def addresses_of(rows: NDArray[Any]) -> NDArray[np.int64]:
    return int(rows.ctypes.data) + np.arange(len(rows)) * rows.strides[0]


def renumbered(numbers: NDArray[Any]) -> tuple[list[int], NDArray[np.intp]]:
    """The states that some calls use, and each call's place among just those."""
    used = np.bincount(numbers) > 0
    return used.nonzero()[0].tolist(), (used.cumsum() - 1)[numbers]


def stretches(*columns: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each stretch of equal rows starts, and the stretch that each row is in."""
    fresh = np.zeros(len(columns[0]), np.bool_)
    fresh[:1] = True
    for column in columns:
        differs = column[1:] != column[:-1]
        fresh[1:] |= differs.any(1) if differs.ndim > 1 else differs
    return fresh.nonzero()[0], fresh.cumsum() - 1
