"""Damages modules at random, and takes each as far as it will go."""

import random
import struct
from pathlib import Path

from kazanpy import device
from kazanpy.compilers import compile_glsl
from kazanpy.device.standalone import compile_stage
from kazanpy.errors import InternalError, KazanError, TimeLimitError
from kazanpy.shader.images.image_access import image_type
from kazanpy.shader.images.image_formats import DECLARED_FORMATS
from kazanpy.spirv.assembler import assemble
from kazanpy.spirv.checks import check_stage_code
from kazanpy.spirv.grammar import Dim, ExecutionModel, Op, instruction_syntax
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.resources import DescriptorKind
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import IntType
from tests.shader.running import SCREEN, glsl, stage_of

SHIPPED = ("lit.frag", "mesh.vert", "screen.vert", "textured.frag")
EDGES = (0, 1, 2, 3, 4, 8, 16, 31, 32, 64, 0xFFFF, 0x10000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
OPCODES = sorted(Op)
DECLARING = (
    Op.Decorate, Op.MemberDecorate, Op.EntryPoint, Op.ExecutionMode, Op.MemoryModel, Op.TypeImage
)  # fmt: skip
STORING = (Op.TypePointer, Op.Variable)


def seeds():
    here = Path(__file__).parent
    found = {name: (here.parents[2] / f"shaders/{name}.spv").read_bytes() for name in SHIPPED}
    for path in sorted((here / "seeds").iterdir()):
        text, kind = path.read_text(), path.suffix[1:]
        found[path.name] = assemble(text) if kind == "spvasm" else compile_glsl(text, kind)
    return found


class Mutant:
    """Each instruction is a list of words. Many changes keep a module nearly right, since those
    are the ones that get past the reader."""

    def __init__(self, data, generator):
        self.random, self.rows = generator, []
        words = struct.unpack(f"<{len(data) // 4}I", data)
        self.header, offset = list(words[:5]), 5
        self.kinds = {}  # by id: its type, or for what has no type, its sort
        while offset < len(words):
            row = list(words[offset : offset + (words[offset] >> 16)])
            offset += len(row)
            op = row[0] = Op(row[0] & 0xFFFF)
            syntax = instruction_syntax(op)
            if syntax.has_result:
                sort = "Type" if op.name.startswith("Type") else op.name
                self.kinds[row[1 + syntax.has_type]] = row[1] if syntax.has_type else sort
            if op not in (Op.Name, Op.MemberName, Op.SourceExtension):
                self.rows.append(row)

    def row(self):
        """More often than not, one in a function."""
        start = next((i for i, row in enumerate(self.rows) if row[0] == Op.Function), 0)
        rows = self.rows[start if self.random.random() < 0.5 else 0 :]
        return self.random.choice([row for row in rows if len(row) > 1])

    def place(self):
        row = self.row()
        return row, self.random.randrange(1, len(row))

    def flip_bit(self):
        row, index = self.place()
        row[index] ^= 1 << self.random.choice([*range(32), *range(5)])

    def edge_value(self):
        row, index = self.place()
        row[index] = self.random.choice(EDGES)

    def swap_id(self):
        row, index = self.place()
        row[index] = self.random.choice(list(self.kinds))

    def swap_like_id(self):
        row, index = self.place()
        kind = self.kinds.get(row[index], "Type")
        row[index] = self.random.choice([id for id, each in self.kinds.items() if each == kind])

    def change_constant(self):
        row = self.random.choice([row for row in self.rows if row[0] == Op.Constant] or self.rows)
        row[3:4] = [self.random.choice(EDGES)]

    def swap_target(self):
        labels = [id for id, kind in self.kinds.items() if kind == "Label"]
        rows = [row for row in self.rows if row[0] != Op.Label]
        places = [(row, i) for row in rows for i in range(1, len(row)) if row[i] in labels]
        row, index = self.random.choice(places or [self.place()])
        row[index] = self.random.choice(labels)

    def swap_type(self):
        types = [id for id, kind in self.kinds.items() if kind == "Type"]
        places = [(row, i) for row in self.rows for i in range(1, len(row)) if row[i] in types]
        row, index = self.random.choice(places)
        row[index] = self.random.choice(types)

    def declaration(self):
        """A copy or the original of one of the few rows that have enumerants."""
        index = self.random.choice([i for i, row in enumerate(self.rows) if row[0] in DECLARING])
        if self.random.random() < 0.2:
            self.rows.insert(index, list(self.rows[index]))
        return self.rows[index]

    def change_declaration(self):
        row = self.declaration()
        index = self.random.choice([len(row) - 1, self.random.randrange(1, len(row))])
        row[index] = self.random.randrange(self.random.choice([4, 16, 48]))

    def change_storage(self):
        """Of every pointer and variable in one class, so that they still agree."""
        places = [(row, 2 + (row[0] == Op.Variable)) for row in self.rows if row[0] in STORING]
        places = [(row, index) for row, index in places if index < len(row)]
        old, new = self.random.choice([row[i] for row, i in places]), self.random.randrange(13)
        for row, index in places:
            row[index] = new if row[index] == old else row[index]

    def swap_opcode(self):
        row = self.row()
        row[0] = OPCODES[(OPCODES.index(row[0]) + self.random.randint(-8, 8)) % len(OPCODES)]

    def resize(self):
        row = self.row()
        row[-1:] = self.random.choice([[], [row[-1]] * 2, [row[-1], self.random.choice(EDGES)]])

    def delete(self):
        del self.rows[self.random.randrange(len(self.rows))]

    def duplicate(self):
        index = self.random.randrange(len(self.rows))
        copy = list(self.rows[index])
        syntax = instruction_syntax(copy[0])
        if syntax.has_result and len(copy) > 2 and self.random.random() < 0.8:
            copy[1 + syntax.has_type] = self.header[3]
            self.header[3] += 1
        self.rows.insert(index + self.random.randint(0, 4), copy)

    def move(self):
        index = self.random.randrange(len(self.rows))
        self.rows.insert(max(0, index + self.random.randint(-12, 12)), self.rows.pop(index))

    def data(self):
        changes = [
            self.flip_bit, self.edge_value, self.swap_id, self.swap_like_id, self.swap_like_id,
            self.swap_type, self.swap_opcode, self.resize, self.delete, self.duplicate, self.move,
            self.change_constant, self.swap_target, self.change_declaration,
            self.change_declaration, self.change_storage,
        ]  # fmt: skip
        for change in self.random.choices(changes, k=self.random.choice([1, 1, 1, 2, 3])):
            change()
        words = self.header + [w for r in self.rows for w in (len(r) << 16 | r[0], *r[1:])]
        if self.random.random() < 0.05:  # which reaches the header, and lengths
            words[self.random.randrange(len(words))] ^= 1 << self.random.randrange(32)
        data = struct.pack(f"<{len(words)}I", *words)
        return data[: self.random.randrange(len(data))] if self.random.random() < 0.03 else data


def mutant(modules, number):
    generator = random.Random(number)
    return Mutant(generator.choice(list(modules.values())), generator).data()


def _descriptor(resource):
    if resource.kind in (DescriptorKind.UNIFORM_BUFFER, DescriptorKind.STORAGE_BUFFER):
        return device.Buffer(256)
    if resource.kind == DescriptorKind.SAMPLER:
        return device.Sampler()
    type = image_type(resource.type)
    plain = "R32_SINT" if isinstance(type.sampled_type, IntType) else "R32_SFLOAT"
    format = DECLARED_FORMATS.get(type.format, "D32_SFLOAT" if type.depth == 1 else plain)
    if type.dim == Dim.Buffer:
        return device.BufferView(device.Buffer(256), format)
    view = device.Image(format, 4, 4).view()
    combined = resource.kind == DescriptorKind.COMBINED_IMAGE_SAMPLER
    return device.CombinedImageSampler(view, device.Sampler()) if combined else view


def _command(stage):
    bindings = {(each.set, each.binding): [_descriptor(each)] * 2 for each in stage.resources}
    if stage.model == ExecutionModel.GLCompute:
        pipeline = device.ComputePipeline(stage)
        return device.Dispatch(pipeline=pipeline, groups=(2, 1, 1), bindings=bindings)
    vertex = [stage_of(glsl(SCREEN, "vert"))] if stage.model == ExecutionModel.Fragment else []
    integers = any(isinstance(slot.scalar, IntType) for slot in stage.outputs.slots)
    target = device.Image("R32G32B32A32_SINT" if integers else "R32G32B32A32_SFLOAT", 8, 4)
    draw = device.Draw(
        pipeline=device.GraphicsPipeline([*vertex, stage]), count=3, bindings=bindings
    )
    return device.RenderPass(colors=[device.Attachment(view=target.view())], draws=[draw])


_PATIENCE = 2
"""Seconds, compiling included."""


def attempt(data, *, run):
    """How far a module got. Only an error that explains the module's fault is caught. Shaders
    with inputs are compiled but not run, since nothing here feeds them."""
    outcome = "refused by the reader"
    try:
        stage = Stage(read_module(data, "mutant"))
        outcome = "refused by the checks"
        check_stage_code(stage)
        outcome = "refused by the compiler"
        if run and not stage.inputs.slots:
            device.record([_command(stage)]).submit(timeout=_PATIENCE)
            return "ran"
        compile_stage(stage)
    except InternalError:
        raise
    except TimeLimitError:
        return "timed out"
    except KazanError:
        return outcome
    return "compiled"
