"""`kazanpy compile`."""

from argparse import Namespace
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Literal

from kazanpy.compilers.stored import fingerprint, is_spirv, load_spirv, store_spirv
from kazanpy.device.standalone import compile_stage
from kazanpy.errors import KazanError, SpirvError, UnsupportedError
from kazanpy.files import Inputs
from kazanpy.spirv.disassembler import disassemble
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.terminal import say

_CODE: dict[str | None, Literal["llvm", "asm"]] = {"llvm": "llvm", "asm": "asm"}


def run(options: Namespace) -> bool:
    succeeded, inputs = True, Inputs()
    for path in options.shaders if options.emit == "spirv" else ():
        with inputs.recording(), suppress(KazanError):  # It is reported in its turn.
            fingerprint(path, None)  # This reads the source and all that it includes.
    for path in options.shaders:
        try:
            times, listings = _compile(path, options.emit, inputs)
        except KazanError as error:
            status = "UNSUPPORTED" if isinstance(error, UnsupportedError) else "ERROR"
            say(f"{status} {path} {' '.join(str(error).split())}")
            succeeded = False
        else:
            say("\n".join([f"OK {path} {times}", *listings]))
    return succeeded


def _store(path: Path, inputs: Inputs) -> None:
    module, hashes = (path.with_name(f"{path.name}.{suffix}") for suffix in ("spv", "sha256"))
    if inputs.at(module) and module.is_file() and module.read_bytes() == load_spirv(path):
        return  # `*` names the stored module too, and it is up to date.
    for output in (module, hashes):
        inputs.refuse(output, "leave it out of the command, or rename it")
    store_spirv(path)


def _compile(
    path: Path, emit: Literal["spirv", "spvasm", "llvm", "asm"] | None, inputs: Inputs
) -> tuple[str, list[str]]:
    start = perf_counter()
    if emit == "spirv" and not is_spirv(path):
        _store(path, inputs)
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
