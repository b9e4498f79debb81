"""The capabilities and extensions that a module's instructions call for."""

from collections.abc import Iterable, Iterator

from kazanpy.errors import UsageError
from kazanpy.spirv.builder.ids import Id, Written, innermost
from kazanpy.spirv.grammar import Capability, Dim, Op, StorageClass, Syntax
from kazanpy.spirv.operands import MalformedError
from kazanpy.spirv.spelling import enumerant_rules, extension_of

_OPENCL = (Capability.Kernel, Capability.Addresses)
_WIDTHS = {
    (Op.TypeInt, 8): Capability.Int8,
    (Op.TypeInt, 16): Capability.Int16,
    (Op.TypeInt, 64): Capability.Int64,
    (Op.TypeFloat, 16): Capability.Float16,
    (Op.TypeFloat, 64): Capability.Float64,
}
_STORAGE = {
    (StorageClass.StorageBuffer, 8): Capability.StorageBuffer8BitAccess,
    (StorageClass.StorageBuffer, 16): Capability.StorageBuffer16BitAccess,
    (StorageClass.PhysicalStorageBuffer, 8): Capability.StorageBuffer8BitAccess,
    (StorageClass.PhysicalStorageBuffer, 16): Capability.StorageBuffer16BitAccess,
    (StorageClass.Uniform, 8): Capability.UniformAndStorageBuffer8BitAccess,
    (StorageClass.Uniform, 16): Capability.UniformAndStorageBuffer16BitAccess,
    (StorageClass.PushConstant, 8): Capability.StoragePushConstant8,
    (StorageClass.PushConstant, 16): Capability.StoragePushConstant16,
    (StorageClass.Input, 16): Capability.StorageInputOutput16,
    (StorageClass.Output, 16): Capability.StorageInputOutput16,
}
_STORAGE_IMAGES = {
    Dim.D1: Capability.Image1D,
    Dim.Rect: Capability.ImageRect,
    Dim.Buffer: Capability.ImageBuffer,
}
_DOTS = (Op.SDot, Op.UDot, Op.SUDot, Op.SDotAccSat, Op.UDotAccSat, Op.SUDotAccSat)


class Needs:
    def __init__(self, version: tuple[int, int]) -> None:
        self.version = version
        self.choices: dict[tuple[Capability, ...], None] = {(Capability.Shader,): None}
        self.extensions: set[str] = set()

    def check(self, kind: str, rule: Syntax) -> None:
        """Refuse what is newer than the module, unless an extension may bring it."""
        if not self._available(kind, rule) and rule.version:
            raise MalformedError(
                f"{rule.name} needs SPIR-V 1.{rule.version[1]}. Give the builder that version"
            )

    def _is_core(self, rule: Syntax) -> bool:
        return rule.version is not None and rule.version <= self.version

    def _available(self, kind: str, rule: Syntax) -> bool:
        if self._is_core(rule) or extension_of(kind, rule):
            return True
        bringers = () if kind == "Capability" else map(_rule, rule.capabilities)
        return any(extension_of("Capability", each) for each in bringers)

    def note(self, written: Written, rules: Iterable[tuple[str, Syntax]]) -> None:
        for kind, rule in rules:
            self._note_extension(kind, rule)
            choice = tuple(each for each in rule.capabilities if each not in _OPENCL)
            if choice and kind != "Capability":
                self.choices[choice] = None
        self.choices |= {(each,): None for each in _unwritten_rules(written)}
        if written.op == Op.Extension:
            self.extensions.add(written.operands[0])
        elif written.op == Op.ExtInstImport and written.operands[0].startswith("NonSemantic."):
            self.extensions.update(["SPV_KHR_non_semantic_info"] * (self.version < (1, 6)))

    def _note_extension(self, kind: str, rule: Syntax) -> None:
        if not self._is_core(rule) and (extension := extension_of(kind, rule)):
            self.extensions.add(extension)

    def settle(self) -> tuple[list[Capability], list[str]]:
        """Where any of several capabilities will do, prefer one that is there anyway."""
        declared: list[Capability] = []
        implied: set[Capability] = set()
        final = Needs(self.version)
        for choice in sorted(self.choices, key=len):
            redundant = choice == (Capability.Matrix,)  # Shader implies it
            if redundant or (len(choice) > 1 and not implied.isdisjoint(choice)):
                continue
            usable = [each for each in choice if self._available("Capability", _rule(each))]
            if not usable:
                raise UsageError(f"capability {choice[0].name} needs a later SPIR-V version.")
            declared.append(usable[0])
            implied.update(_closure(usable[0]))
        for capability in implied:
            final._note_extension("Capability", _rule(capability))
        return sorted(declared), sorted(self.extensions | final.extensions)


def _rule(capability: Capability) -> Syntax:
    return enumerant_rules("Capability", capability)[0]


def _closure(capability: Capability) -> Iterator[Capability]:
    yield capability
    for implied in _rule(capability).capabilities:
        yield from _closure(implied)


def _widths(type: Id) -> set[int]:
    found, seen, pending = set(), set(), [type]
    while pending:
        type = innermost(pending.pop())
        if type.op in (Op.TypeInt, Op.TypeFloat):
            found.add(type.operands[0])
        elif type.op == Op.TypeStruct and type not in seen:
            seen.add(type)
            pending += type.operands
    return found


def _unwritten_rules(written: Written) -> Iterator[Capability]:
    """The rules that are in the specification's prose, and not in its grammar."""
    op, operands = written.op, written.operands
    types = [each.type for each in operands if isinstance(each, Id) and each.type]
    if op == Op.Capability:
        yield Capability(operands[0])
    elif op in (Op.TypeInt, Op.TypeFloat):
        if (op, operands[0]) in _WIDTHS and (op == Op.TypeInt or len(operands) == 1):
            yield _WIDTHS[op, operands[0]]
    elif op == Op.TypePointer:
        keys = [(operands[0], width) for width in _widths(operands[1])]
        yield from (_STORAGE[key] for key in keys if key in _STORAGE)
    elif op == Op.TypeImage:
        _, dim, _, arrayed, multisampled, sampled, *_ = operands
        storage = sampled == 2 and dim != Dim.SubpassData
        if dim == Dim.Cube and arrayed:
            yield Capability.ImageCubeArray if storage else Capability.SampledCubeArray
        if storage and dim in _STORAGE_IMAGES:
            yield _STORAGE_IMAGES[dim]
        if storage and multisampled:
            yield Capability.StorageImageMultisample
            yield from [Capability.ImageMSArray] * arrayed
    elif op in _DOTS and types:
        if types[0].op != Op.TypeVector:
            yield Capability.DotProductInput4x8BitPacked
        elif _widths(types[0]) == {8} and types[0].operands[1] == 4:
            yield Capability.DotProductInput4x8Bit
        else:
            yield Capability.DotProductInputAll
    elif op.name.startswith("Atomic") and types and types[0].op == Op.TypePointer:
        pointee = types[0].operands[1]
        if pointee.op == Op.TypeInt and pointee.operands[0] == 64:
            yield Capability.Int64Atomics
