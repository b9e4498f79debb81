"""Programs with windows, through the loader and under the validation layers."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.vulkan.instance import named_places
from tests.vulkan import clients, screens

LAYER = "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"
PRESENTING = Path(__file__).parent / "programs" / "presenting.py"
SIZE = 640


@pytest.fixture
def screen(tmp_path):
    """What a program drew last stays on it, since the window behind has no background."""
    with (
        screens.screen(tmp_path, SIZE, SIZE) as screen,
        contextlib.closing(screens.Window(screen, SIZE, SIZE)) as backdrop,
    ):
        backdrop.tell("XSetWindowBackgroundPixmap", 0)
        yield screen


@pytest.fixture
def validation(tmp_path):
    """The environment that turns the layers on."""
    place = next((p for p in [*named_places(), Path("/usr")] if (p / LAYER).exists()), None)
    if place is None:
        pytest.skip("needs the validation layers, on the system or in KAZANPY_PEERS")
    manifest = json.loads((place / LAYER).read_bytes())
    if (library := place / "lib" / manifest["layer"]["library_path"]).exists():
        manifest["layer"]["library_path"] = str(library)
    (folder := tmp_path / "layers").mkdir()
    (folder / "validation.json").write_text(json.dumps(manifest))
    return {
        "VK_LAYER_PATH": str(folder),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LOADER_DEBUG": "layer",
    }


def check_clean(done):
    assert "Insert instance layer" in done.stderr and "KHRONOS_validation" in done.stderr
    said = done.stdout + done.stderr
    assert "VUID" not in said and "Validation Error" not in said, done.stdout[:3000]
    assert clients.complaints(done) == []


def last_frame_of_vkcube(screen, driver, frames=60):
    done = clients.run([clients.program("vkcube"), "--c", frames], driver, DISPLAY=screen.name)
    assert clients.complaints(done) == []
    return screen.screenshot().astype(int)


def test_vkcube_shows_its_cube(screen):
    pixels = last_frame_of_vkcube(screen, "kazanpy")
    rows, columns = np.nonzero(pixels.any(axis=2))
    window = pixels[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    assert window.shape == (500, 500, 3)
    cube = (window != 51).any(axis=2)  # it clears to a grey of 0.2
    assert cube[200:300, 200:300].mean() > 0.95 and not cube[:30].any() and not cube[-30:].any()
    assert len(np.unique(window[cube], axis=0)) > 500  # the texture's


def test_vkcube_agrees_with_lavapipe(screen):
    theirs = last_frame_of_vkcube(screen, "lavapipe")
    with contextlib.closing(screens.Window(screen, SIZE, SIZE)):  # which wipes it
        pass
    assert theirs.any() and not screen.screenshot().any()
    # lavapipe may exit with frames still queued. A step of the cube changes 30,000 pixels.
    ours = (last_frame_of_vkcube(screen, "kazanpy", frames) for frames in range(60, 55, -1))
    assert any((np.abs(each - theirs).max(axis=2) > 2).sum() < 100 for each in ours)


@pytest.mark.parametrize("options", [[], ["--use_staging"]])
def test_vkcube_is_clean_under_validation(screen, validation, options):
    command = [clients.program("vkcube"), "--c", 60, "--validate", *options]
    check_clean(clients.run(command, DISPLAY=screen.name, **validation))


@pytest.mark.parametrize("library", ["Xlib", "Xcb"])
def test_a_window_ends_with_the_last_frame(screen, validation, library):
    done = clients.run_python(PRESENTING, library, screen.name, **validation)
    check_clean(done)
    assert (screen.screenshot()[:30, :40] == (200, 90, 10)).all()


def test_a_headless_surface_takes_frames(validation):
    done = clients.run_python(PRESENTING, "Headless", **validation)
    check_clean(done)
    assert done.stdout == "200 90 10\n"


def test_vulkaninfo_lists_both_kinds_of_window(screen):
    done = clients.run([clients.program("vulkaninfo")], DISPLAY=screen.name)
    surfaces = done.stdout.split("Presentable Surfaces")[1].split("Device Groups")[0]
    for words in ("VK_KHR_xcb_surface", "VK_KHR_xlib_surface", "B8G8R8A8_SRGB", "FIFO"):
        assert words in surfaces
    assert clients.complaints(done) == []
