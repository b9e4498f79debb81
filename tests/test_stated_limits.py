"""The figures in docs/limits.md."""

import pkgutil
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs/limits.md").read_text(encoding="utf-8")
STATED = {name: text for text, name in re.findall(r"\| ([-\d,; ]+) \| `([\w.]+)` \|", PAGE)}


@pytest.mark.parametrize("name", STATED)
def test_the_figure_is_the_codes(name):
    value = pkgutil.resolve_name("kazanpy.{}:{}".format(*name.rsplit(".", 1)))
    numbers = value if isinstance(value, tuple) else (value,)
    assert STATED[name] == "; ".join(f"{number:,}" for number in numbers)


@pytest.mark.parametrize("module", ["spirv.limits", "device.physical.limits"])
def test_every_limit_is_stated(module):
    names = filter(str.isupper, vars(pkgutil.resolve_name(f"kazanpy.{module}")))
    assert [name for name in names if f"{module}.{name}" not in STATED] == []
