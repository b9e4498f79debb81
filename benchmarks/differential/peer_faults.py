"""Where a peer departs from the specification. A case is excused only in the outputs named."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class PeerFault(NamedTuple):
    name: str
    evidence: str
    outputs: tuple[str, ...]
    applies: Callable[[Mapping[str, Any]], object]
    """Takes a case's choices. One that was not made is None."""
    peer: str = "lavapipe"


PEER_FAULTS: list[PeerFault] = []
