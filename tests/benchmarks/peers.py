"""For tests that need another Vulkan driver."""

import pytest

from benchmarks.vulkan import PeerError, find_driver


def peer_or_skip(name="lavapipe"):
    """The full name of the newest such driver."""
    try:
        return find_driver(name).name
    except PeerError as error:
        pytest.skip(str(error))
