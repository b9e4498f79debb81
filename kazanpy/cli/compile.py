"""`kazanpy compile`."""

from argparse import Namespace
from collections import defaultdict
from pathlib import Path
from time import perf_counter
from typing import Literal

from kazanpy.compilers.stored import is_spirv, load_spirv, store_spirv
from kazanpy.device.standalone import compile_stage
from kazanpy.errors import KazanError, SpirvError, UnsupportedError
from kazanpy.spirv.disassembler import disassemble
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.terminal import say

_CODE: dict[str | None, Literal["llvm", "asm"]] = {"llvm": "llvm", "asm": "asm"}


def run(options: Namespace) -> bool:
    succeeded = True
    for path in options.shaders:
        try:
            times, listings = _compile(path, options.emit)
        except KazanError as error:
            status = "UNSUPPORTED" if isinstance(error, UnsupportedError) else "ERROR"
            say(f"{status} {path} {' '.join(str(error).split())}")
            succeeded = False
        else:
            say("\n".join([f"OK {path} {times}", *listings]))
    return succeeded


def _compile(
    path: Path, emit: Literal["spirv", "spvasm", "llvm", "asm"] | None
) -> tuple[str, list[str]]:
    start = perf_counter()
    if emit == "spirv" and not is_spirv(path):
        store_spirv(path)
    module = read_module(load_spirv(path), path.name)
    stages = [Stage(module, entry.name, entry.model) for entry in module.entry_points]
    if not stages:
        raise SpirvError(f"{path.name} has no entry point")
    seconds = defaultdict(float, load=perf_counter() - start)
    listings = [disassemble(module.data, names=True).rstrip()] if emit == "spvasm" else []
    for stage in stages:
        report = compile_stage(stage, _CODE.get(emit))
        for phase, taken in report.seconds.items():
            seconds[phase] += taken
        listings += [report.text] if report.text else []
    return ", ".join(f"{phase} {taken * 1000:.1f} ms" for phase, taken in seconds.items()), listings
