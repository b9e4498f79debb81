import pytest

from kazanpy.compilers import includes
from kazanpy.compilers.sources import open_source
from kazanpy.errors import CompileError


def doubling(folder, suffix, head="", copies=2, levels=40):
    for level in range(levels):
        (folder / f"{level}.h").write_text(head + f'#include "{level + 1}.h"\n' * copies)
    (folder / f"{levels}.h").write_text("float leaf;\n")
    (folder / f"main.{suffix}").write_text('#include "0.h"\n')
    return folder / f"main.{suffix}"


@pytest.mark.parametrize("suffix", ["comp", "slang", "hlsl"])
def test_doubling_includes_are_refused_with_one_read_of_each(tmp_path, monkeypatch, suffix):
    reads, read = [], includes.read_file
    monkeypatch.setattr(includes, "read_file", lambda *a: reads.append(a[0]) or read(*a))
    with pytest.raises(CompileError, match="over 16,384 includes"):
        open_source(doubling(tmp_path, suffix), "comp")
    assert len(reads) == 42


@pytest.mark.parametrize("suffix", ["comp", "slang"])
def test_pragma_once_stops_the_doubling(tmp_path, suffix):
    source = open_source(doubling(tmp_path, suffix, "#pragma once\n"), "comp")
    assert "float leaf" in source.identity


@pytest.mark.parametrize("suffix", ["comp", "slang"])
def test_too_deep_a_chain(tmp_path, suffix):
    with pytest.raises(CompileError, match="256 deep"):
        open_source(doubling(tmp_path, suffix, copies=1, levels=300), "comp")
