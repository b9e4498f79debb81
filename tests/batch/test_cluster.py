"""On a real cluster of processes, which listens only on loopback."""

import os
import shutil
import socket
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import kazanpy as kz
from kazanpy.batch import cluster
from kazanpy.batch.output import Output
from kazanpy.cli import main
from tests.batch.probes import Probe

distributed = pytest.importorskip("distributed")

BATCH = ["render", "demo", "--size", "48x32", "--frames", "24"]


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["new", "demo"]) == 0


@pytest.fixture
def supplied(monkeypatch):
    """The address of each worker that is sent the assets, each time."""
    addresses, run = [], distributed.Client.run

    def counting(self, function, *arguments, workers=None, **options):
        addresses.extend(workers if "keep" in arguments else ())
        return run(self, function, *arguments, workers=workers, **options)

    monkeypatch.setattr(distributed.Client, "run", counting)
    return addresses


def frames(folder):
    return [path.read_bytes() for path in sorted(Path(folder).glob("*.png"))]


def test_a_worker_is_killed_halfway_and_the_files_are_gone(client, supplied, monkeypatch):
    assert main([*BATCH, "-o", "local"]) == 0
    load, write, first = kz.load_scene, Output.write, client.run(os.getpid)

    def load_and_delete(path):
        scene = load(path)
        shutil.rmtree("demo")
        return scene

    def write_and_kill(self, number, data):
        write(self, number, data)
        if number == 8:
            psutil.Process(first[supplied[0]]).kill()
        while number == 9 and len(client.nthreads().keys() - {supplied[0]}) < 2:
            client.wait_for_workers(2, timeout=60)  # Its nanny starts another.

    monkeypatch.setattr(kz, "load_scene", load_and_delete)
    monkeypatch.setattr(Output, "write", write_and_kill)
    assert main([*BATCH, "-o", "remote", "--scheduler", client.scheduler.address]) == 0
    assert len(frames("remote")) == 24
    assert frames("remote") == frames("local")
    assert sorted(supplied) == sorted({*first, *client.nthreads()})
    assert len(supplied) == 3
    kept = client.run(lambda: len(sys.modules["kazanpy.batch.worker"]._kept))
    assert set(kept.values()) == {0}


def test_dasks_executor_from_python(client):
    scene, turns = kz.load_scene("demo/scene.toml"), [{"turn": 0}, {"turn": 50}, {"turn": 0}]
    images = kz.render_frames(scene, turns, executor=client.get_executor(), size=(48, 32))
    assert np.array_equal(list(images), [scene.render(size=(48, 32), **each) for each in turns])
    with pytest.raises(kz.UsageError, match=r"^frame 1: .*size"):
        list(kz.render_frames(scene, [{}, {"size": (0, 0)}], executor=client, size=(8, 8)))
    results = list(kz.render_frames(Probe(), [{}] * 8, executor=client))
    assert {each["unpickled"] for each in results} == {1}


def test_workers_with_another_kazanpy_or_none(client, monkeypatch, capsys):
    words = [*BATCH, "--scheduler", client.scheduler.address]
    monkeypatch.setattr(kz, "__version__", "99")
    assert main(words) == 2
    assert "; install kazanpy 99" in capsys.readouterr().err
    client.run(lambda: sys.modules.update(hidden=__import__("kazanpy"), kazanpy=None))
    try:
        assert main(words) == 2
    finally:
        client.run(lambda: sys.modules.update(kazanpy=sys.modules.pop("hidden")))
    assert "has no kazanpy" in capsys.readouterr().err
    assert os.listdir() == ["demo"]


def test_an_unreachable_scheduler(monkeypatch, capsys):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert main([*BATCH, "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}"]) == 2
    assert "cannot reach a Dask scheduler" in capsys.readouterr().err
