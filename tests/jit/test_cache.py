import gc
import os
import stat

import pytest

from kazanpy.errors import UsageError
from kazanpy.jit import cache, kernel
from kazanpy.jit.kinds import I32
from tests.cpus import CPUS

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
emitted = []


def scale(factor, n):
    emitted.append(factor)
    return n * factor


def run_afresh(factor=3):
    """As a new process would. Tells whether the kernel had to be compiled."""
    kernel._recent.clear()
    kernel._in_use.clear()
    emitted.clear()
    assert kernel.cached_kernel(scale, [I32], factor)(7) == 7 * factor
    return bool(emitted)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KAZANPY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_code_is_kept_by_its_settings(folder):
    assert [run_afresh(factor) for factor in (3, 3, 4, 3, 4)] == [True, False, True, False, False]
    assert [path.suffix for path in folder.iterdir()] == [".kernel"] * 2


def test_code_is_kept_in_memory():
    address = kernel.cached_kernel(scale, [I32], 9).address
    gc.collect()
    assert kernel.cached_kernel(scale, [I32], 9).address == address


def test_code_is_keyed_on_the_cpu_and_the_source(monkeypatch):
    for name in CPUS:
        monkeypatch.setenv("KAZANPY_CPU", name)
        assert [run_afresh(), run_afresh()] == [True, False]
    monkeypatch.setattr(cache, "source_version", lambda: "edited")
    assert run_afresh()


def test_an_unknown_cpu_is_explained(monkeypatch):
    monkeypatch.setenv("KAZANPY_CPU", "z80")
    with pytest.raises(UsageError, match="KAZANPY_CPU='z80'"):
        run_afresh()


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:20], lambda b: b[:-1], lambda b: b[:99] + b"\xcc" + b[100:]],
    ids=["empty", "no checksum", "truncated", "changed"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    run_afresh()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run_afresh(), run_afresh()] == [True, False]


def test_an_entry_under_the_wrong_name_is_ignored(folder):
    cache.write("one", b"code")
    (folder / "one.kernel").rename(folder / "two.kernel")
    assert cache.read("two") is None


@posix_only
def test_entries_are_private(folder, monkeypatch):
    run_afresh()
    (entry,) = folder.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, entry)] == [0o700, 0o600]
    entry.chmod(0o666)
    assert [run_afresh(), run_afresh()] == [True, False]
    monkeypatch.setattr(os, "geteuid", lambda: entry.stat().st_uid + 1)
    assert run_afresh()


@posix_only
def test_a_read_only_cache_is_still_read(folder):
    run_afresh()
    folder.chmod(0o500)
    assert [run_afresh(), run_afresh(4)] == [False, True]
    folder.chmod(0o700)


def test_a_cache_that_cannot_be_made_only_costs_time(folder):
    folder.write_text("a file")
    assert [run_afresh(), run_afresh()] == [True, True]
    assert folder.read_text() == "a file"


def test_a_tilde_that_names_nobody_is_a_plain_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KAZANPY_CACHE", "~no-such-user/cache")
    assert [run_afresh(), run_afresh()] == [True, False]


def test_off(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KAZANPY_CACHE", "off")
    assert [run_afresh(), run_afresh()] == [True, True]
    assert not list(tmp_path.iterdir())


def test_the_oldest_entries_go_first(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    monkeypatch.setattr(cache, "_TRIM_EVERY", 1)
    for age, key in enumerate(["newer", "older"]):
        cache.write(key, bytes(1000))
        os.utime(folder / f"{key}.kernel", (1000 - age, 1000 - age))
    (folder / "notes.txt").write_bytes(bytes(5000))
    cache.write("00", bytes(1000))
    assert sorted(path.stem for path in folder.iterdir()) == ["00", "newer", "notes"]
