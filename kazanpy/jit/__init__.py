"""One small language for all native code. It knows nothing of graphics.

Running a Python function that uses this language *emits* a kernel:

    def scale(data: Pointer, count: Value) -> None:
        with counting(0, count, LANES) as i:
            at = data + i * 4
            at.store(at.load(F32, LANES) * 2.0)

    kernel(scale, (PTR, I32))(array.ctypes.data, len(array))

The rules:

- A `Value` has a `Kind` and a lane count. One lane means *uniform*: the same for all lanes, and
  held in a scalar register. Operands broadcast, and Python numbers take the other operand's kind.
- Integers have no sign. Operators are signed; unsigned operations are functions, such as `below`.
- Values never change. A `Var` does, and carries state round loops and out of branches. A value used
  after the branch that made it reads as zero if the branch did not run.
- `when`, `block`, `loop` and `counting` are real control flow, on uniform conditions. Divergence
  is the caller's business, with masks and `select`.
- Constants fold, equal expressions are shared, uniform work leaves loops, and what nothing needs is
  dropped. So it is cheap to compute a value in case it is wanted.
- Results are the same on every CPU. Nothing here contracts, estimates or yields poison; the few
  operations that leave a result open for some inputs say so.

`kinds`, `value`, `ops`, `lanes`, `packed`, `memory` and `control` are the language, and no other
package spells LLVM's instructions. `maths` is written in it.
`program` and `printer` make LLVM IR text of it, `backend` machine code, and `kernel` ties them to
the `cache` and to `tiers`, which has quick code stand in for good code. `private` keeps other users
away from stored code. `workers` runs kernels on threads. `library` lets C programs call Python,
and `perf` names kernels for a profiler.
"""
