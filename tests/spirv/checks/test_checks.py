"""Each rule refuses what the specification forbids, and says where."""

import re

import pytest

from kazanpy.device.standalone import compile_stage
from kazanpy.errors import InternalError, LimitError, SpirvError, UnsupportedError
from kazanpy.jit.graph.target import current_target
from kazanpy.jit.llvm import backend
from kazanpy.shader import instructions
from kazanpy.spirv import limits
from kazanpy.spirv.checks import check_stage_code
from kazanpy.spirv.checks.rules import RULES
from kazanpy.spirv.checks.signatures import GLSL_SIGNATURES, SIGNATURES
from kazanpy.spirv.grammar import GLSL, Op, glsl_syntax, instruction_syntax
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from tests.shader.running import run
from tests.spirv.modules import glsl, shader

VALUES = """
%one = Constant %float 0x3F800000; %yes = ConstantTrue %bool; %subgroup = Constant %int 3
%v2 = ConstantNull %vec2; %v3 = ConstantNull %vec3; %m = ConstantNull %mat4
%pair = TypeStruct %int %float; %to_pair = TypePointer StorageClass.Private %pair
%to_int = TypePointer StorageClass.Private %int; %g = Variable %to_pair StorageClass.Private
%image = TypeImage %float Dim.D3 0 0 0 1 0; %sampled = TypeSampledImage %image; %s = Undef %sampled
%takes_int = TypeFunction %int %int
%in = TypePointer StorageClass.Input %int; %index = Variable %in StorageClass.Input
"""
FUNCTION = """%f = Function %int 0 %takes_int; %n = FunctionParameter %int; %start = Label
ReturnValue %n; FunctionEnd"""
IF = "SelectionMerge %end 0; BranchConditional %yes %then %end; %then = Label"
LOOP = "Branch %head; %head = Label; LoopMerge %end %next 0; Branch %body; %body = Label"
VARYING = "%i = Load %int %index; %c = IEqual %bool %i %two"


def stage_of(body="", declarations="", notes="", functions=FUNCTION, **options):
    notes += '; %std = ExtInstImport "GLSL.std.450"'
    notes += "; Decorate %index Decoration.BuiltIn BuiltIn.VertexIndex"
    return Stage(read_module(shader(notes, VALUES + declarations, body, functions, **options)))


@pytest.mark.parametrize(
    ("body", "op", "message"),
    [
        ("%x = IAdd %int %two %one", "IAdd", "type float, where it needs a scalar 32-bit integer"),
        ("%x = FAdd %vec2 %v2 %v3", "FAdd", "a vector of 2 32-bit floats"),
        ("%x = FAdd %double %one %one", "FAdd", "64-bit float"),
        ("%x = FAdd %mat4 %m %m", "FAdd", "result has the type mat4"),
        ("%x = FNegate %float %float", "FNegate", "is not a value"),
        ("%x = MatrixTimesVector %vec4 %m %v3", "MatrixTimesVector", "vector of 4"),
        ("%x = IAddCarry %pair %two %two", "IAddCarry", "a struct of"),
        ("%x = Bitcast %vec2 %two", "Bitcast", "64 bits"),
        ("%x = Select %float %two %one %one", "Select", "bool"),
        ("%x = SDot %int %two %two", "SDot", "vector"),
        ("%x = ExtInst %float %std GLSL.Pow %one", "ExtInst", "Pow, it takes 2 operands"),
        ("%x = ExtInst %vec2 %std GLSL.Cross %v2 %v2", "ExtInst", "vector of 3"),
        ("%x = ExtInst %float %std 999 %one", "ExtInst", "no instruction 999"),
        ("%x = CompositeConstruct %vec4 %v2 %one", "CompositeConstruct", "4 parts, but it gives 3"),
        ("%x = CompositeConstruct %pair %one %two", "CompositeConstruct", "needs int"),
        ("%x = CompositeExtract %float %v2 2", "CompositeExtract", "no part 2"),
        ("%x = CompositeInsert %vec2 %two %v2 0", "CompositeInsert", "needs float"),
        ("%x = VectorShuffle %vec2 %v2 %v3 0 5", "VectorShuffle", "past the 5"),
        ("%x = Load %int %g", "Load", "needs struct"),
        ("Store %two %two", "Store", "needs a pointer"),
        ("%x = AccessChain %to_int %g %two", "AccessChain", "no part 2"),
        ("%x = AccessChain %to_int %g", "AccessChain", "points to a int"),
        ("%x = ArrayLength %uint %g 0", "ArrayLength", "not a runtime array"),
        ("%x = ConvertUToPtr %to_int %two", "ConvertUToPtr", "has no address"),
        ("%x = AtomicIAdd %int %g %two %two %two", "AtomicIAdd", "a pointer to a scalar"),
        ("ControlBarrier %one %two %two", "ControlBarrier", "integer constant"),
        ("%x = GroupNonUniformElect %bool %two", "GroupNonUniformElect", "must be Subgroup"),
        ("%x = GroupNonUniformIAdd %int %subgroup 3 %two", "GroupNonUniformIAdd", "cluster size"),
        ("%x = ImageSampleExplicitLod %vec4 %s %v2 2 %one", "ImageSampleExplicitLod", "3 coord"),
        ("%x = ImageSampleExplicitLod %vec4 %s %v3 2 %two", "ImageSampleExplicitLod", "float"),
        ("%x = ImageFetch %vec4 %s %two", "ImageFetch", "needs an image"),
        ("%x = DPdx %float %one", "DPdx", "a vertex shader cannot"),
        ("%x = FunctionCall %int %f", "FunctionCall", "takes 1 arguments"),
        ("%x = FunctionCall %int %f %one", "FunctionCall", "needs int"),
        ("%x = FunctionCall %int %two", "FunctionCall", "not a function"),
        ("ReturnValue %two; %a = Label", "ReturnValue", "needs void"),
        ("%x = IAdd %int %x %two", "IAdd", "does not define"),
        ("%x = IAdd %int %n %two", "IAdd", "does not define"),
        (f"{IF}; %x = Not %int %two; Branch %end; %end = Label; %y = Not %int %x", "Not", "define"),
        (f"{IF}; Branch %end; %end = Label; %x = Phi %int %two %then", "Phi", "predecessor"),
        (f"{IF}; Branch %end; %end = Label; %x = Phi %int %two %then %one %entry", "Phi", "int"),
        (f"{IF}; Branch %end; %end = Label; %x = Phi %int %two %then %x %entry", "Phi", "define"),
        (f"{IF}; Branch %a; %end = Label; Branch %a; %a = Label", "Branch", "in the middle"),
        ("SelectionMerge %a 0; Branch %a; %a = Label", "SelectionMerge", "before OpBranch"),
        ("Branch %entry; %a = Label", "Branch", "does not head its loop"),
        (f"{LOOP}; Branch %head; %next = Label; Return; %end = Label", "Branch", "continue target"),
        (
            f"{LOOP}; SelectionMerge %end 0; BranchConditional %yes %next %end; %next = Label;"
            "Branch %head; %end = Label",
            "SelectionMerge",
            "from outside",
        ),
    ],
)
def test_wrong_code(body, op, message):
    with pytest.raises(SpirvError, match=rf"^Op{op} at word \d+ of shader: .*{message}"):
        check_stage_code(stage_of(body))


