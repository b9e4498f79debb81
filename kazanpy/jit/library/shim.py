"""Makes the library.

At the first call of an export, it finds the process's Python, or starts one, and runs a script
that points the exports at Python functions. Each export, and each function pointer that is handed
out later, is a *gate*: native code that answers by itself when Python cannot.
"""

import hashlib
import os
import platform
import re
import sys
from pathlib import Path
from string import Template
from typing import NamedTuple

from kazanpy.errors import UnsupportedError
from kazanpy.jit.library import elf

MAX_INTEGERS, MAX_FLOATS = 12, 4
"""The most parameters of each sort that a gate hands on. Pointers count as integers."""

_PARAMETERS = ", ".join(
    [*(f"i64 %i{n}" for n in range(MAX_INTEGERS)), *(f"double %f{n}" for n in range(MAX_FLOATS))]
)
_PYTHON_CALL = re.compile(r"^  (.*call \w+) @(Py\w+)\(", re.MULTILINE)


def machine() -> elf.Machine:
    name = platform.machine() if sys.maxsize > 1 << 32 else "a 32-bit Python"
    if platform.system() != "Linux" or name not in elf.MACHINES:
        raise UnsupportedError(
            f"The Vulkan driver needs Linux on {' or '.join(elf.MACHINES)}, and this is "
            f"{platform.system()} on {name}. The rest of kazanpy works without it."
        )
    return elf.MACHINES[name]


class Shim(NamedTuple):
    exports: dict[str, int]
    """Their names, and what each returns if Python cannot be reached. They take the first gates."""
    spare_gates: int
    executable: str
    libpython: str
    script: str
    """Runs with the globals `table`, for `Gates`, and `embedded`: whether the library started
    Python. It must raise nothing."""

    def fingerprint(self) -> str:
        """Differs whenever the library would."""
        sources = [Path(__file__).with_name(name) for name in ("shim.ll", "shim.py", "elf.py")]
        described = ascii((self, platform.machine())).encode()
        return hashlib.sha256(described + b"".join(map(Path.read_bytes, sources))).hexdigest()

    def build(self) -> bytes:
        from kazanpy.jit.llvm.backend import portable_object_code

        return elf.link(portable_object_code(self._code()), machine())

    def _formats(self) -> dict[str, str]:
        """For printf."""
        python, script = (text.replace("%", "%%") for text in (self.executable, ascii(self.script)))
        return {
            "script": f"exec({script}, {{'table': %zu, 'embedded': %d}})",
            "no_library": f"kazanpy: a program that is not Python needs the shared library of "
            f"{python} (%s). Install that library, or use a Python built with --enable-shared.\n",
            "not_running": "kazanpy: this program has a Python of its own, which is not running. "
            "Start it before the first Vulkan call.\n",
            "no_start": f"kazanpy: cannot start {python} (%s). Run `kazanpy driver` again.\n",
        }

    def _code(self) -> str:
        texts = {"executable": self.executable, "libpython": self.libpython, **self._formats()}
        refusals = [*self.exports.values(), *[0] * self.spare_gates]
        code = Template(Path(__file__).with_suffix(".ll").read_text("utf-8")).substitute(
            count=len(refusals),
            gates=", ".join(
                f"%Gate {{ ptr @gate.{n}, ptr null, i64 {refusal}, i64 0 }}"
                for n, refusal in enumerate(refusals)
            ),
            parameters=_PARAMETERS,
            script_size=len(texts["script"]) + 32,  # room for the two numbers
        )
        return "\n".join(
            [
                _with_python_pointers(code),
                *(_constant(f"text.{name}", text) for name, text in texts.items()),
                *map(_gate, range(len(refusals))),
                *(_export(name, n) for n, name in enumerate(self.exports)),
            ]
        )


def _constant(name: str, text: str) -> str:
    data = os.fsencode(text) + b"\0"
    escaped = "".join(f"\\{byte:02x}" for byte in data)
    return f'@{name} = private constant [{len(data)} x i8] c"{escaped}"'


def _gate(index: int) -> str:
    fields = f"getelementptr (%Table, ptr @table, i32 0, i32 4, i32 {index})"
    return f"""define internal i64 @gate.{index}({_PARAMETERS}) nounwind {{
  %result = tail call i64 @pass(ptr nest {fields}, {_PARAMETERS})
  ret i64 %result
}}"""


def _export(name: str, index: int) -> str:
    return f"""define i64 @{name}({_PARAMETERS}) nounwind {{
  call i32 @pthread_once(ptr @once, ptr @start)
  %result = call i64 @gate.{index}({_PARAMETERS})
  ret i64 %result
}}"""


def _with_python_pointers(code: str) -> str:
    """Calls Python's functions through pointers, and defines `find_functions` to set them."""
    names = sorted({name for _, name in _PYTHON_CALL.findall(code)})

    def indirect(call: re.Match[str]) -> str:
        pointer = f"%function.{call.start()}"
        return f"  {pointer} = load ptr, ptr @{call[2]}.pointer\n  {call[1]} {pointer}("

    return "\n".join(
        [
            _PYTHON_CALL.sub(indirect, code),
            *(f"@{name}.pointer = internal global ptr null" for name in names),
            *(_constant(f"name.{name}", name) for name in names),
            "define internal void @find_functions(ptr %python) nounwind {",
            *(f"  %{name} = call ptr @dlsym(ptr %python, ptr @name.{name})" for name in names),
            *(f"  store ptr %{name}, ptr @{name}.pointer" for name in names),
            "  ret void\n}",
        ]
    )
