"""Shaders as people save them compute what clean ones do."""

import numpy as np
import pytest

import kazanpy as kz
from kazanpy.compilers import glsl
from kazanpy.compilers.programs import package_folder
from kazanpy.compilers.stored import load_spirv, store_spirv
from kazanpy.spirv.assembler import assemble
from tests.saving import COMPOSED, DECOMPOSED, SAVED_AS, save

SLANG = """#include "{}"
RWStructuredBuffer<uint> data;
[shader("compute")] [numthreads(1, 1, 1)]
void main() {{
    data[0] = GAIN;
}}
"""
SOURCES = {
    "comp": """#version 450
#include "{}"
layout(binding = 0) buffer Data {{ uint data[]; }};
void main() {{
    data[0] = GAIN;
}}
""",
    "slang": SLANG,
    "hlsl": SLANG,
    "zig": """const Data = extern struct {{ values: @SpirvType(.{{ .runtime_array = u32 }}) }};
const data = @extern(*addrspace(.storage_buffer) Data, .{{
    .name = "data",
    .decoration = .{{ .descriptor = .{{ .set = 0, .binding = 0 }} }},
}});
export fn apply() callconv(.{{ .spirv_kernel = .{{ .x = 1, .y = 1, .z = 1 }} }}) void {{
    data.values[0] = @import("{}").GAIN;
}}
""",
}
ASSEMBLY = """OpCapability Shader ; café
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%start = OpLabel
  OpReturn
OpFunctionEnd
"""
ZIG = pytest.param(
    "zig", marks=pytest.mark.skipif(not package_folder("ziglang"), reason="needs the `zig` extra")
)


def files(suffix, main, written, included):
    header = "pub const GAIN = 7;\n" if suffix == "zig" else "// café\n#define GAIN 7\n"
    end = ".zig" if suffix == "zig" else ".h"
    return {main: SOURCES[suffix].format(written + end), included + end: header}


def result(path):
    data = np.zeros(1, np.uint32)
    kz.dispatch(kz.Shader(path), 1, uniforms={"data": data})
    return data[0]


@pytest.mark.parametrize("way", SAVED_AS)
def test_glsl_and_its_includes(tmp_path, way):
    save(tmp_path, files("comp", "a.comp", "gain", "gain"), SAVED_AS[way])
    assert result(tmp_path / "a.comp") == 7


@pytest.mark.parametrize("suffix", ["slang", ZIG])
def test_compilers_that_open_files_themselves(tmp_path, suffix):
    def encode(text):
        text = SAVED_AS["tabs"](text.rstrip()).decode()
        return SAVED_AS["byte-order mark"](text.replace("\n", "\r\n"))

    name = f"{COMPOSED}/{COMPOSED}.{suffix}"
    save(tmp_path, files(suffix, name, "gain", f"{COMPOSED}/gain"), encode)
    assert result(tmp_path / name) == 7


@pytest.mark.parametrize("suffix", ["comp", "slang", "hlsl", ZIG])
def test_paths_from_windows_and_macos(tmp_path, suffix):
    name = f"in/{DECOMPOSED}.{suffix.upper()}"
    written = rf"{COMPOSED}\\gain" if suffix == "zig" else rf"..\in\{COMPOSED}\gain"
    sources = files(suffix, name, written, f"in/{DECOMPOSED}/Gain")
    save(tmp_path, sources, SAVED_AS["UTF-16 with CRLF"])
    assert result(tmp_path / name) == 7


def test_errors_name_the_users_file_and_not_its_clean_copy(tmp_path):
    save(tmp_path, {"a.SLANG": SLANG.format("b.h"), "b.h": "\nint x = nothing;\n"})
    with pytest.raises(kz.CompileError) as error:
        kz.Shader(tmp_path / "a.SLANG")
    assert str(error.value).startswith(f"{tmp_path / 'a.SLANG'} does not compile")
    assert f"{tmp_path / 'b.h'}:2:" in str(error.value)


@pytest.mark.parametrize("way", SAVED_AS)
def test_assembly(tmp_path, way):
    save(tmp_path, {"a.SPVASM": ASSEMBLY}, SAVED_AS[way])
    assert load_spirv(tmp_path / "a.SPVASM") == assemble(ASSEMBLY)


@pytest.mark.parametrize("way", [way for way in SAVED_AS if way != "tabs"])
def test_a_stored_module_outlasts_saving_and_a_trip_through_macos(tmp_path, monkeypatch, way):
    sources = files("comp", f"{COMPOSED}.comp", "gain", "gain")
    save(tmp_path, sources)
    module = store_spirv(tmp_path / f"{COMPOSED}.comp").read_bytes()
    hashes = f"{COMPOSED}.comp.sha256"
    save(tmp_path, sources | {hashes: (tmp_path / hashes).read_text()}, SAVED_AS[way])
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_name(path.name.replace(COMPOSED, DECOMPOSED)))
    monkeypatch.delattr(glsl, "compile_expanded")
    assert load_spirv(tmp_path / f"{DECOMPOSED}.comp") == module
