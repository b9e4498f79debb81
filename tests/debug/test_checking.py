"""KAZANPY_CHECK in Amber scripts. The driver's side is in tests/vulkan."""

import pytest

from kazanpy.cli import main

SCRIPT = """#!amber
SHADER compute shader GLSL
#version 450
#extension GL_EXT_debug_printf : enable
layout(binding = 0) buffer Out { float values[]; };
void main() {
    debugPrintfEXT("hello %d", 7);
    values[5] = 1.0;
}
END
BUFFER values DATA_TYPE float DATA 0.0 END
PIPELINE compute pipeline
  ATTACH shader
  BIND BUFFER values AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN pipeline 1 1 1
EXPECT values IDX 0 EQ 0.0
"""
FAULT = "index 5 is out of range"


@pytest.mark.parametrize(("setting", "count"), [("1", 2), ("0", 0)])
def test_the_command_reports_on_each_script(tmp_path, monkeypatch, capfd, setting, count):
    for name in "ab":
        (tmp_path / f"{name}.amber").write_text(SCRIPT)
    monkeypatch.setenv("KAZANPY_CHECK", setting)
    assert main(["test", "-j", "1", str(tmp_path)]) == 0
    out, errors = capfd.readouterr()
    assert "2 passed" in out
    assert (errors.count(FAULT), errors.count("hello 7")) == (count, count)
    assert errors.count("b.amber: ") == count


def test_pytest_shows_a_warning(pytester, monkeypatch):
    pytester.makefile(".amber", faulty=SCRIPT)
    monkeypatch.setenv("KAZANPY_CHECK", "1")
    result = pytester.runpytest_subprocess("-p", "kazanpy.testing", "--kazanpy-amber")
    result.assert_outcomes(passed=1, warnings=1)
    result.stdout.fnmatch_lines(["*faulty.amber*hello 7", f"*{FAULT}*"])
