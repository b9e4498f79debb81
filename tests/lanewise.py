"""Runs a function of the lane language over numpy arrays."""

import numpy as np

from kazanpy.jit.graph.kinds import BOOL, FLOATS, I8, INTEGERS, LANES, PTR
from kazanpy.jit.graph.value import Value, broadcast
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.ops import resize
from kazanpy.jit.running.kernel import kernel


def lanewise(function, *arrays, lanes=LANES):
    """`function` takes a Value for each array, and gives a Value or a list of them. Integers come
    back signed, and booleans as int8. With `lanes=1` the values are uniform."""
    count = len(arrays[0])
    padded = -(-count // lanes) * lanes
    inputs = [np.resize(array, padded) for array in arrays]
    outputs, single = [], []

    def body(*pointers):
        table = pointers[-1]
        with counting(0, padded, lanes) as i:
            values = []
            for pointer, array in zip(pointers, inputs, strict=False):
                kind = (FLOATS if array.dtype.kind == "f" else INTEGERS)[8 * array.itemsize]
                values.append((pointer + i * array.itemsize).load(kind, lanes))
            results = function(*values)
            single.append(isinstance(results, Value))
            for n, result in enumerate([results] if single[0] else results):
                stored = resize(result, I8) if result.kind is BOOL else result
                size = stored.kind.size
                outputs.append(np.zeros(padded, f"{'f' if stored.kind.is_float else 'i'}{size}"))
                ((table + 8 * n).load_pointer() + i * size).store(broadcast(stored, lanes))

    compiled = kernel(body, [PTR] * (len(inputs) + 1))
    addresses = np.array([output.ctypes.data for output in outputs], np.uint64)
    compiled(*(array.ctypes.data for array in inputs), addresses.ctypes.data)
    return outputs[0][:count] if single[0] else [output[:count] for output in outputs]
