"""Kernels that depend on no shader. There are few, and every pass or dispatch asks for some."""

from collections.abc import Sequence

from kazanpy.jit.kernel import Body, Kernel, cached_kernel
from kazanpy.jit.kinds import Kind
from kazanpy.jit.target import current_target

_lasting: dict[tuple[object, ...], Kernel] = {}


def lasting_kernel(body: Body, signature: Sequence[Kind], *settings: object) -> Kernel:
    """A `cached_kernel` that is never dropped, and is quicker to find."""
    key = body, settings, current_target()
    return _lasting.get(key) or _lasting.setdefault(key, cached_kernel(body, signature, *settings))
