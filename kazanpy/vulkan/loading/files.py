"""The manifest and the library, made on first use."""

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import kazanpy
from kazanpy.errors import UsageError
from kazanpy.jit.library import folders
from kazanpy.jit.library.shim import Shim, machine
from kazanpy.jit.running import cache, private
from kazanpy.vulkan.abi.registry import COMMANDS, vk
from kazanpy.vulkan.loading.system import libpython

EXPORTS = {
    "vk_icdNegotiateLoaderICDInterfaceVersion": vk.ERROR_INCOMPATIBLE_DRIVER,
    "vk_icdGetInstanceProcAddr": 0,
    "vk_icdGetPhysicalDeviceProcAddr": 0,
}
"""With what each returns when there is no driver behind it."""

_LIBRARY = "libvulkan_kazanpy.so"
_MANIFEST = json.dumps(
    {
        "file_format_version": "1.0.0",
        "ICD": {"library_path": f"./{_LIBRARY}", "api_version": "1.3.0"},
    },
    indent=2,
).encode()
_DEPENDENCIES = ("numpy", "llvmlite", "platformdirs")
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def manifest() -> Path:
    """Its path, which is the same until Python or kazanpy moves or changes."""
    machine()
    shim, problems = _shim(), []
    for parent in _parents():
        folder = parent / f"{folders.PREFIX}{shim.fingerprint()[:20]}"
        if not cache.is_safe(folder):
            problems.append(str(private.weakness(folder)))
            continue
        try:
            _make_private(parent)
            folders.hold(folder)  # first, since this waits for any process that is removing it
            _make_private(folder)
            folders.hold(folder)
            folders.trim(parent)
            return _fill(folder, shim)
        except (OSError, UsageError) as error:
            problems.append(str(error))
    raise UsageError(
        f"There is nowhere to keep the Vulkan driver: {'; '.join(problems)}. "
        "Set KAZANPY_CACHE to a folder that only you can write to."
    )


def _shim() -> Shim:
    origins = [spec.origin for spec in map(find_spec, _DEPENDENCIES) if spec and spec.origin]
    folders = dict.fromkeys(str(Path(origin).absolute().parents[1]) for origin in origins)
    home = {
        "executable": sys.executable,
        "prefix": os.path.realpath(sys.prefix),
        "folder": str(Path(kazanpy.__file__).absolute().parents[1]),
        "version": kazanpy.__version__,
        "dependencies": "\0".join(folders),
    }
    script = Path(__file__).with_name("bootstrap.py").read_text("utf-8")
    script += f"\nstart(table, bool(embedded), {home!a})\n"
    command_count = sum(not isinstance(each, str) for each in COMMANDS.values())
    return Shim(EXPORTS, command_count, sys.executable, libpython(), script)


def _parents() -> Iterator[Path]:
    """Unlike cached kernels, these files must be somewhere."""
    if folder := cache.location():
        yield folder.absolute()
    yield Path(tempfile.gettempdir(), f"kazanpy-{os.geteuid()}")


def _make_private(folder: Path) -> None:
    if os.pathsep in str(folder):
        raise UsageError(f"the loader would split {folder} at its {os.pathsep!r}")
    private.make_folder(folder)
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        raise UsageError(f"{folder} is mounted noexec")


def _fill(folder: Path, shim: Shim) -> Path:
    """The library ends with a checksum, because a damaged one would crash its host."""
    library, path = folder / _LIBRARY, folder / "kazanpy_icd.json"
    found = private.read(library, cache.MAX_BYTES)
    if hashlib.sha256(found[:-_CHECKSUM_SIZE]).digest() != found[-_CHECKSUM_SIZE:]:
        code = shim.build()
        private.write(library, code + hashlib.sha256(code).digest())
    if private.read(path, len(_MANIFEST)) != _MANIFEST:
        private.write(path, _MANIFEST)
    return path
