"""LLVM: IR text to machine code, and machine code into memory."""

import ctypes
import threading
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from kazanpy.errors import InternalError
from kazanpy.jit.target import Target

VERSION = llvm.llvm_version_info


@cache
def _llvm_target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


class _Machines(threading.local):
    """A machine takes over a millisecond to warm up, and serves one thread at a time."""

    def __init__(self) -> None:
        self.made: dict[tuple[Target, bool], Any] = {}


_machines = _Machines()


def _machine(target: Target, hasty: bool = False) -> Any:
    if (target, hasty) not in _machines.made:
        _machines.made[target, hasty] = _llvm_target().create_target_machine(
            cpu=target.cpu,
            features=target.flags,
            opt=0 if hasty else 2,
            reloc="pic",
            codemodel="small",
            jit=True,
        )
    return _machines.made[target, hasty]


def prepare(text: str, target: Target) -> Any:
    """The emitter has already folded, shared and dropped what it can, so LLVM's own optimiser has
    only variables to turn into registers and empty blocks to remove."""
    machine = _machine(target)
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple = machine.triple
        module.data_layout = str(machine.target_data)
        module.verify()  # the code generator aborts the process on what the verifier only reports
    except RuntimeError as error:
        raise InternalError.at("LLVM's check of generated code", error) from error
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, builder)
    # llvmlite's own clean-up of a pass manager is shadowed by an empty method, so it would leak.
    ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)
    passes.detach()
    return module


def object_code(module: Any, target: Target, hasty: bool) -> bytes:
    """Hasty code takes under half the time to make, and keeps its variables on the stack."""
    machine = _machine(target, hasty)
    # llvmlite holds one lock round every call. This module has a context and a machine of its own,
    # so code generation, which is most of the work, can go round the lock and run in parallel.
    with ffi.OutputString() as error:
        buffer = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn(machine, module, 1, error)
        if not buffer:
            raise RuntimeError(str(error))
    try:
        start, size = ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
        return bytes(ctypes.string_at(start, size))
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


def portable_object_code(text: str) -> bytes:
    """An object file for a shared library, which runs on any CPU of this one's family."""
    machine = _llvm_target().create_target_machine(opt=1, reloc="pic", codemodel="small")
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return bytes(machine.emit_object(module))


def assembly(text: str, target: Target) -> str:
    return str(_machine(target).emit_assembly(prepare(text, target)))


def load(code: bytes, symbol: str) -> tuple[Any, int]:
    """The address of a symbol, and the object that keeps its code in memory."""
    empty = llvm.parse_assembly("", llvm.create_context())
    engine = llvm.create_mcjit_compiler(empty, _llvm_target().create_target_machine())
    engine.remove_module(empty)  # or the engine would spend a millisecond compiling it
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine, int(engine.get_function_address(symbol))
