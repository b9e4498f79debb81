"""Finding the software drivers that are installed."""

import re
import sys
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.vulkan.binding import PeerError, struct
from benchmarks.vulkan.instance import Instance, loader, named_places
from kazanpy.errors import UnsupportedError
from kazanpy.vulkan.loading.files import manifest as own_manifest

KAZANPY_DRIVER = "kazanpy driver"
PREFIXES = (sys.prefix, "/usr/local", "/usr")
MANIFESTS = (
    "share/vulkan/icd.d/lvp_icd*.json",
    "share/vulkan/icd.d/vk_swiftshader_icd.json",
    "lib*/chromium*/vk_swiftshader_icd.json",
)


class Driver(NamedTuple):
    name: str
    """With the version that the driver reports, such as `lavapipe 26.1.0`."""
    device: str
    manifest: Path | None


def _own_driver() -> Driver:
    try:
        loader()
        return Driver(KAZANPY_DRIVER, "kazanpy, through the Vulkan loader", own_manifest())
    except (PeerError, UnsupportedError):
        return Driver(KAZANPY_DRIVER, "kazanpy, with no Vulkan loader", None)


def _identify(manifest: Path) -> Driver:
    with closing(Instance(manifest)) as instance:
        driver = struct("VkPhysicalDeviceDriverProperties")
        chain = struct("VkPhysicalDeviceProperties2", pNext=driver)
        instance.vk.GetPhysicalDeviceProperties2(instance.physical, chain)
    device, number = chain.properties.deviceName.decode(), chain.properties.driverVersion
    family = "lavapipe" if device.startswith("llvmpipe") else device.partition(" ")[0]
    # Older lavapipes put 1 in driverVersion.
    stated = re.search(r"\d+\.\d+\.\d+", driver.driverInfo.decode())
    version = stated[0] if stated else f"{number >> 22}.{number >> 12 & 1023}.{number & 4095}"
    return Driver(f"{family} {version}", device, manifest)


def _order(driver: Driver) -> tuple[str, list[int]]:
    family, version = driver.name.split()
    return family.lower(), [-int(part) for part in version.split(".")]


@cache
def find_drivers() -> tuple[Driver, ...]:
    """lavapipe and SwiftShader in the standard places and KAZANPY_PEERS, newest first."""
    drivers: dict[str, Driver] = {}
    for place in [*named_places(), *map(Path, PREFIXES)]:
        inside = [path for pattern in MANIFESTS for path in sorted(place.glob(pattern))]
        for manifest in [place] if place.is_file() else inside:
            with suppress(PeerError):  # such as a manifest for another architecture
                driver = _identify(manifest)
                drivers.setdefault(driver.name, driver)
    return tuple(sorted(drivers.values(), key=_order))


def find_driver(name: str) -> Driver:
    """The newest driver whose name starts with `name`, such as `lavapipe` or `lavapipe 26`.
    kazanpy's own is found only by its whole name."""
    if name.lower() == KAZANPY_DRIVER:
        return _own_driver()
    for driver in find_drivers():
        if driver.name.lower().startswith(name.lower()):
            return driver
    found = ", ".join(driver.name for driver in find_drivers()) or "none"
    raise PeerError(
        f"no Vulkan driver is called `{name}` (found: {found}). Install it and the Vulkan loader, "
        "or put its manifest or installation prefix in KAZANPY_PEERS."
    )
