"""The examples in the README and the manual."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import kazanpy as kz
from kazanpy.cli import main
from kazanpy.debug.draws import ADVICE

ROOT = Path(__file__).parents[1]


def examples(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_readme():
    shutil.copytree(ROOT / "shaders", "shaders")
    names = {}
    exec(examples("README.md", "python")[0], names)
    assert names["pixels"][40, 128].argsort()[-2] == 0  # Red at the top, after alpha.
    assert np.array_equal(kz.Image.open("triangle.png"), names["pixels"])


def test_python():
    exec("\n".join(examples("docs/python.md", "python")), {})
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in kz.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("text", examples("docs/scenes.md", "toml"), ids=len)
def test_scenes(text):
    main(["new", "."])
    Path("example.toml").write_text(text)
    pixels = np.asarray(kz.load_scene("example.toml").render(size=(64, 64)))
    assert (pixels[36, 28] != pixels[0, 0]).any()


def test_command_line():
    for line in examples("docs/cli.md", "sh")[0].splitlines():
        assert main(shlex.split(line)[1:]) == 0
    assert kz.Image.open("demo.png").size == (320, 240)


def test_debugging(capsys):
    exec("\n".join(examples("docs/debugging.md", "python")), {})
    assert capsys.readouterr().out == "".join(examples("docs/debugging.md", "text"))
    page = (ROOT / "docs/debugging.md").read_text(encoding="utf-8")
    assert [cause for cause in ADVICE if f"`{cause}`" not in page] == []
