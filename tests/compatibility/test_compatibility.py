"""What was written against commit 7f97f0d, or by it, still works. `record.py` made the fixtures."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest

from kazanpy.cli import main
from tests.compatibility import surface

HERE = Path(__file__).parent
RELEASED = HERE / "released"


def stored(name):
    return json.loads((RELEASED / f"{name}.json").read_bytes())


def accepts(new, old):
    """Whether every call that suits the old parameters means the same with the new."""
    if isinstance(old, str) or not isinstance(new, list):
        return new == old
    left = list(new)
    for place, parameter in enumerate(old):
        is_keyword, plain = parameter.startswith("*,"), parameter.removeprefix("*,")
        in_place = is_keyword or plain.startswith("**")
        candidates = new if in_place else new[place : place + 1]
        for each in candidates:
            spelled = each.removeprefix("*,") if is_keyword else each
            if plain in (spelled, spelled.partition("=")[0]):  # It may have gained a default.
                left.remove(each)
                break
        else:
            return False
    return all("=" in each or each.removeprefix("*,").startswith("*") for each in left)


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ("a b=1 *,c=2", True),
        ("a=0 b=1 c=2 d=3 *,e=4 **more", True),
        ("a b=1", False),
        ("b=1 a *,c=2", False),
        ("a *,b=1 *,c=2", False),
        ("a b=2 *,c=2", False),
        ("a b *,c=2", False),
        ("z b=1 *,c=2", False),
        ("a b=1 *,c=2 *,d", False),
    ],
)
def test_the_comparison_of_signatures(new, verdict):
    assert accepts(new.split(), ["a", "b=1", "*,c=2"]) == verdict


def test_names_and_signatures():
    now = surface.names()
    broken = {
        k: (old, now.get(k)) for k, old in stored("names").items() if not accepts(now.get(k), old)
    }
    assert broken == {}


def test_flags():
    now = surface.flags()
    assert {flag: now.get(flag, "gone") for flag in stored("flags")} == stored("flags")


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


def pixels(path):
    with PIL.Image.open(path) as picture:
        return np.asarray(picture.convert("RGBA"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_scene_gives_the_same_picture(copy):
    assert main(["render", "scene/scene.toml", "-o", "now.png"]) == 0
    assert np.array_equal(pixels("now.png"), pixels("golden/pictures/test_scene.png"))


def test_golden_images_still_pass(copy):
    shutil.copy(HERE / "pictures.py", copy)
    before = contents(copy / "golden")
    command = [sys.executable, "-m", "pytest", "-p", "kazanpy.testing", "pictures.py"]
    done = subprocess.run(
        command, env=os.environ | {"PYTEST_ADDOPTS": ""}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout
    assert contents(copy / "golden") == before


@pytest.mark.parametrize("output", ["batch/frame-#.png", "batch/turn.gif"])
class TestHalfFinishedBatch:
    def render(self, output, *more):
        return main(["render", "scene", "--frames", "4", "--turn", "0:90", "-o", output, *more])

    def frames(self, output):
        if "#" in output:
            return [pixels(output.replace("#", str(number))) for number in range(4)]
        with PIL.Image.open(output) as animation:
            return [
                np.asarray(each.convert("RGBA")) for each in PIL.ImageSequence.Iterator(animation)
            ]

    def test_it_says_that_the_renderer_changed_and_loses_nothing(self, copy, output, capsys):
        before = contents(copy / "batch")
        assert self.render(output) == 2
        said = capsys.readouterr().err
        assert "the version of kazanpy has changed" in said
        assert "--overwrite" in said and "another -o" in said
        assert contents(copy / "batch") == before

    def test_the_advice_works(self, copy, output):
        kept = sorted(copy.glob("batch/frame-*" if "#" in output else "batch/.turn.gif.frames/*"))
        before = list(map(pixels, kept))
        assert self.render(output, "--overwrite") == 0
        frames = self.frames(output)
        assert (len(before), len(frames)) == (2, 4)
        assert np.array_equal(frames[:2], before)

    def test_its_journal_is_read_well_enough_to_resume(self, copy, output, monkeypatch, capsys):
        """As it would be if the renderer had not changed."""
        journal = ".frame-.png.kazanpy" if "#" in output else ".turn.gif.kazanpy"
        batch = json.loads((copy / "batch" / journal).read_text().splitlines()[1])
        command = "kazanpy.cli.render_frames"
        monkeypatch.setattr(f"{command}.build", lambda: batch["version of kazanpy"])
        monkeypatch.setattr(f"{command}.fingerprint", lambda _: batch["scene or one of its files"])
        assert self.render(output) == 0
        assert "4 frames, 2 already done" in capsys.readouterr().out
        assert len(self.frames(output)) == 4
