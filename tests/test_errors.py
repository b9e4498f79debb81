"""A UsageError is a ValueError, and yet is not mistaken for one of numpy's or Python's."""

import pytest

import kazanpy as kz

TRIANGLE = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]


def test_it_is_caught_as_either():
    for kind in (ValueError, kz.KazanError):
        with pytest.raises(kind):
            kz.Image((0, 0))


def test_a_meshs_error_keeps_its_words():
    with pytest.raises(kz.UsageError, match=r"^`colors` must be"):
        kz.Model(TRIANGLE, [[0, 1, 2]], colors=[2.0, 0.0, 0.0])


def test_a_readers_error_keeps_its_words(tmp_path, monkeypatch):
    def refuse(*_):
        raise kz.UsageError("its own words")

    monkeypatch.setattr("kazanpy.model.stl.read", refuse)
    (path := tmp_path / "a.stl").write_text("solid")
    with pytest.raises(kz.UsageError, match=r"a\.stl: its own words$"):
        kz.load_model(path)
