"""A module's words, to change and add to."""

import struct
from collections import defaultdict

from kazanpy.spirv.grammar import Op, StorageClass
from kazanpy.spirv.module import Instruction, Module
from kazanpy.spirv.preamble import PREAMBLE
from kazanpy.spirv.spelling import string_words

Words = tuple[int, ...]
"""An opcode, and all that follows it."""

_SECTIONS = (
    (Op.Capability,),
    (Op.Extension,),
    (Op.ExtInstImport,),
    (Op.MemoryModel,),
    (Op.EntryPoint,),
    (Op.ExecutionMode, Op.ExecutionModeId),
    (Op.String, Op.Source, Op.SourceContinued, Op.SourceExtension),
    (Op.Name, Op.MemberName),
    (Op.ModuleProcessed,),
    tuple(op for op in PREAMBLE if "Decorat" in op.name),
)
_SECTION_OF: dict[int, int] = {op: index for index, ops in enumerate(_SECTIONS) for op in ops}
_DECLARATIONS, _CODE = len(_SECTIONS), len(_SECTIONS) + 1
_ABOUT_AN_ID = (Op.Name, Op.Decorate, Op.DecorateId, Op.DecorateString)


class Editor:
    def __init__(self, module: Module) -> None:
        self.module = module
        words = struct.unpack(f"<{len(module.data) // 4}I", module.data)
        self._header = words[:3]
        self._bound: int = words[3]
        self.version = max(words[1], 0x10300)  # the first with storage buffers
        self.original: dict[int, Words] = {}
        """By offset."""
        at = 5
        while at < len(words):
            self.original[at] = (words[at] & 0xFFFF, *words[at + 1 : at + (words[at] >> 16)])
            at += words[at] >> 16
        self.replaced: dict[int, list[Words]] = {}
        self._removed: set[int] = set()
        self._added: dict[int, list[Words]] = defaultdict(list)
        self._known: dict[Words, int] = {
            (each[0], *each[2:]): each[1]
            for each in self.original.values()
            if each[0] in (Op.TypeVoid, Op.TypeBool, Op.TypeInt, Op.TypeFloat, Op.TypeVector)
            or each[0] == Op.TypeFunction
            or (each[0] == Op.TypePointer and each[2] != StorageClass.Input)
        }

    def new_id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def remove(self, instruction: Instruction) -> None:
        self.replaced[instruction.offset] = []
        self._removed.add(instruction.result)

    def keep_functions(self, ids: set[int]) -> None:
        results = {each.offset: each for each in self.module.definitions.values()}
        keeping = True
        for offset, words in self.original.items():
            keeping = words[2] in ids if words[0] == Op.Function else keeping
            if not keeping:
                self.replaced[offset] = []
                if offset in results:
                    self.remove(results[offset])

    def declare(self, *words: int) -> None:
        self._added[_SECTION_OF.get(words[0], _DECLARATIONS)].append(words)

    def name(self, id: int, text: str) -> None:
        self.declare(Op.Name, id, *string_words(text))

    def type(self, op: Op, *operands: int) -> int:
        if (key := (op, *operands)) not in self._known:
            self._known[key] = self.new_id()
            self.declare(op, self._known[key], *operands)
        return self._known[key]

    def constant(self, type: int, *words: int) -> int:
        """Null, if there are no words."""
        op = Op.Constant if words else Op.ConstantNull
        if (key := (op, type, *words)) not in self._known:
            self._known[key] = self.new_id()
            self.declare(op, type, self._known[key], *words)
        return self._known[key]

    def variable(self, storage: StorageClass, pointee: int, *initializer: int) -> int:
        pointer, id = self.type(Op.TypePointer, storage, pointee), self.new_id()
        self.declare(Op.Variable, pointer, id, storage, *initializer)
        return id

    def variables(self) -> list[int]:
        added = (each[2] for each in self._added[_DECLARATIONS] if each[0] == Op.Variable)
        return [*self.module.variables, *added]

    def emit(self, *words: int) -> None:
        """Add to the code, after every function."""
        self._added[_CODE].append(words)

    def compute(self, op: Op, type: int, *operands: int) -> int:
        self.emit(op, type, id := self.new_id(), *operands)
        return id

    def finish(self) -> bytes:
        sections: list[list[Words]] = [[] for _ in range(_CODE + 1)]
        rest = _DECLARATIONS
        for offset, old in self.original.items():
            rest = _CODE if old[0] == Op.Function else rest
            if old[0] not in _ABOUT_AN_ID or old[1] not in self._removed:
                sections[_SECTION_OF.get(old[0], rest)] += self.replaced.get(offset, [old])
        words = [self._header[0], self.version, self._header[2], self._bound, 0]
        for index, section in enumerate(sections):
            for each in (*section, *self._added[index]):
                words += (len(each) << 16 | each[0], *each[1:])
        return struct.pack(f"<{len(words)}I", *words)
