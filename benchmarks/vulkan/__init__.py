"""A small Vulkan client that replays kazanpy's device commands on another driver.

with Peer.open("lavapipe") as peer:
    replay = peer.record(commands)
    replay.submit()
    pixels = replay.read(image).texels()
"""

from benchmarks.vulkan.binding import PeerError, PeerLacksError
from benchmarks.vulkan.drivers import Driver, find_driver, find_drivers
from benchmarks.vulkan.peer import Peer
from benchmarks.vulkan.replay import Replay

__all__ = ["Driver", "Peer", "PeerError", "PeerLacksError", "Replay", "find_driver", "find_drivers"]