@pytest.mark.parametrize(
    ("notes", "declarations", "message"),
    [
        ("", "%x = Variable %to_int StorageClass.Private %one", "OpVariable.*needs int"),
        (
            "",
            "%two_ints = TypeStruct %int %int; %nest = TypeStruct %two_ints;"
            "%p = ConstantNull %pair; %c = ConstantComposite %nest %p;"
            "%t = TypePointer StorageClass.Private %nest; %x = Variable %t StorageClass.Private %c",
            "OpConstantComposite.*is needed",
        ),
        (
            "Decorate %x Decoration.BuiltIn BuiltIn.Position",
            "%t = TypePointer StorageClass.Output %vec3; %x = Variable %t StorageClass.Output",
            "OpVariable.*Position has the type vec3, where it needs a vector of 4 32-bit floats",
        ),
    ],
)
def test_wrong_declarations(notes, declarations, message):
    type = "%to_int" if "%t " not in declarations else "%t"
    with pytest.raises(SpirvError, match=message):
        check_stage_code(stage_of(f"%y = CopyObject {type} %x", declarations, notes))


def test_an_error_gives_the_line_and_the_word():
    stage = stage_of("Line %file 14 0; %x = Not %int %one", notes='%file = String "lit.frag"')
    with pytest.raises(SpirvError, match=r"line 14 of lit\.frag") as caught:
        compile_stage(stage)
    offset = 4 * int(re.search(r"word (\d+)", str(caught.value))[1])
    assert stage.module.data[offset] == Op.Not


def test_signedness_does_not_matter():
    compile_stage(stage_of("%x = FunctionCall %uint %f %two; %y = CopyObject %int %x"))


@pytest.mark.parametrize(
    "body",
    [
        "%u = Undef %to_int; Store %u %two; %x = Load %int %u",
        "%u = Undef %to_int; %x = PtrEqual %bool %u %u",
        "%x = ImageSampleExplicitLod %vec4 %s %v3 2 %one",
        f"{VARYING}; %x = Select %sampled %c %s %s; %y = Image %image %x",
    ],
)
def test_using_an_undefined_pointer_or_image_is_explained(body):
    with pytest.raises(SpirvError, match="at word"):
        compile_stage(stage_of(body))


def test_every_instruction_that_compiles_is_checked():
    has_operands = {op for op in instructions.HANDLERS if instruction_syntax(op).operands}
    assert has_operands - RULES.keys() == set()


def test_signatures_cover_the_grammars_operands():
    for op, signature in SIGNATURES.items():
        ids = [each for each in instruction_syntax(op).operands if each.kind.startswith("Id")]
        assert op in (Op.BranchConditional, Op.Switch) or len(signature.operands) >= len(ids), op
    for each in GLSL:
        assert len(GLSL_SIGNATURES[each].operands) == len(glsl_syntax(each).operands), each


