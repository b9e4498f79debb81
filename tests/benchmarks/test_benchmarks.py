import json

import numpy as np
import pytest

from benchmarks.__main__ import main
from benchmarks.compilation import growth
from benchmarks.contestants import KAZANPY, difference, in_turn, render
from benchmarks.frames import summarize
from benchmarks.workloads import WORKLOADS
from tests.benchmarks.peers import peer_or_skip


def test_a_pixel_agrees_when_every_channel_is_within_two():
    one = np.array([[[0, 255], [0, 255], [0, 255], [9, 9]]], np.uint8)
    other = np.array([[[2, 253], [0, 252], [255, 255], [9, 9]]], np.uint8)
    assert difference(one, other) == {"agreement": 0.5, "largest": 255}


def test_speed_is_a_ratio_of_medians_with_a_geometric_mean():
    seconds = {"a": {"us": [1, 2, 90], "peer": [16, 16, 0]}, "b": {"us": [4], "peer": [2]}}
    summary = summarize(seconds, ["us", "peer"])
    assert summary["speed"] == {"a": {"peer": 8}, "b": {"peer": 0.5}}
    assert summary["geometric_mean_speed"] == {"peer": pytest.approx(2)}


def test_each_contestant_goes_first_in_turn():
    assert ["".join(in_turn([*"abc"], n)) for n in range(4)] == ["abc", "bca", "cab", "abc"]


@pytest.mark.parametrize(
    ("name", "draws", "triangles"),
    [
        ("mesh", 1, 1_000_000),
        ("overdraw", 100, 230_400),
        ("draws", 5000, 160_000),
        ("msaa", 8, 262_144),
    ],
)
def test_mesh_workloads_have_their_stated_size(name, draws, triangles):
    (render_pass,), output = WORKLOADS[name]()
    assert (output.width, output.height) == (1920, 1080)
    assert len(render_pass.draws) == draws
    assert sum(draw.count for draw in render_pass.draws) == 3 * triangles


@pytest.mark.parametrize("name", [name for name in WORKLOADS if name != "compute"])
def test_a_workload_draws_what_lavapipe_draws(name):
    peer, frame = peer_or_skip("lavapipe"), WORKLOADS[name]((480, 270))
    ours, theirs = render(KAZANPY, frame), render(peer, frame)
    assert (theirs[..., :3] != 51).any(axis=-1).mean() > 0.3  # 51 is the clear colour
    assert difference(ours, theirs)["agreement"] >= 0.99


@pytest.mark.parametrize("name", [KAZANPY, "lavapipe"])
def test_the_compute_workload_gives_newtons_forces(name):
    assert WORKLOADS["compute"]().output.size == 8192 * 16
    frame = WORKLOADS["compute"]((120, 68))
    bodies = frame.commands[0].bindings[0, 0][0].data.view(np.float32).reshape(-1, 4).astype(float)
    towards, mass = bodies[None, :, :3] - bodies[:, None, :3], bodies[:, 3:]
    pull = towards * mass / (np.square(towards).sum(axis=-1, keepdims=True) + 0.01) ** 1.5
    forces = render(name if name == KAZANPY else peer_or_skip(name), frame)
    assert difference(forces[:, :3], mass * pull.sum(axis=1))["agreement"] == 1


def test_a_run_without_peers_reports_both_parts(tmp_path, capsys):
    choices = "--peers --rounds 1 --size 64x36 --shaders medium --workloads blend march"
    files = ["--json", str(tmp_path / "out.json"), "--pictures", str(tmp_path)]
    assert main([*choices.split(), *files]) == 0
    results = json.loads((tmp_path / "out.json").read_text())
    assert list(results["jit"]["median_seconds"]["medium"]) == ["kazanpy cold", "kazanpy cached"]
    assert len(results["frames"]["seconds"]["march"]["kazanpy"]) == 3
    assert {p.name for p in tmp_path.glob("*.png")} == {"blend-kazanpy.png", "march-kazanpy.png"}
    assert "kazanpy cold, by phase" in capsys.readouterr().out


def test_a_run_with_a_peer_names_its_version_and_prints_ratios(capsys):
    peer = peer_or_skip("lavapipe")
    choices = "--peers lavapipe --rounds 1 --size 64x36 --shaders small --workloads march"
    assert main(choices.split()) == 0
    printed = capsys.readouterr().out
    for expected in (peer, "geometric mean", "Time of kazanpy cold over", "Pixels within 2/255"):
        assert expected in printed


def test_growth_compares_the_tenfold_pair(capsys):
    seconds = {"long": {"us": {"total": 2.0}}, "huge": {"us": {"total": 23.0}}}
    assert growth({"long": 100, "huge": 990}, seconds) == {"instructions": 9.9, "us": 11.5}
    assert "11.5" in capsys.readouterr().out


def test_an_unknown_peer_is_a_short_error(capsys):
    assert main(["frames", "--peers", "nothing"]) == 2
    assert "no Vulkan driver is called `nothing`" in capsys.readouterr().err
