"""How the device names itself."""

from kazanpy.jit.running.cache import source_version

VENDOR_ID = 0
"""kazanpy has no vendor id of PCI's or Khronos's."""
DEVICE_ID = 0


def uuid() -> bytes:
    """It changes whenever the generated code may."""
    return bytes.fromhex(source_version())[:16]
