"""Compilers that run as programs of their own, so that a crash or a hang is only an error."""

import importlib.util
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from kazanpy.errors import CompileError, MissingCompilerError

TIMEOUT_SECONDS = 120


def package_folder(package: str) -> Path | None:
    """Found without importing the package: slangpy is slow, and looks for a GPU."""
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def missing(name: str, language: str, extra: str) -> CompileError:
    return MissingCompilerError(
        f"{name} needs compiling, and there is no {language} compiler.\n"
        f"  Install one with `pip install 'kazanpy[{extra}]'`."
    )


def run_compiler(
    command: Callable[[Path], Sequence[str | Path]],
    folder: Path,
    name: str,
    tidy: Callable[[str], list[str]],
) -> bytes:
    """Run, in `folder`, the command that writes a module to a given path."""
    import subprocess

    try:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "module.spv")
            result = subprocess.run(
                command(output),
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=TIMEOUT_SECONDS,
            )
            if not result.returncode:
                return output.read_bytes()
    except subprocess.TimeoutExpired:
        raise CompileError(f"{name} took over {TIMEOUT_SECONDS} seconds to compile") from None
    except OSError as error:
        raise CompileError(f"cannot compile {name}: {error}") from None
    lines = tidy(result.stdout.decode(errors="replace"))
    lines = lines or [f"the compiler stopped with status {result.returncode}"]
    raise CompileError("\n  ".join([f"{name} does not compile:", *lines]))
