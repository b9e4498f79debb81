"""The instructions that only a fragment shader has."""

import numpy as np
import pytest

from kazanpy.spirv.assembler import assemble
from tests.shader.running import UNTOUCHED, run, shade

Y, X = np.mgrid[:4, :8]
DISCARDS = {
    "Kill": "OpKill",
    "TerminateInvocation": "OpTerminateInvocation",
    "Demote": "OpDemoteToHelperInvocation OpBranch %after",
}


def test_derivatives():
    for kind in ("", "Fine", "Coarse"):
        body = f"""float v = 3 * X - 5 * Y;
            result = vec4(dFdx{kind}(v), dFdy{kind}(v), fwidth{kind}(v), 0);"""
        assert (run(body) == [3, -5, 8, 0]).all()


def test_a_critical_section_runs_once_for_each_fragment():
    declarations = """#extension GL_ARB_fragment_shader_interlock : require
        layout(pixel_interlock_ordered) in; layout(binding = 0) coherent buffer B { int n[]; };"""
    body = "beginInvocationInterlockARB(); n[8 * Y + X] += X; endInvocationInterlockARB();"
    counts = np.ones((4, 8), np.int32)
    run(body, declarations, bound=[counts])
    assert (counts == 1 + X).all()


@pytest.mark.parametrize("name", DISCARDS)
def test_discards(name):
    module = assemble(f"""
        OpCapability Shader OpCapability DemoteToHelperInvocation OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main "main" %position %result OpExecutionMode %main OriginUpperLeft
        OpDecorate %position BuiltIn FragCoord OpDecorate %result Location 0
        %void = OpTypeVoid %action = OpTypeFunction %void %bool = OpTypeBool
        %float = OpTypeFloat 32 %vec4 = OpTypeVector %float 4 %three = OpConstant %float 3
        %in = OpTypePointer Input %vec4 %position = OpVariable %in Input
        %out = OpTypePointer Output %vec4 %result = OpVariable %out Output
        %zeros = OpConstantNull %vec4
        %main = OpFunction %void None %action %entry = OpLabel
        %xyzw = OpLoad %vec4 %position %x = OpCompositeExtract %float %xyzw 0
        %left = OpFOrdLessThan %bool %x %three
        OpSelectionMerge %after None OpBranchConditional %left %drop %after
        %drop = OpLabel {DISCARDS[name]}
        %after = OpLabel %helper = OpIsHelperInvocationEXT %bool
        %color = OpSelect %vec4 %helper %zeros %xyzw OpStore %result %color
        OpReturn OpFunctionEnd""")
    assert (shade(module)[..., 0] == np.where(X < 3, UNTOUCHED, X + 0.5)).all()
