"""Transfers as the executor sees them: records whose numbers may be anything."""

import copy
import pickle
import random
import threading

import numpy as np
import pytest

from kazanpy import KazanError, device
from kazanpy.device import Buffer, Image, ImageCopy, submit
from kazanpy.device.executor import queues
from kazanpy.device.executor.borrowing import CommandBuffer, borrowed_queue
from kazanpy.device.stream import table
from kazanpy.device.stream.writer import Writer
from kazanpy.device.transfers.encoding import encode_transfer
from kazanpy.texel.descriptors.views import OVERREAD

RGBA = "R8G8B8A8_UNORM"
GUARD, MARK = 4096, 0xA5
SHAPES = [
    (RGBA, {"levels": 3, "layers": 2}),
    (RGBA, {"levels": 2, "depth": 4}),
    (RGBA, {"samples": 2}),
    ("D24_UNORM_S8_UINT", {"levels": 2}),
    ("BC3_UNORM_BLOCK", {"levels": 2}),
]
NEAR = [0, 1, 2, 3, 4, 5, 8, 9, 12, 18, 19, 20]
FAR = [-1, -2, -4, 2**30, 2**31 - 1, 2**31, 2**32 - 4, 2**32, 2**62, 2**63 - 1, -(2**63)]


def encoded(*commands):
    writer = Writer()
    for command in commands:
        encode_transfer(writer, command)
    return CommandBuffer(writer)


def run(stream):
    with borrowed_queue() as queue:
        queue.run(stream.handle.number)


def numbers_of(record):
    """A view of each number in a record."""
    for name in record.dtype.names:
        field = record[name]
        if field.dtype.names:
            yield from numbers_of(field)
        elif name not in table.HEADER.names:
            flat = field.reshape(-1)
            yield from (flat[at : at + 1] for at in range(flat.size))


COMMANDS = {
    table.COPY_BUFFER: lambda a, b, x, y: device.CopyBuffer(source=x, target=y),
    table.FILL_BUFFER: lambda a, b, x, y: device.FillBuffer(buffer=x),
    table.UPDATE_BUFFER: lambda a, b, x, y: device.UpdateBuffer(buffer=x, data=bytes(8)),
    table.COPY_BUFFER_TO_IMAGE: lambda a, b, x, y: device.CopyBufferToImage(buffer=x, image=a),
    table.COPY_IMAGE_TO_BUFFER: lambda a, b, x, y: device.CopyImageToBuffer(image=a, buffer=x),
    table.COPY_IMAGE: lambda a, b, x, y: device.CopyImage(source=a, target=b),
    table.RESOLVE_IMAGE: lambda a, b, x, y: device.ResolveImage(source=a, target=b),
    table.BLIT_IMAGE: lambda a, b, x, y: device.BlitImage(source=a, target=b),
    table.GENERATE_MIPMAPS: lambda a, b, x, y: device.GenerateMipmaps(image=a),
    table.CLEAR_IMAGE: lambda a, b, x, y: device.ClearColorImage(image=a),
}


@pytest.mark.parametrize("row", COMMANDS, ids=repr)
def test_no_record_reaches_outside_its_resources(row):
    """Memory outside them holds a mark, which must neither change nor be copied in."""
    dice, memories = random.Random(row.number), []

    def guarded(size, padding=0):
        memory = np.full(size + 2 * GUARD, MARK, np.uint8)
        memory[GUARD:][: size - padding] = 0
        memories.append((memory, memory.copy()))
        return Buffer(memory[GUARD:-GUARD])

    images = [
        Image(
            name, 19, 8, **shape, memory=guarded(Image(name, 19, 8, **shape).memory_size, OVERREAD)
        )
        for name, shape in SHAPES
    ]
    buffers, outcomes = [guarded(2600), guarded(2600)], []
    for _ in range(1000):
        stream = encoded(COMMANDS[row](*dice.choices(images, k=2), *buffers))
        record = stream.data[: row.dtype.itemsize].view(row.dtype)
        numbers = list(numbers_of(record))
        for number in dice.choices(numbers, k=dice.randint(1, 3)):
            number[:] = np.int64(dice.choice(dice.choice([NEAR, NEAR, FAR]))).astype(number.dtype)
        for name in {"data", "value"}.intersection(row.dtype.names):
            record[name] = 0
        try:
            run(stream)
            outcomes.append("done")
        except KazanError as error:
            outcomes.append(str(error).partition(":")[0])
    assert all(np.array_equal(*pair) for pair in memories)
    assert set(outcomes) == {"done", row.name.title().replace("_", "")}