def test_a_cache_hit_checks_nothing(monkeypatch):
    run("result = vec4(31);")
    monkeypatch.setattr("kazanpy.spirv.checks.check_stage_code", pytest.fail)
    assert (run("result = vec4(31);") == 31).all()


def test_a_fault_of_our_own_names_the_instruction(monkeypatch):
    monkeypatch.setitem(instructions.HANDLERS, Op.Not, lambda *_: 1 / 0)
    with pytest.raises(InternalError, match=r"OpNot at word \d+.*ZeroDivisionError"):
        compile_stage(stage_of("%x = Not %int %two"))


def test_bad_llvm_code_is_an_error():
    with pytest.raises(InternalError, match="LLVM"):
        backend.prepare("define i32 @f() { %a = add i32 %a, 1\n ret i32 %a }", current_target())


def nested_branches(depth):
    heads = "".join(
        f"SelectionMerge %end{n} 0; BranchConditional %c %in{n} %end{n}; %in{n} = Label;"
        for n in range(depth)
    )
    tails = "".join(f"Branch %end{n}; %end{n} = Label;" for n in reversed(range(depth)))
    return stage_of(f"{VARYING}; {heads} {tails}")


def nested_calls(depth):
    calls = [f"%r{n} = FunctionCall %void %f{n}" for n in range(depth)]
    functions = "".join(
        f"%f{n} = Function %void 0 %fn; %l{n} = Label; {call}; Return; FunctionEnd;"
        for n, call in enumerate([*calls[1:], ""])
    )
    return stage_of(calls[0], functions=functions)


@pytest.mark.parametrize("nested", [nested_branches, nested_calls])
def test_nesting_works_up_to_its_limit(nested):
    compile_stage(nested(limits.MAX_NESTING))
    with pytest.raises(LimitError, match="levels deep"):
        check_stage_code(nested(limits.MAX_NESTING + 1))


def test_types_nest_up_to_their_limit():
    depth = limits.MAX_TYPE_NESTING
    types = "".join(f"%t{n + 1} = TypeStruct %t{n};" for n in range(depth))
    types += f"%p = TypePointer StorageClass.Function %t{depth}; %z = ConstantNull %t{depth}"
    body = f"""%v = Variable %p StorageClass.Function; {VARYING}; Branch %head; %head = Label
    %old = Load %t{depth} %v; %new = CompositeInsert %t{depth} %two %old {"0 " * depth}
    %either = Select %t{depth} %c %new %z; Store %v %either; LoopMerge %end %head 0
    BranchConditional %c %head %end; %end = Label"""
    compile_stage(stage_of(body, types.replace("%t0", "%int")))


def test_loops_nest_through_calls_up_to_their_limit():
    def nested(depth):
        head = "for (int i = 0; i < 2; i++) "
        source = f"void f() {{ {head * (depth - 9)}; }} void main() {{ {head * 9} f(); }}"
        return Stage(read_module(glsl(source)))

    check_stage_code(nested(limits.MAX_LOOP_NESTING))
    with pytest.raises(LimitError, match="nests loops"):
        check_stage_code(nested(limits.MAX_LOOP_NESTING + 1))


@pytest.mark.parametrize("leaf", ["%float", ""])
@pytest.mark.parametrize(
    "use", ["%x = Variable %p StorageClass.Function", "%x = CopyObject %t40 %z"]
)
def test_an_exponential_type_is_refused(leaf, use):
    types = "".join(f"%t{n + 1} = TypeStruct %t{n} %t{n};" for n in range(40))
    rest = "%p = TypePointer StorageClass.Function %t40; %z = ConstantNull %t40"
    with pytest.raises(LimitError, match="too large"):
        compile_stage(stage_of(use, f"%t0 = TypeStruct {leaf}; {types} {rest}"))


def test_too_many_descriptors():
    source = "layout(binding = 0) uniform sampler2D all[1 << 28];"
    source += "void main() { gl_Position = texture(all[1], vec2(0)); }"
    with pytest.raises(LimitError, match=r"OpVariable.*`all`.*268,435,456 descriptors"):
        Stage(read_module(glsl(source)))


def test_a_pointer_to_a_private_variable_in_a_large_array():
    types = """%size = Constant %int 99; %array = TypeArray %to_int %size; %u = Undef %to_int
    %to_array = TypePointer StorageClass.Function %array
    %to_pointer = TypePointer StorageClass.Function %to_int"""
    body = """%a = Variable %to_array StorageClass.Function
    %p = AccessChain %to_pointer %a %two; Store %p %u"""
    with pytest.raises(UnsupportedError, match=r"OpStore.*cannot be kept in memory"):
        compile_stage(stage_of(body, types))


def test_too_large_a_module_or_id_bound():
    data = shader()
    with pytest.raises(LimitError, match="limit for a module"):
        read_module(data + bytes(limits.MAX_MODULE_BYTES))
    with pytest.raises(SpirvError, match="id bound"):
        read_module(data[:12] + (limits.MAX_ID_BOUND + 1).to_bytes(4, "little") + data[16:])
