"""Amber scripts as tests."""

from pathlib import Path

import pytest

BUFFER = "#!amber\nBUFFER data DATA_TYPE uint32 DATA 1 2 END\n"
ENDLESS = """#!amber
SHADER compute spin GLSL
#version 450
layout(binding = 0) buffer Data { uint value; };
void main() { while (value == 1) {} }
END
BUFFER data DATA_TYPE uint32 DATA 1 END
PIPELINE compute pipeline
  ATTACH spin
  BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN pipeline 1 1 1
"""


def test_outcomes_have_the_scripts_line(run):
    Path("good.amber").write_text(f"{BUFFER}EXPECT data IDX 0 EQ 1 2\n")
    Path("wrong.amber").write_text(f"{BUFFER}EXPECT data IDX 0 EQ 1 3\n")
    Path("broken.vkscript").write_text("[test]\nnonsense\n")
    Path("lacking.amber").write_text("#!amber\n\nDEVICE_FEATURE sparseBinding\n")
    assert run().ret == pytest.ExitCode.NO_TESTS_COLLECTED
    result = run("--kazanpy-amber", "-rs")
    result.assert_outcomes(passed=1, failed=2, skipped=1)
    result.stdout.fnmatch_lines(
        ["broken.vkscript:2: *", "wrong.amber:3: *", "SKIPPED*lacking.amber:3: *sparseBinding*"]
    )


def test_an_endless_script_fails_alone(run):
    Path("a.amber").write_text(ENDLESS)
    Path("b.amber").write_text(f"{BUFFER}EXPECT data IDX 0 EQ 1 2\n")
    result = run("--kazanpy-amber", "--kazanpy-timeout=2", "-p", "xdist.plugin", "-n1", apart=True)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["a.amber*: timed out after 2 s*raise --kazanpy-timeout."])


@pytest.mark.parametrize("seconds", ["0", "nan"])
def test_the_time_limit_is_checked(run, seconds):
    result = run("--kazanpy-amber", f"--kazanpy-timeout={seconds}")
    result.stderr.fnmatch_lines(["*--kazanpy-timeout must be*"])