@pytest.mark.parametrize("format", [RGBA, "X8_D24_UNORM_PACK32"])
def test_overlapping_regions_copy_what_was_there_before(format):
    image = Image(format, 40, 9)
    words = image.memory.data[: 40 * 9 * 4].view("<u4").reshape(9, 40)
    words[...] = expected = np.arange(40 * 9).reshape(9, 40)
    expected[2:, 3:] = expected[:-2, :-3].copy()
    regions = [ImageCopy(target_offset=(3, 2, 0), extent=(37, 7, 1))]
    submit([device.CopyImage(source=image, target=image, regions=regions)])
    assert np.array_equal(words, expected)


def test_threads_share_long_rows_and_many_short_ones(monkeypatch):
    monkeypatch.setenv("KAZANPY_THREADS", "3")
    source, target = (Image("R8G8B8_UNORM", 701, 503, layers=4) for _ in range(2))
    source.memory.data[:] = np.random.default_rng(0).integers(0, 256, source.memory.size, np.uint8)
    twin, regions = Buffer(source.memory.size), [ImageCopy(source_offset=(1, 2, 0))]
    submit(
        [
            device.ClearColorImage(image=target, color=(1, 0, 0.2)),
            device.CopyImage(source=source, target=target, regions=regions),
            device.CopyBuffer(source=source.memory, target=twin),
        ]
    )
    for layer in range(4):
        expected = np.full((503, 701, 3), (255, 0, 51))
        expected[:-2, :-1] = source.texels(0, layer)[2:, 1:]
        assert np.array_equal(target.texels(0, layer), expected)
    assert np.array_equal(twin.data, source.memory.data)


def test_a_clear_keeps_all_64_bits():
    image = Image("R64G64B64_UINT", 3, 2)
    submit([device.ClearColorImage(image=image, color=(2**62 + 1, 0, 5))])
    assert np.all(image.texels() == np.array([2**62 + 1, 0, 5], np.uint64))


def test_warm_transfers_ask_python_nothing_and_small_ones_wake_no_helper(monkeypatch):
    monkeypatch.setenv("KAZANPY_THREADS", "2")
    ends = Image(RGBA, 19, 8, samples=2), Image(RGBA, 19, 8, levels=3), Buffer(700), Buffer(700)
    plain = ends[1], Image(RGBA, 20, 9), *ends[2:]
    stream = encoded(
        *(make(*(ends if row is table.RESOLVE_IMAGE else plain)) for row, make in COMMANDS.items())
    )
    run(stream)
    monkeypatch.setattr(queues, "answer", None)
    with borrowed_queue() as queue:
        monkeypatch.setattr(queue.device.routines, "expect", None)
        jobs = queue.record["job"].copy()
        queue.run(stream.handle.number)
        assert np.array_equal(queue.record["job"], jobs)


def test_a_long_transfer_stops_part_way(monkeypatch):
    monkeypatch.setenv("KAZANPY_THREADS", "1")
    source, target = Image("R8_SRGB", 3, 3), Image("R8_SRGB", 16384, 16384)
    source.texels()[...] = 255
    stream = encoded(device.BlitImage(source=source, target=target, filter=device.Filter.LINEAR))
    with borrowed_queue() as queue:
        running = threading.Thread(target=queue.run, args=[stream.handle.number])
        running.start()
        while running.is_alive() and not target.memory.data[0]:
            running.join(1e-4)
        queue.cancel()
        running.join()
    assert target.texels()[0].all()
    assert not target.texels()[-1].any()


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_of_an_image_has_a_handle_of_its_own(clone):
    image = Image(RGBA, 2, 2)
    number, other = image.handle.number, clone(image)
    submit([device.ClearColorImage(image=other, color=(1, 1, 1, 1))])
    assert other.handle.number != number
    assert np.all(other.texels() == 255)
    assert image.texels().any() == (other.memory is image.memory)
