"""One mip level of an image in native code: its sizes, and loads of its texels."""

from collections.abc import Sequence

from kazanpy.jit.control import Var, when
from kazanpy.jit.kinds import I32, I64
from kazanpy.jit.lanes import any_lane, permute, shuffle
from kazanpy.jit.memory import Array, Pointer, Record
from kazanpy.jit.ops import bitcast, maximum, shift_right_unsigned
from kazanpy.jit.program import has_feature, lane_count
from kazanpy.jit.value import Value, broadcast, constant
from kazanpy.texel.descriptor import LEVEL_SLOTS, ViewState


def _look_up(table: Array, level: Value) -> Value:
    if level.uniform or not has_feature("avx2"):
        entry: Value = table[level]
        return entry
    return permute(table.vector(0, LEVEL_SLOTS), level)


def _load_two_words(pointer: Pointer) -> list[Value]:
    """A gather costs the same for each element whether that has 32 bits or 64."""
    both = bitcast(pointer.load(I64), I32)
    return [shuffle(both, range(first, both.lanes, 2)) for first in (0, 1)]


class Level:
    """`number` must be a level that the view has, in every lane.

    A texel's offset is the sum of `start`, its planes' pitches and a `step` along each axis. That
    is in bytes; but in a compressed level it is twice the block's, which leaves the low four bits
    for the texel's number in the block.
    """

    def __init__(self, image: Record, view: ViewState, number: Value) -> None:
        self._format, self.texel_size = view.format, view.format.size
        self.sizes: list[Value] = [image.width, image.height, image.depth]
        if number.constant != 0:
            self.sizes = [maximum(size >> number, 1) for size in self.sizes]
        self.start = _look_up(image.level_offset, number)
        self.plane_pitch = _look_up(image.plane_pitch, number)
        step, columns = constant(I32, self.texel_size), self.sizes[0]
        if view.format.is_compressed:
            self.start, self.plane_pitch = 2 * self.start, 2 * self.plane_pitch
            step, columns = 2 * step, columns + 3 >> 2
        self._strides = [step, columns * step, self.plane_pitch]
        # Not steady, even if the record is: the load is only safe where it is written.
        self._texels = Pointer(image.address.address)

    def step(self, axis: int, index: Value) -> Value:
        if self._format.is_compressed and axis < 2:
            return (index >> 2) * self._strides[axis] + ((index & 3) << 2 * axis)
        return index * self._strides[axis]

    def load(self, offset: Value) -> list[Value]:
        """The words of a texel, in the `decoded` format."""
        if not self._format.is_compressed:
            return self._load_bytes(offset)
        from kazanpy.texel.blocks import decode_texel

        block = self._load_bytes(shift_right_unsigned(offset, 4) << 3)
        return decode_texel(self._format, block, offset & 15)

    def _load_bytes(self, offset: Value) -> list[Value]:
        """The image's padding covers a short texel."""
        count = -(-self.texel_size // 4)
        if offset.uniform:
            return [(self._texels + 4 * word + offset).load(I32) for word in range(count)]
        words: list[Value] = []
        while len(words) < count:
            pointer = self._texels + 4 * len(words) + offset
            words += _load_two_words(pointer) if count - len(words) > 1 else [pointer.load(I32)]
        return words

    def load_pairs(self, rows: Sequence[Value], left: Value, right: Value) -> list[list[Value]]:
        """Texels `left` and `right` of each row in turn. Where they are neighbours, which is
        nearly always, one load brings both."""
        size = self.texel_size
        if size not in (1, 2, 4):
            return [self.load(row + self.step(0, x)) for row in rows for x in (left, right)]
        lefts, rights = [], []
        for row in rows:
            pointer = self._texels + broadcast(row + left * size, lane_count())
            if size == 4:
                first, second = _load_two_words(pointer)
            else:
                first = pointer.load(I32)
                second = shift_right_unsigned(first, 8 * size)
            lefts.append(first)
            rights.append(Var(second))
        apart = right != left + 1
        with when(any_lane(apart)):
            for row, word in zip(rows, rights, strict=True):
                word.value = self.load(row + right * size)[0]
        return [[word] for x, y in zip(lefts, rights, strict=True) for word in (x, y.value)]
