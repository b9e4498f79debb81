"""A variable becomes a shared table only if no read can tell."""

import numpy as np
import pytest

from kazanpy.shader.memory.constant_tables import constant_variables
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from tests.shader.computing import compute, dispatch

NUMBERS = f"int[]({', '.join(map(str, range(1, 41)))})"
DECLARATIONS = f"""layout(binding = 0) buffer B {{ int data[]; }};
    int outer[40];
    void fill() {{ outer = {NUMBERS}; }}
    int read(uint i) {{ return outer[i]; }}"""
LANE = np.arange(16)
ALL, ODD = LANE + 1, (LANE + 1) * (LANE % 2)


@pytest.mark.parametrize(
    ("body", "expected", "is_table"),
    [
        (f"int a[40] = {NUMBERS}; data[i] = a[i];", ALL, True),
        (f"if (i % 2 == 1) data[i] = {NUMBERS}[i];", ODD, True),
        (f"outer = {NUMBERS}; data[i] = read(i);", ALL, True),
        ("fill(); data[i] = read(i);", ALL, True),
        (f"int a[40]; if (i % 2 == 1) a = {NUMBERS}; data[i] = a[i];", ODD, False),
        (f"int a[40]; data[i] = a[i]; a = {NUMBERS}; data[i] += a[i];", ALL, False),
        ("if (i % 2 == 1) fill(); data[i] = read(i);", ODD, False),
        ("data[i] = read(i); fill(); data[i] += read(i);", ALL, False),
    ],
    ids=range(8),
)
def test_an_array_is_zero_until_it_is_set(body, expected, is_table):
    module, data = compute(body, DECLARATIONS), np.zeros(16, np.int32)
    dispatch(module, data)
    np.testing.assert_array_equal(data, expected)
    assert bool(constant_variables(Stage(read_module(module)))) == is_table
